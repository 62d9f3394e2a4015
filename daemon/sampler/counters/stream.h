/* One GPU's counters: started, read, retried and stopped as its order says. Only that GPU's thread
 * uses it. */
#pragma once

#include "daemon/sampler/counters/counters.h"

struct counter_stream {
    const struct counter_operations *operations;
    void *state;
    struct outbox *outbox;
    const char *gpu;

    struct stream_order *order; /* a clone; NULL while no stream is wanted */
    int64_t surveyed;           /* the latest `discovery` answered */
    struct plan plan;
    struct rows rows;
    void *device; /* NULL unless it runs */
    int64_t started;
    int64_t due;
    struct reason trouble;
};

/* Takes in the GPU's order, or NULL if it has none. */
void stream_obey(struct counter_stream *stream, const struct stream_order *order);

/* Does what is due, and gives the time at which there is more. Samples up to `wanted` are fetched
 * as soon as they exist. */
int64_t stream_step(struct counter_stream *stream, int64_t wanted);

/* Whether no sample from before `time` is still to come. */
bool stream_has_reached(const struct counter_stream *stream, int64_t time);
