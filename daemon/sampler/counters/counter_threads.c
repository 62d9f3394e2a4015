#include "daemon/sampler/counters/counter_threads.h"

#include "daemon/sampler/counters/stream.h"
#include "daemon/sampler/watchdog.h"
#include "proto/base/lock.h"
#include "proto/base/text.h"

/* It lasts as long as the process. */
struct counter_thread {
    struct host *host;
    struct counter_stream stream;
    int64_t want_taken, round_done;
};

static struct stream_order *want_clone_order(const struct want_message *want, const char *gpu,
                                             struct outbox *outbox)
{
    ARRAY_FOREACH(order, &want->streams) {
        if (!text_equal(order->gpu, gpu))
            continue;
        struct stream_order *clone = codec_clone(&stream_order_schema, order);
        if (!clone)
            outbox_fail(outbox, -ENOMEM);
        return clone;
    }
    return NULL;
}

/* With the host's lock held, which it gives up meanwhile. Gives the time of the next turn. */
static int64_t counter_thread_work(struct counter_thread *worker, const struct sync_round *round)
{
    struct host *host = worker->host;
    bool changes = worker->want_taken != host->want_number;
    CLEANUP(codec_freep)
    struct stream_order *order =
        changes ? want_clone_order(host->want, worker->stream.gpu, &host->outbox) : NULL;
    worker->want_taken = host->want_number;

    pthread_mutex_unlock(&host->lock);
    if (changes)
        stream_obey(&worker->stream, order);
    int64_t due = stream_step(&worker->stream, round->time);
    pthread_mutex_lock(&host->lock);
    return due;
}

static void counter_thread_run(void *argument)
{
    struct counter_thread *worker = argument;
    struct host *host = worker->host;
    LOCKED(&host->lock);
    for (;;) {
        struct sync_round round = host->round;
        int64_t due = counter_thread_work(worker, &round);
        if (round.number != host->round.number || worker->want_taken != host->want_number)
            continue;
        if (worker->round_done != round.number && stream_has_reached(&worker->stream, round.time)) {
            worker->round_done = round.number;
            if (--host->streams_unsynced == 0)
                outbox_wake(&host->outbox);
        }
        lock_wait(&host->changed, &host->lock, due);
    }
}

static int counter_thread_start(struct host *host, const char *gpu)
{
    struct counter_thread *worker = &host->counter_threads[host->streams];
    *worker = (struct counter_thread){
        .host = host,
        .stream = {host->backend->counters, host->state, &host->outbox, .gpu = strdup(gpu)},
        .round_done = host->round.number,
    };
    if (!worker->stream.gpu)
        return -ENOMEM;
    return watchdog_start_thread(SLOT_OF_GPU(host->streams++), counter_thread_run, worker);
}

static int counter_threads_grow(struct host *host)
{
    int r = 0;
    ARRAY_FOREACH(order, &host->want->streams) {
        size_t i = 0;
        while (i < host->streams && !text_equal(host->counter_threads[i].stream.gpu, order->gpu))
            i++;
        if (r == 0 && order->gpu && i == host->streams && i < WATCHDOG_GPUS_MAX)
            r = counter_thread_start(host, order->gpu);
    }
    return r;
}

int counter_threads_serve(struct host *host)
{
    LOCKED(&host->lock);
    host->counter_threads = calloc(WATCHDOG_GPUS_MAX, sizeof(*host->counter_threads));
    int r = host->counter_threads ? 0 : -ENOMEM;
    while (r == 0 && (r = counter_threads_grow(host)) == 0)
        lock_wait(&host->changed, &host->lock, TIME_NEVER);
    return r;
}
