#include "daemon/sampler/counters/crew.h"

#include "daemon/sampler/board.h"
#include "daemon/sampler/counters/stream.h"
#include "proto/base/lock.h"
#include "proto/base/text.h"

/* It lasts as long as the process. */
struct hand {
    struct host *host;
    struct stream stream;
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
static int64_t hand_work(struct hand *hand, const struct sync_round *round)
{
    struct host *host = hand->host;
    bool news = hand->want_taken != host->want_number;
    CLEANUP(codec_freep)
    struct stream_order *order =
        news ? want_clone_order(host->want, hand->stream.gpu, &host->outbox) : NULL;
    hand->want_taken = host->want_number;

    pthread_mutex_unlock(&host->lock);
    if (news)
        stream_obey(&hand->stream, order);
    int64_t due = stream_step(&hand->stream, round->time);
    pthread_mutex_lock(&host->lock);
    return due;
}

static void hand_run(void *argument)
{
    struct hand *hand = argument;
    struct host *host = hand->host;
    LOCKED(&host->lock);
    for (;;) {
        struct sync_round round = host->round;
        int64_t due = hand_work(hand, &round);
        if (round.number != host->round.number || hand->want_taken != host->want_number)
            continue;
        if (hand->round_done != round.number && stream_has_reached(&hand->stream, round.time)) {
            hand->round_done = round.number;
            if (--host->streams_unsynced == 0)
                outbox_wake(&host->outbox);
        }
        lock_wait(&host->changed, &host->lock, due);
    }
}

static int hand_start(struct host *host, const char *gpu)
{
    struct hand *hand = &host->hands[host->streams];
    *hand = (struct hand){
        .host = host,
        .stream = {host->backend->counters, host->state, &host->outbox, .gpu = strdup(gpu)},
        .round_done = host->round.number,
    };
    if (!hand->stream.gpu)
        return -ENOMEM;
    return board_start_thread(SLOT_OF_GPU(host->streams++), hand_run, hand);
}

static int crew_grow(struct host *host)
{
    int r = 0;
    ARRAY_FOREACH(order, &host->want->streams) {
        size_t i = 0;
        while (i < host->streams && !text_equal(host->hands[i].stream.gpu, order->gpu))
            i++;
        if (r == 0 && order->gpu && i == host->streams && i < BOARD_GPUS_MAX)
            r = hand_start(host, order->gpu);
    }
    return r;
}

int crew_serve(struct host *host)
{
    LOCKED(&host->lock);
    host->hands = calloc(BOARD_GPUS_MAX, sizeof(*host->hands));
    int r = host->hands ? 0 : -ENOMEM;
    while (r == 0 && (r = crew_grow(host)) == 0)
        lock_wait(&host->changed, &host->lock, TIME_NEVER);
    return r;
}
