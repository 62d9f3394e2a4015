#include "ctl/reel/stream_thread.h"

/* What the thread's copy of a channel's series was made from. */
struct stream_thread_sent {
    const struct reel_series *series;
    uint64_t edition;
};

enum parcel_kind {
    PARCEL_SERIES,
    PARCEL_READINGS,
    PARCEL_INCREMENT,
};

/* What it holds follows it; after readings come their times, and then their values. */
struct parcel {
    enum parcel_kind kind;
    size_t channel;
};

static int stream_thread_deliver(struct stream_thread *worker, const struct parcel *parcel)
{
    struct reel_series *series = &worker->copies[parcel->channel];
    if (parcel->kind == PARCEL_SERIES) {
        *series = *(const struct reel_series *)(parcel + 1);
        return 0;
    }
    if (parcel->kind == PARCEL_INCREMENT) {
        struct increment increment = *(const struct increment *)(parcel + 1);
        increment.series = series;
        return worker->visitor->increment(worker->context, &increment);
    }

    const struct readings *sent = (const struct readings *)(parcel + 1);
    struct readings readings = *sent;
    readings.series = series;
    readings.times = (const int64_t *)(sent + 1);
    readings.values = (const double *)(readings.times + readings.count);
    return worker->visitor->readings(worker->context, &readings);
}

static void *stream_thread_run(void *context)
{
    struct stream_thread *worker = context;
    int r = 0;
    for (const struct parcel *parcel; r >= 0 && (parcel = batch_queue_take(&worker->queue));)
        r = stream_thread_deliver(worker, parcel);
    worker->result = MIN(r, 0);
    batch_queue_refuse(&worker->queue);
    return NULL;
}

/* Gives the room for what the parcel holds, or NULL. */
static void *stream_thread_pack(struct stream_thread *worker, enum parcel_kind kind, size_t channel,
                                size_t size)
{
    struct parcel *parcel = batch_queue_give(&worker->queue, sizeof(*parcel) + size);
    if (!parcel)
        return NULL;
    *parcel = (struct parcel){kind, channel};
    return parcel + 1;
}

/* The same, after a copy of the series if the thread's is out of date. */
static void *stream_thread_pack_for(struct stream_thread *worker, enum parcel_kind kind,
                                    const struct reel_series *series, size_t size)
{
    size_t channel = series->channel->number;
    if (worker->sent[channel].series != series ||
        worker->sent[channel].edition != series->edition) {
        struct reel_series *copy =
            stream_thread_pack(worker, PARCEL_SERIES, channel, sizeof(*copy));
        if (!copy)
            return NULL;
        *copy = *series;
        worker->sent[channel].series = series;
        worker->sent[channel].edition = series->edition;
    }
    return stream_thread_pack(worker, kind, channel, size);
}

int stream_thread_readings(struct stream_thread *worker, const struct readings *readings)
{
    if (!worker->threaded)
        return worker->visitor->readings(worker->context, readings);

    size_t size = readings->count * sizeof(*readings->times);
    struct readings *copy =
        stream_thread_pack_for(worker, PARCEL_READINGS, readings->series, sizeof(*copy) + 2 * size);
    if (!copy)
        return -ENOMEM;
    *copy = *readings;
    memcpy(mempcpy(copy + 1, readings->times, size), readings->values, size);
    return 0;
}

int stream_thread_increment(struct stream_thread *worker, const struct increment *increment)
{
    if (!worker->threaded)
        return worker->visitor->increment(worker->context, increment);

    struct increment *copy =
        stream_thread_pack_for(worker, PARCEL_INCREMENT, increment->series, sizeof(*copy));
    if (!copy)
        return -ENOMEM;
    *copy = *increment;
    return 0;
}

int stream_thread_init(struct stream_thread *worker, const struct run *run,
                       const struct stream_visitor *visitor, void *context)
{
    *worker =
        (struct stream_thread){.visitor = visitor,
                               .context = context,
                               .sent = calloc(run->channels.count + 1, sizeof(*worker->sent)),
                               .copies = calloc(run->channels.count + 1, sizeof(*worker->copies))};
    if (!worker->sent || !worker->copies)
        return -ENOMEM;
    worker->threaded = run->size >= BATCH_QUEUE_REEL_MIN &&
                       batch_queue_start(&worker->queue, stream_thread_run, worker);
    return 0;
}

int stream_thread_finish(struct stream_thread *worker)
{
    if (worker->threaded) {
        batch_queue_end(&worker->queue);
        batch_queue_join(&worker->queue);
    }
    worker->threaded = false;
    return worker->result;
}

void stream_thread_deinit(struct stream_thread *worker)
{
    stream_thread_finish(worker);
    free(TAKE(worker->sent));
    free(TAKE(worker->copies));
}
