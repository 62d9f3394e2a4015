#include "daemon/sampler/worker.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "daemon/sampler/watchdog.h"
#include "proto/base/lock.h"
#include "proto/base/text.h"

#define ATTACH_KEY "probe"
#define ATTACH_TIMEOUT_NS (10 * NS_PER_S)
#define ATTACH_RETRY_NS NS_PER_S

/* What has changed since a thread last looked. */
struct changes {
    bool device, record, want;
    struct sync_round round; /* its number is 0 unless it is new */
};

struct worker *worker_new(struct host *host, const struct gpu_record *record)
{
    AUTO_FREE struct worker *worker = calloc(1, sizeof(*worker));
    if (!worker || !(worker->id = strdup(record->id)))
        return NULL;

    worker->host = host;
    gpu_init(&worker->gpu, worker->id, !record->kind, &host->outbox);
    worker->gpu.obstacle = host->backend->obstacle;
    return TAKE(worker);
}

static int scan_result_set(struct scan_result *scanned, const struct gpu_record *record,
                           struct bytes device)
{
    struct gpu_record *clone = codec_clone(&gpu_schema, record);
    if (!clone)
        return -ENOMEM;
    codec_free(scanned->record);
    scanned->record = clone;

    if (device.data != scanned->device.data) {
        buffer_clear(&scanned->device);
        buffer_append(&scanned->device, device.data, device.size);
    }
    return scanned->device.failed ? -ENOMEM : 0;
}

void worker_wake(struct worker *worker)
{
    if (!atomic_exchange(&worker->woken, 1))
        syscall(SYS_futex, &worker->woken, FUTEX_WAKE_PRIVATE, 1);
}

int worker_update(struct worker *worker, const struct gpu_record *record, struct bytes device)
{
    if (codec_equal(&gpu_schema, worker->scanned.record, record) &&
        bytes_equal(buffer_bytes(&worker->scanned.device), device))
        return 0;

    worker->scan_number++;
    worker_wake(worker);
    return scan_result_set(&worker->scanned, record, device);
}

static void worker_announce(struct worker *worker, struct gpu_record record)
{
    record.reason = record.reason ?: reason_get(&worker->gpu.lost);
    if (codec_equal(&gpu_schema, worker->announced, &record))
        return;
    codec_free(worker->announced);
    worker->announced = codec_clone(&gpu_schema, &record);
    outbox_post(&worker->host->outbox, &gpu_schema, &record);
}

static void worker_detach(struct worker *worker)
{
    const struct backend *backend = worker->host->backend;
    if (worker->gpu.device && backend->detach) {
        watchdog_begin(worker->id, ATTACH_KEY, ATTACH_TIMEOUT_NS);
        backend->detach(worker->gpu.device);
        watchdog_end();
    }
    free(TAKE(worker->gpu.device));
    gpu_clear(&worker->gpu);
    worker->attached = false;
}

/* Leaves a reason in the GPU's `lost` if it fails. */
static void worker_try_attach(struct worker *worker)
{
    struct sampled_gpu *gpu = &worker->gpu;
    const struct buffer *device = &worker->own.device;
    reason_set(&gpu->lost,
               worker->own.record->reason ?: watchdog_aside_reason(gpu->id, ATTACH_KEY));
    if (reason_get(&gpu->lost))
        return;

    int r = -ENOMEM;
    gpu->device = calloc(1, device->size + 1);
    if (gpu->device) {
        if (device->size > 0)
            memcpy(gpu->device, device->data, device->size);
        watchdog_begin(gpu->id, ATTACH_KEY, ATTACH_TIMEOUT_NS);
        r = worker->host->backend->attach(worker->host->state, gpu, gpu->device);
        watchdog_end();
    }
    if (r < 0 && !reason_get(&gpu->lost))
        gpu_lost(gpu, "the GPU cannot be opened: %s", strerror(-r));
    if (!reason_get(&gpu->lost))
        gpu_probe(gpu);
}

/* Tells the daemon whether the GPU can be read, and lets go of one that is lost. */
static void worker_report(struct worker *worker)
{
    worker->attached = !reason_get(&worker->gpu.lost);
    worker_announce(worker, *worker->own.record);
    if (worker->attached) {
        gpu_reconsider(&worker->gpu);
    } else {
        worker_detach(worker);
        worker->attach_due = clock_now() + ATTACH_RETRY_NS;
    }
}

/* Does what is due, and gives the time at which there is more. */
static int64_t worker_step(struct worker *worker, const struct changes *changes)
{
    if (changes->device) {
        reason_set(&worker->gpu.lost, NULL);
        worker_detach(worker);
        worker->attach_due = 0;
    }

    bool attaching = !worker->attached && clock_now() >= worker->attach_due;
    if (attaching)
        worker_try_attach(worker);
    if (attaching || (worker->attached && (changes->record || changes->want)))
        worker_report(worker);
    if (!worker->attached)
        return worker->attach_due;

    if (changes->round.number)
        gpu_sync(&worker->gpu, changes->round.time, changes->round.settle);
    int64_t due = gpu_read_due(&worker->gpu);
    if (!reason_get(&worker->gpu.lost))
        return due;
    worker_report(worker);
    return worker->attach_due;
}

static void worker_take_want(struct worker *worker, const struct want_message *want)
{
    int64_t *wanted_ns = worker->gpu.wanted_ns;
    memset(wanted_ns, 0, sizeof(worker->gpu.wanted_ns));
    ARRAY_FOREACH(wanted, &want->wanted) {
        int metric = text_equal(wanted->gpu, worker->id) ? catalogue_find(wanted->metric) : -1;
        int64_t interval = wanted->interval_ns > 0 ? wanted->interval_ns : INTERVAL_DEFAULT_NS;
        if (metric >= 0 && (wanted_ns[metric] == 0 || interval < wanted_ns[metric]))
            wanted_ns[metric] = interval;
    }
}

static int worker_take_changes(struct worker *worker, struct changes *changes)
{
    const struct host *host = worker->host;
    *changes = (struct changes){.record = worker->scan_taken != worker->scan_number,
                                .want = worker->want_taken != host->want_number};
    if (worker->round_taken != host->round.number)
        changes->round = host->round;
    worker->idle_until = 0;
    worker->scan_taken = worker->scan_number;
    worker->want_taken = host->want_number;
    worker->round_taken = host->round.number;

    if (changes->want)
        worker_take_want(worker, host->want);
    if (!changes->record)
        return 0;

    struct bytes device = buffer_bytes(&worker->scanned.device);
    changes->device = !worker->attached || worker->scanned.record->reason ||
                      !bytes_equal(buffer_bytes(&worker->own.device), device);
    return scan_result_set(&worker->own, worker->scanned.record, device);
}

/* Tells the main thread what is done, and that nothing more is until `due`. */
static void worker_report_idle(struct worker *worker, int64_t due)
{
    struct host *host = worker->host;
    int64_t synced = gpu_is_synced(&worker->gpu) ? worker->round_taken : worker->synced_round;
    if (!worker->described || synced != worker->synced_round)
        outbox_wake(&host->outbox);
    worker->described = true;
    worker->synced_round = synced;
    worker->idle_until = due;
    host_offer_batch(host);
}

/* Sleeps until `due`, or until another thread signals a change. */
static void worker_sleep(struct worker *worker, int64_t due)
{
    const struct timespec until = due == TIME_NEVER ? (struct timespec){0} : lock_deadline(due);
    syscall(SYS_futex, &worker->woken, FUTEX_WAIT_BITSET_PRIVATE, 0,
            due == TIME_NEVER ? NULL : &until, NULL, FUTEX_BITSET_MATCH_ANY);
    atomic_exchange(&worker->woken, 0);
}

static void worker_run(void *argument)
{
    struct worker *worker = argument;
    struct host *host = worker->host;
    struct changes changes;
    int r = 0;

    LOCKED(&host->lock);
    while (!worker->given_up && (r = worker_take_changes(worker, &changes)) == 0) {
        pthread_mutex_unlock(&host->lock);
        int64_t due = worker_step(worker, &changes);
        pthread_mutex_lock(&host->lock);
        worker_report_idle(worker, due);
        pthread_mutex_unlock(&host->lock);
        worker_sleep(worker, due);
        pthread_mutex_lock(&host->lock);
    }
    if (r < 0)
        outbox_fail(&host->outbox, r);
}

int worker_start(struct worker *worker, size_t slot)
{
    worker->started = true;
    worker_announce(worker, *worker->scanned.record);

    /* Sent at once: the daemon must know the GPU to make sense of a crash in its thread. */
    (void)outbox_flush(&worker->host->outbox);
    return watchdog_start_thread(slot, worker_run, worker);
}
