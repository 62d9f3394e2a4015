#include "daemon/sampler/host.h"

#include <sys/timerfd.h>

#include "daemon/sampler/schedule.h"
#include "daemon/sampler/watchdog.h"
#include "daemon/sampler/worker.h"
#include "proto/base/lock.h"
#include "proto/base/text.h"
#include "proto/pci_gpus.h"

#define OPEN_KEY "start-up"
#define SCAN_KEY "search for GPUs"
#define LISTEN_KEY "events"

#define OPEN_RETRY_S 30
#define SCAN_INTERVAL_S 5
#define SCAN_TIMEOUT_NS (10 * NS_PER_S)

int64_t host_simulated(const struct host *host)
{
    return host->setup->simulate;
}

const struct gpu_record *host_known_gpu(const struct host *host, size_t index)
{
    return index < host->setup->known.count ? &host->setup->known.items[index] : NULL;
}

bool host_scan_is_asked(const struct host *host)
{
    return host->scan_is_asked;
}

void host_set_library(struct host *host, const char *format, ...)
{
    REASON_FORMAT(&host->library, format);
}

void host_set_reason(struct host *host, const char *format, ...)
{
    REASON_FORMAT(&host->reason, format);
}

int host_take_roots(struct host *host, process_root_array *roots)
{
    LOCKED(&host->lock);
    size_t count = host->want->roots.count, size = count * sizeof(*roots->items);
    if (count == roots->count &&
        (count == 0 || memcmp(roots->items, host->want->roots.items, size) == 0))
        return 0;

    roots->count = 0;
    ARRAY_FOREACH(root, &host->want->roots)
        if (ARRAY_PUSH(roots, *root) < 0)
            return -ENOMEM;
    return 1;
}

void host_event(struct host *host, const struct event_record *event)
{
    struct event_record timed = *event;
    timed.time = event->time ?: clock_now();
    outbox_post(&host->outbox, &event_schema, &timed);
}

bool host_serves(const struct host *host, const char *key)
{
    const char *only = host->setup->only;
    return only ? text_equal(only, key) : !texts_have(host->want->elsewhere, key);
}

static struct worker *host_find(const struct host *host, const char *id)
{
    ARRAY_FOREACH(worker, &host->workers)
        if (text_equal((*worker)->id, id))
            return *worker;
    return NULL;
}

int host_add_gpu(struct host *host, const struct gpu_record *record, const void *device,
                 size_t size)
{
    if (!record->id)
        return -EINVAL;

    LOCKED(&host->lock);
    if (!host->identifications && !host_serves(host, record->id))
        return 0;

    struct worker *worker = host_find(host, record->id);
    if (!worker) {
        if (host->workers.count == WATCHDOG_GPUS_MAX) {
            host_set_reason(host, REASON_TOO_MANY_GPUS, WATCHDOG_GPUS_MAX);
            return 0;
        }
        worker = worker_new(host, record);
        if (!worker || ARRAY_PUSH(&host->workers, worker) < 0) {
            outbox_fail(&host->outbox, -ENOMEM);
            return -ENOMEM;
        }
    }

    struct gpu_record named = *record;
    named.vendor = host->backend->vendor;
    int r = worker_update(worker, &named, (struct bytes){device, size});
    if (r < 0)
        outbox_fail(&host->outbox, r);
    worker->seen = true;
    return r;
}

/* Starts the threads of new GPUs and, after a `whole` scan, gives up the GPUs that it left out. */
static int host_conclude_scan(struct host *host, bool whole)
{
    LOCKED(&host->lock);
    for (size_t i = 0; i < host->workers.count; i++) {
        struct worker *worker = host->workers.items[i];
        if (!worker->scanned.record)
            return -ENOMEM;

        int r = 0;
        if (!worker->started) {
            r = worker_start(worker, SLOT_OF_GPU(i));
        } else if (whole && !worker->seen && !worker->given_up) {
            struct gpu_record record = *worker->scanned.record;
            record.reason = "the driver no longer lists this GPU";
            r = worker_update(worker, &record, buffer_bytes(&worker->scanned.device));
        }
        if (r < 0)
            return r;
        worker->seen = false;
    }

    if (!host->scanned)
        outbox_wake(&host->outbox);
    host->scanned = true;
    return 0;
}

static int host_open(struct host *host)
{
    reason_set(&host->reason, watchdog_aside_reason("", OPEN_KEY));
    if (reason_get(&host->reason))
        return -ECANCELED;

    watchdog_begin("", OPEN_KEY, START_TIMEOUT_NS);
    int r = host->backend->open(host, &host->state);
    watchdog_end();
    if (r < 0 && !reason_get(&host->reason))
        host_set_reason(host, "the back end cannot start: %s", strerror(-r));
    return r;
}

static int host_scan(struct host *host, int64_t timeout_ns)
{
    const char *aside = watchdog_aside_reason("", SCAN_KEY);
    if (aside) {
        reason_set(&host->reason, aside);
        return -ECANCELED;
    }

    watchdog_begin("", SCAN_KEY, timeout_ns);
    int r = host->backend->scan(host->state, host);
    watchdog_end();

    LOCKED(&host->lock);
    if (host->workers.count == 0 && host->want->elsewhere.count == 0 && !reason_get(&host->reason))
        host_set_reason(host, "no GPU was found");
    return r;
}

/* `error` is that of the back end's `open` or `scan`. */
static bool host_has_failed(struct host *host, int error)
{
    LOCKED(&host->lock);
    if (host->backend->counters || host->workers.count > 0 || host->want->elsewhere.count > 0 ||
        !reason_get(&host->reason))
        return false;
    return (error < 0 && error != -ENOENT && error != -ENODEV) ||
           pci_has_gpu_for_work(host->backend->vendor);
}

static void host_announce(struct host *host, int error)
{
    struct backend_status status = {host->backend->vendor, reason_get(&host->library),
                                    reason_get(&host->reason), host_has_failed(host, error)};
    outbox_post(&host->outbox, &backend_status_schema, &status);
}

static void host_listen(void *argument)
{
    struct host *host = argument;
    for (int r = 0; r >= 0;) {
        if (watchdog_aside_reason("", LISTEN_KEY)) {
            sleep(SCAN_INTERVAL_S);
            continue;
        }
        watchdog_begin("", LISTEN_KEY, TIME_NEVER);
        r = host->backend->listen(host->state, host);
        watchdog_end();
    }
}

/* Notes that a scan has answered the requests up to `answered`, and waits until the next is due.
 * Gives the requests that the next will answer. */
static int64_t host_await_scan(struct host *host, int64_t answered)
{
    int64_t due = clock_now() + SCAN_INTERVAL_S * NS_PER_S;
    LOCKED(&host->lock);
    if (host->scans_answered != answered)
        outbox_wake(&host->outbox);
    host->scans_answered = answered;
    while (host->scans_asked == answered && clock_now() < due)
        lock_wait(&host->changed, &host->lock, due);
    host->scan_is_asked = host->scans_asked != answered;
    return host->scans_asked;
}

/* Scans for as long as the process lives, and gives the error that must end it. */
static int host_watch(struct host *host)
{
    const struct reason standing = host->reason;
    int64_t asked = 0;
    for (bool first = true;; first = false) {
        struct reason before = host->reason;
        host->reason = standing;
        int scanned = host_scan(host, first ? START_TIMEOUT_NS : SCAN_TIMEOUT_NS);
        if (scanned == -ESTALE)
            return scanned;
        if (first || strcmp(before.text, host->reason.text) != 0)
            host_announce(host, scanned);

        int r = host_conclude_scan(host, scanned >= 0);
        if (r == 0 && first && host->backend->listen)
            r = watchdog_start_thread(SLOT_LISTEN, host_listen, host);
        if (r < 0)
            return r;
        asked = host_await_scan(host, asked);
    }
}

/* A library gets one start in a process, so another try takes a fresh sampler. */
static int host_await_retry(void)
{
    sleep(OPEN_RETRY_S);
    while (watchdog_aside_reason("", OPEN_KEY))
        sleep(SCAN_INTERVAL_S);
    return -ESTALE;
}

static void host_run(void *argument)
{
    struct host *host = argument;
    int opened = host_open(host);
    if (opened < 0 || host->backend->counters) {
        host_announce(host, opened);
        host_conclude_scan(host, false);
    }
    if (opened >= 0)
        outbox_fail(&host->outbox,
                    host->backend->counters ? host_serve_counters(host) : host_watch(host));
    else if (opened == -ECANCELED || host->setup->only)
        outbox_fail(&host->outbox, host_await_retry());
}

int host_start(struct host *host, const struct setup_message *setup)
{
    host->setup = codec_clone(&setup_schema, setup);
    host->want = codec_clone(&want_schema, &(struct want_message){.elsewhere = setup->elsewhere});
    if (!host->want || !host->setup)
        return -ENOMEM;
    return watchdog_start_thread(SLOT_SCAN, host_run, host);
}

static void host_signal_workers(struct host *host)
{
    ARRAY_FOREACH(worker, &host->workers)
        worker_wake(*worker);
    pthread_cond_broadcast(&host->changed);
}

/* Setting the timer also clears its expiry, so its descriptor is never read. */
static void host_plan_batch(struct host *host, int64_t due)
{
    int64_t left = due == TIME_NEVER ? 0 : MAX(due + SAMPLING_GRACE_NS - clock_now(), 1);
    struct itimerspec setting = {.it_value = {left / NS_PER_S, left % NS_PER_S}};
    host->batch_due = due;
    if (timerfd_settime(host->batch_timer, 0, &setting, NULL) < 0)
        outbox_fail(&host->outbox, -errno);
}

static void host_send_batch(struct host *host)
{
    host_plan_batch(host, schedule_next(SAMPLING_BATCH_NS, clock_now()));
    outbox_send_batch(&host->outbox, host->batch_due - SAMPLING_BATCH_NS);
}

int host_want(struct host *host, const struct want_message *want)
{
    struct want_message *clone = codec_clone(&want_schema, want);
    if (!clone)
        return -ENOMEM;

    LOCKED(&host->lock);
    codec_free(host->want);
    host->want = clone;
    host->want_number++;
    ARRAY_FOREACH(worker, &host->workers)
        (*worker)->given_up = texts_have(want->elsewhere, (*worker)->id);
    if (want->wanted.count == 0 && want->streams.count == 0) {
        outbox_batch(&host->outbox);
        host_plan_batch(host, TIME_NEVER);
    } else if (host->batch_due == TIME_NEVER) {
        host_plan_batch(host, schedule_next(SAMPLING_BATCH_NS, clock_now()));
    }
    host_signal_workers(host);
    return watchdog_set_aside(want->set_aside);
}

void host_sync(struct host *host, int64_t time, bool settle)
{
    LOCKED(&host->lock);
    host->round = (struct sync_round){host->round.number + 1, time, settle};
    host->streams_unsynced = host->stream_count;
    host_signal_workers(host);
}

void host_rescan(struct host *host)
{
    LOCKED(&host->lock);
    host->scans_asked++;
    pthread_cond_broadcast(&host->changed);
}

bool host_has_rescanned(struct host *host)
{
    LOCKED(&host->lock);
    return host->scans_answered == host->scans_asked;
}

void host_offer_batch(struct host *host)
{
    if (clock_now() < host->batch_due)
        return;
    ARRAY_FOREACH(worker, &host->workers)
        if (!(*worker)->given_up && (*worker)->idle_until <= host->batch_due)
            return;
    host_send_batch(host);
}

void host_expire_batch(struct host *host)
{
    LOCKED(&host->lock);
    if (clock_now() >= host->batch_due)
        host_send_batch(host);
    else
        host_plan_batch(host, host->batch_due);
}

bool host_is_ready(struct host *host)
{
    LOCKED(&host->lock);
    ARRAY_FOREACH(worker, &host->workers)
        if (!(*worker)->given_up && !(*worker)->described)
            return false;
    return host->scanned;
}

bool host_is_synced(struct host *host)
{
    LOCKED(&host->lock);
    ARRAY_FOREACH(worker, &host->workers)
        if (!(*worker)->given_up && (*worker)->synced_round != host->round.number)
            return false;
    return host->streams_unsynced == 0;
}
