#include "daemon/hardware/supervisor.h"

#include <sys/mman.h>

#include "daemon/hardware/counters.h"
#include "daemon/log.h"

#define SILENCE_MAX_NS (3 * NS_PER_S)
#define START_MAX_NS (120 * NS_PER_S) /* a last resort: the board has closer deadlines */
#define LINGER_NS (2 * NS_PER_S)      /* one command often follows another */
#define STEADY_NS (10 * NS_PER_S)
#define MESSAGES_PER_TURN 256

/* Some vendors' libraries see a new or reset GPU only in a fresh process. */
#define SAMPLER_ENDED "the sampler was killed, or left so that a new one could find a changed GPU"

/* A sampler that got going is replaced quickly; one that cannot start is tried ever more rarely. */
#define RESTART_FIRST_NS (10 * NS_PER_MS)
#define RESTART_READY_MAX_NS (200 * NS_PER_MS)
#define RESTART_UNREADY_MAX_NS (30 * NS_PER_S)
#define SURVEY_FAILURES_MAX 6

void supervisor_init(struct supervisor *supervisor, sd_event *event, struct inventory *inventory,
                     struct origin origin, struct launcher launcher, int64_t simulate)
{
    *supervisor = (struct supervisor){.event = event,
                                      .inventory = inventory,
                                      .origin = origin,
                                      .launcher = launcher,
                                      .simulate = simulate};
    wire_init(&supervisor->wire, -1, SAMPLING_MESSAGE_MAX);
}

static void supervisor_set_status(struct supervisor *supervisor, struct backend_status status)
{
    status.vendor = supervisor->origin.vendor;
    struct backend_status *copy = codec_clone(&backend_status_schema, &status);
    codec_free(supervisor->status);
    supervisor->status = copy;
}

static void supervisor_close(struct supervisor *supervisor, const char *reason)
{
    supervisor->source = sd_event_source_disable_unref(supervisor->source);
    wire_deinit(&supervisor->wire);
    if (supervisor->board)
        munmap(TAKE(supervisor->board), sizeof(struct board));
    supervisor->ready = false;
    if (supervisor->origin.counters)
        counters_vendor_down(supervisor->inventory, supervisor->origin.vendor, reason);
    else
        inventory_vendor_down(supervisor->inventory, supervisor->origin.vendor, reason);
}

static void supervisor_fail(struct supervisor *supervisor, const char *reason)
{
    int64_t now = clock_now();
    log_line(LOG_WARNING, "%s: %s", supervisor->launcher.name, reason);
    if (supervisor->ready && now - supervisor->started > STEADY_NS)
        supervisor->failures = 0;
    supervisor->failures_unready += !supervisor->ready;

    int64_t delay = RESTART_FIRST_NS << MIN(supervisor->failures, 4);
    supervisor->failures++;
    supervisor->restarts++;
    if (!supervisor->ready)
        delay = MAX(delay, RESTART_FIRST_NS << MIN(supervisor->failures_unready, 12));
    supervisor->restart_at =
        now + MIN(delay, supervisor->ready ? RESTART_READY_MAX_NS : RESTART_UNREADY_MAX_NS);

    /* Whoever waits for the survey gets this as the answer. */
    if (supervisor->failures_unready >= SURVEY_FAILURES_MAX) {
        supervisor_set_status(supervisor, (struct backend_status){.reason = reason});
        supervisor->surveyed = now;
        supervisor->survey_asked = false;
    }
    launcher_kill(&supervisor->launcher);
    supervisor_close(supervisor, reason);
}

/* Finds the calls that crashed, or that were due by `late`, and puts the failure down to them. */
static bool supervisor_blame(struct supervisor *supervisor, int64_t late)
{
    CLEANUP(buffer_deinit) struct buffer reason = {0};
    for (size_t i = 0; i < BOARD_SLOTS; i++) {
        const struct board_slot *slot = &supervisor->board->slots[i];
        int64_t deadline = atomic_load(&slot->deadline);
        bool crashed = atomic_load(&slot->crashed);
        if (deadline == 0 || (!crashed && deadline > late))
            continue;

        const char *failure = crashed ? "crashed" : "hung";
        strikes_add(&supervisor->strikes, slot, failure, clock_now());
        buffer_explain(&reason, "the sampler %s in %.*s%s%.*s", failure, BOARD_KEY_MAX,
                       slot->source, slot->gpu[0] ? " on " : "", BOARD_KEY_MAX, slot->gpu);
    }
    if (reason.size > 0)
        supervisor_fail(supervisor, buffer_text(&reason));
    return reason.size > 0;
}

static void supervisor_become_ready(struct supervisor *supervisor)
{
    if (!supervisor->origin.counters)
        inventory_vendor_up(supervisor->inventory, supervisor->origin.vendor);
    supervisor->ready = true;
    supervisor->failures_unready = 0;
    supervisor->surveyed = supervisor->heard;
    supervisor->survey_asked = false;
    supervisor->needed_until = supervisor->heard + LINGER_NS;
    supervisor->want_changed = true;
    supervisor->sync_sent = supervisor->synced;
}

static int supervisor_receive(struct supervisor *supervisor)
{
    struct parsed *message = &supervisor->wire.message;
    int r = wire_receive(&supervisor->wire);
    if (r < 0)
        return r;

    supervisor->heard = clock_now();
    if (codec_is(message, &batched_schema)) {
        struct sync_message batched;
        if ((r = codec_decode(message, &batched_schema, &batched)) == 0)
            supervisor->batched = MIN(batched.id, supervisor->heard);
    } else if (codec_is(message, &synced_schema)) {
        struct sync_message synced;
        if ((r = codec_decode(message, &synced_schema, &synced)) == 0)
            supervisor->synced = MAX(supervisor->synced, synced.id);
    } else if (codec_is(message, &backend_status_schema)) {
        struct backend_status status;
        if ((r = codec_decode(message, &backend_status_schema, &status)) == 0)
            supervisor_set_status(supervisor, status);
    } else if (codec_is(message, &ready_schema)) {
        supervisor_become_ready(supervisor);
    } else if (supervisor->origin.counters) {
        r = counters_receive(supervisor->inventory, supervisor->origin.vendor, message);
    } else {
        r = inventory_receive(supervisor->inventory, supervisor->origin, message);
    }
    return r;
}

static void supervisor_listen(struct supervisor *supervisor)
{
    int r = 0;
    for (int i = 0; r == 0 && (i < MESSAGES_PER_TURN || wire_has_message(&supervisor->wire)); i++)
        r = supervisor_receive(supervisor);
    if (r < 0 && r != -EAGAIN && !supervisor_blame(supervisor, 0))
        supervisor_fail(supervisor, r == -ECONNRESET ? SAMPLER_ENDED
                                                     : "the sampler's message could not be read");
}

static int supervisor_on_socket(sd_event_source *source __attribute__((unused)),
                                int fd __attribute__((unused)),
                                uint32_t events __attribute__((unused)), void *supervisor)
{
    supervisor_listen(supervisor);
    return 0;
}

static int supervisor_set_up(struct supervisor *supervisor)
{
    AUTO_CLOSE int fd = memfd_create("gpureel-board", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, sizeof(struct board)) < 0)
        return -errno;
    void *board = mmap(NULL, sizeof(struct board), PROT_READ, MAP_SHARED, fd, 0);
    if (board == MAP_FAILED)
        return -errno;
    supervisor->board = board;

    struct setup_message setup = {
        .release = GPUREEL_RELEASE,
        .simulate = supervisor->simulate,
        .set_aside = strikes_list(&supervisor->strikes),
    };
    int r = wire_queue(&supervisor->wire, &setup_schema, &setup);
    if (r == 0)
        r = wire_attach(&supervisor->wire, fd);
    if (r == 0)
        r = sd_event_add_io(supervisor->event, &supervisor->source, supervisor->wire.fd, EPOLLIN,
                            supervisor_on_socket, supervisor);
    return r;
}

static void supervisor_start(struct supervisor *supervisor)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    supervisor->started = supervisor->heard = clock_now();
    int r = launcher_start(&supervisor->launcher, &why);
    if (r >= 0) {
        supervisor->wire.fd = r;
        if ((r = supervisor_set_up(supervisor)) < 0)
            buffer_explain(&why, "cannot set up a sampler: %s", strerror(-r));
    } else {
        supervisor->failures_unready = MAX(supervisor->failures_unready, SURVEY_FAILURES_MAX);
    }
    if (r < 0)
        supervisor_fail(supervisor, buffer_text(&why));
}

static int supervisor_queue_want(struct supervisor *supervisor)
{
    CLEANUP(array_cleanup) ARRAY_OF(struct wanted) all = {0};
    CLEANUP(array_cleanup) ARRAY_OF(struct stream_order) streams = {0};
    int r = 0;
    ARRAY_FOREACH(gpu, &supervisor->inventory->gpus) {
        struct stream_order order;
        if (!gpu_is_of(*gpu, supervisor->origin.vendor))
            continue;
        if (supervisor->origin.counters && counters_order(*gpu, &order))
            r = r ?: ARRAY_PUSH(&streams, order);
        for (int metric = 0; !supervisor->origin.counters && metric < METRIC_COUNT; metric++) {
            struct wanted wanted = {(*gpu)->record->id, catalogue[metric].name,
                                    (*gpu)->wanted_ns[metric]};
            if (wanted.interval_ns)
                r = r ?: ARRAY_PUSH(&all, wanted);
        }
    }

    struct want_message want = {
        .wanted = {all.items, all.count},
        .streams = {streams.items, streams.count},
        .set_aside = strikes_list(&supervisor->strikes),
    };
    return r ?: wire_queue(&supervisor->wire, &want_schema, &want);
}

/* Nothing is queued behind unsent bytes or an unanswered "sync", so a sampler that has stopped
 * reading costs no memory. A broken socket shows on the reading side. */
static void supervisor_instruct(struct supervisor *supervisor)
{
    if (wire_flush(&supervisor->wire) == 0 && supervisor->ready) {
        if (supervisor->want_changed && supervisor_queue_want(supervisor) == 0)
            supervisor->want_changed = false;
        if (supervisor->sync_asked.id > supervisor->sync_sent &&
            supervisor->synced >= supervisor->sync_sent &&
            wire_queue(&supervisor->wire, &sync_schema, &supervisor->sync_asked) == 0) {
            supervisor->sync_sent = supervisor->sync_asked.id;
            supervisor->sync_asked.settle = false;
        }
    }
    bool unsent = wire_flush(&supervisor->wire) == -EAGAIN;
    sd_event_source_set_io_events(supervisor->source, EPOLLIN | (unsent ? EPOLLOUT : 0));
}

static void supervisor_check(struct supervisor *supervisor, int64_t now)
{
    if (supervisor->ready && !supervisor->sampling)
        supervisor->heard = now;
    if (supervisor_blame(supervisor, now))
        return;

    /* It may be we who were held up, with the sampler's words waiting in the socket. */
    int64_t patience = supervisor->ready ? SILENCE_MAX_NS : START_MAX_NS;
    if (now - supervisor->heard > patience)
        supervisor_listen(supervisor);
    if (supervisor_is_running(supervisor) && now - supervisor->heard > patience)
        supervisor_fail(supervisor, "the sampler stopped answering");
}

void supervisor_step(struct supervisor *supervisor, struct alarm *alarm)
{
    bool needed = supervisor->sampling || supervisor->survey_asked;
    if (needed)
        supervisor->needed_until = alarm->now + LINGER_NS;
    supervisor->want_changed |= strikes_expire(&supervisor->strikes, alarm->now);

    if (supervisor_is_running(supervisor)) {
        supervisor_check(supervisor, alarm->now);
        if (!supervisor_is_running(supervisor))
            alarm_again(alarm); /* for those who wait on it */
    }
    if (supervisor_is_running(supervisor) && !needed && alarm_due(alarm, supervisor->needed_until))
        supervisor_close(supervisor, NULL);
    if (!supervisor_is_running(supervisor) && needed && alarm_due(alarm, supervisor->restart_at)) {
        supervisor_start(supervisor);
        alarm_again(alarm);
    }
    if (supervisor_is_running(supervisor))
        supervisor_instruct(supervisor);
}

void supervisor_deinit(struct supervisor *supervisor)
{
    supervisor_close(supervisor, NULL);
    launcher_deinit(&supervisor->launcher);
    strikes_deinit(&supervisor->strikes);
    codec_free(TAKE(supervisor->status));
}
