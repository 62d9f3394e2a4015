/* The threads of a sampler of counters: one for each GPU that the daemon has named. */
#include "daemon/sampler/counters/counters.h"
#include "daemon/sampler/host.h"
#include "daemon/sampler/schedule.h"
#include "daemon/sampler/watchdog.h"
#include "proto/base/lock.h"
#include "proto/base/text.h"

/* One GPU's counters: started, read, retried and stopped as its order says. The structure lasts
 * as long as the process. */
struct counter_stream {
    struct host *host;
    const struct counter_operations *operations;
    const char *gpu;
    int64_t round_done;

    struct stream_order *order; /* a clone; NULL while no stream is wanted */
    int64_t discovered;         /* the latest `discovery` answered */
    struct plan plan;
    struct rows rows;
    void *device; /* NULL unless it runs */
    int64_t started;
    int64_t due;
    struct reason trouble;
};

#define KEY "hardware counters"

#define READ_NS (100 * NS_PER_MS)
#define EAGER_READ_NS (10 * NS_PER_MS)
#define READ_TIMEOUT_NS (3 * NS_PER_S)
#define RETRY_SOON_NS NS_PER_S
#define RETRY_RARELY_NS (10 * NS_PER_S)

/* A driver need not say that its buffer is filling up, so the newest sample's age is watched. */
#define AGE_MAX_NS (3 * NS_PER_S)

#define SILENT "the GPU's counters gave no samples, and were restarted"

static void stream_offer(struct counter_stream *stream, struct stream_order order)
{
    CLEANUP(plan_deinit) struct plan plan = {0};
    CLEANUP(buffer_deinit) struct buffer why = {0};
    CLEANUP(array_cleanup) ARRAY_OF(struct series_record) metrics = {0};
    CLEANUP(array_cleanup) ARRAY_OF(struct counter_set) groups = {0};
    struct offer_message offer = {stream->gpu, .reason = watchdog_aside_reason(stream->gpu, KEY)};
    order.set = COUNTER_SET_DEFAULT;
    order.interval_ns = COUNTER_INTERVAL_DEFAULT_NS;

    if (!offer.reason) {
        watchdog_begin(stream->gpu, KEY, START_TIMEOUT_NS);
        int discovered = stream->operations->discover(stream->host->state, &order, &plan, &why);
        watchdog_end();
        offer.reason = discovered < 0 && discovered != -ENODATA ? buffer_text(&why) : NULL;
    }
    int r = 0;
    ARRAY_FOREACH(column, &plan.columns)
        r = r ?: ARRAY_PUSH(&metrics, plan_describe(&plan, column, &order));
    ARRAY_FOREACH(group, &plan.groups)
        r = r ?: ARRAY_PUSH(&groups, **group);
    if (r < 0)
        outbox_fail(&stream->host->outbox, r);

    offer.metrics.items = metrics.items;
    offer.metrics.count = metrics.count;
    offer.groups.items = groups.items;
    offer.groups.count = groups.count;
    outbox_post(&stream->host->outbox, &offer_schema, &offer);
}

static void stream_release(struct counter_stream *stream)
{
    if (!stream->device)
        return;
    watchdog_begin(stream->gpu, KEY, READ_TIMEOUT_NS);
    stream->operations->stop(TAKE(stream->device));
    watchdog_end();
}

static void stream_stop(struct counter_stream *stream)
{
    stream_release(stream);
    rows_close(&stream->rows);
    plan_deinit(&stream->plan);
}

static void stream_report_trouble(struct counter_stream *stream, const char *reason, int64_t due)
{
    stream->due = due;
    if (strcmp(stream->trouble.text, reason) == 0)
        return;
    reason_set(&stream->trouble, reason);
    outbox_post(&stream->host->outbox, &stream_status_schema,
                &(struct stream_status){stream->gpu, stream->order->number, .reason = reason});
}

static void stream_start(struct counter_stream *stream)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    const char *aside = watchdog_aside_reason(stream->gpu, KEY);
    if (aside) {
        stream_report_trouble(stream, aside, clock_now() + RETRY_SOON_NS);
        return;
    }

    watchdog_begin(stream->gpu, KEY, START_TIMEOUT_NS);
    int r = stream->operations->start(stream->host->state, stream->order, &stream->plan,
                                      &stream->device, &why);
    watchdog_end();
    stream->due = stream->started = clock_now();
    if (r == 0 || r == -ENODATA)
        rows_open(&stream->rows, &stream->host->outbox, &stream->plan, stream->order);

    /* The series of a set that has nothing to count stay, for their reasons. */
    if (r == -ENODATA) {
        stream_release(stream);
        stream_report_trouble(stream, buffer_text(&why), TIME_NEVER);
    } else if (r < 0) {
        stream_stop(stream);
        stream_report_trouble(stream, buffer_text(&why),
                              stream->started + (r == -EBUSY ? RETRY_SOON_NS : RETRY_RARELY_NS));
    }
}

/* Gives 1 if there is more to read, 0, or a negative errno with `why`. */
static int stream_read(struct counter_stream *stream, struct buffer *why)
{
    int64_t began = clock_now();
    watchdog_begin(stream->gpu, KEY, READ_TIMEOUT_NS);
    int r = stream->operations->read(stream->device, &stream->rows, why);
    watchdog_end();
    if (stream->rows.until)
        reason_set(&stream->trouble, NULL);
    if (r >= 0 && began - (stream->rows.until ?: stream->started) > AGE_MAX_NS)
        return FAIL(why, -ETIMEDOUT, r > 0 ? COUNTERS_BEHIND : SILENT);
    return r;
}

/* Takes in the GPU's order, or NULL if it has none. */
static void stream_take_order(struct counter_stream *stream, const struct stream_order *order)
{
    if (order && order->discovery && order->discovery != stream->discovered) {
        stream->discovered = order->discovery;
        stream_offer(stream, *order);
    }
    int64_t number = order && order->set ? order->number : 0;
    if (number == (stream->order ? stream->order->number : 0))
        return;

    /* Sessions that go on at another interval keep what was gathered until now. */
    CLEANUP(buffer_deinit) struct buffer why = {0};
    for (int64_t end = clock_now() + READ_NS; number && stream->device && clock_now() < end;)
        if (stream_read(stream, &why) <= 0)
            break;
    stream_stop(stream);

    codec_free(stream->order);
    stream->order = number ? codec_clone(&stream_order_schema, order) : NULL;
    if (number && !stream->order)
        outbox_fail(&stream->host->outbox, -ENOMEM);
    stream->due = 0;
    reason_set(&stream->trouble, NULL);
}

/* Does what is due, and gives the time at which there is more. Samples up to `wanted` are fetched
 * as soon as they exist. */
static int64_t stream_step(struct counter_stream *stream, int64_t wanted)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    if (!stream->order)
        return TIME_NEVER;
    if (!stream->device && clock_now() >= stream->due)
        stream_start(stream);
    if (!stream->device)
        return stream->due;

    int64_t began = clock_now();
    int r = stream_read(stream, &why);
    int64_t now = clock_now();
    if (r < 0) {
        stream_stop(stream);
        stream_report_trouble(stream, buffer_text(&why), stream->started + RETRY_SOON_NS);
        return stream->due;
    }
    if (r > 0)
        return now;
    if (stream->rows.until <= wanted)
        return now + EAGER_READ_NS;
    return schedule_next(stream->plan.read_ns ?: READ_NS, began);
}

/* A clone of the stream's order in the latest "want", or NULL. Needs the host's lock. */
static struct stream_order *stream_clone_order(const struct counter_stream *stream)
{
    ARRAY_FOREACH(order, &stream->host->want->streams) {
        if (!text_equal(order->gpu, stream->gpu))
            continue;
        struct stream_order *clone = codec_clone(&stream_order_schema, order);
        if (!clone)
            outbox_fail(&stream->host->outbox, -ENOMEM);
        return clone;
    }
    return NULL;
}

static void stream_run(void *argument)
{
    struct counter_stream *stream = argument;
    struct host *host = stream->host;
    LOCKED(&host->lock);
    for (int64_t want_taken = 0;;) {
        struct sync_round round = host->round;
        bool changed = want_taken != host->want_number;
        CLEANUP(codec_freep)
        struct stream_order *order = changed ? stream_clone_order(stream) : NULL;
        want_taken = host->want_number;

        pthread_mutex_unlock(&host->lock);
        if (changed)
            stream_take_order(stream, order);
        int64_t due = stream_step(stream, round.time);
        pthread_mutex_lock(&host->lock);
        if (round.number != host->round.number || want_taken != host->want_number)
            continue;

        /* A round is done once no sample from before its time is still to come. */
        if (stream->round_done != round.number &&
            (!stream->device || stream->rows.until >= round.time)) {
            stream->round_done = round.number;
            if (--host->streams_unsynced == 0)
                outbox_wake(&host->outbox);
        }
        lock_wait(&host->changed, &host->lock, due);
    }
}

/* Starts the GPU's thread, unless it has one. */
static int host_add_stream(struct host *host, const char *gpu)
{
    for (size_t i = 0; i < host->stream_count; i++)
        if (text_equal(host->streams[i].gpu, gpu))
            return 0;
    if (!gpu || host->stream_count == WATCHDOG_GPUS_MAX)
        return 0;

    struct counter_stream *stream = &host->streams[host->stream_count];
    *stream = (struct counter_stream){host, host->backend->counters, strdup(gpu),
                                      .round_done = host->round.number};
    if (!stream->gpu)
        return -ENOMEM;
    return watchdog_start_thread(SLOT_OF_GPU(host->stream_count++), stream_run, stream);
}

int host_serve_counters(struct host *host)
{
    LOCKED(&host->lock);
    host->streams = calloc(WATCHDOG_GPUS_MAX, sizeof(*host->streams));
    for (int r = host->streams ? 0 : -ENOMEM;;) {
        ARRAY_FOREACH(order, &host->want->streams)
            r = r ?: host_add_stream(host, order->gpu);
        if (r < 0)
            return r;
        lock_wait(&host->changed, &host->lock, TIME_NEVER);
    }
}
