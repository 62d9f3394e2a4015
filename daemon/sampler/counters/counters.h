/* What a back end of hardware counters gives the sampler. It has an `open` as in backend.h, which
 * must not take any GPU's counters, and these in place of the other operations.
 *
 * The daemon names the GPUs. Each has a thread, which makes all calls for it, under a note on the
 * watchdog table. A failure gives a negative errno, and its reason in `why`. */
#pragma once

#include "daemon/sampler/backend.h"
#include "daemon/sampler/counters/plan.h"
#include "daemon/sampler/counters/rows.h"

struct counter_operations {
    /* Fills a zeroed plan for the order's set, and adds the GPU's groups to it, without taking the
     * hardware or disturbing a stream. */
    int (*discover)(void *state, const struct stream_order *order, struct plan *plan,
                    struct buffer *why);

    /* Fills a zeroed plan likewise, and starts counting. After -EBUSY it is soon tried again, and
     * after other failures rarely. The plan lasts until `stop`, which follows any call that has set
     * *device. */
    int (*start)(void *state, const struct stream_order *order, struct plan *plan, void **device,
                 struct buffer *why);

    /* Passes some of what the hardware has gathered to rows_add. Gives 1 if there is more, or 0.
     * After a failure the stream starts again. */
    int (*read)(void *device, struct rows *rows, struct buffer *why);

    /* Gives the hardware back, and frees `device`. */
    void (*stop)(void *device);
};

#define COUNTERS_HELD "another profiler holds the GPU's counters; they start when it lets go"
#define COUNTERS_BEHIND                                                                            \
    "the counters came faster than they could be decoded; ask for a longer --counter-interval, "   \
    "or fewer of them"
