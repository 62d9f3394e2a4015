/* Current values, from the replies to "monitor". A zeroed set is empty. It can be kept across
 * connections, and an energy total then goes on from where it was. */
#pragma once

#include "proto/control.h"
#include "proto/samples.h"

/* `value` is in the series' unit. For `energy` it is the joules since the first reading, through
 * wraps and resets. For any other accumulator it is the mean rate since the reading before. */
struct gauge_reading {
    int64_t time;
    double value;
};

/* One metric of one GPU, or of one process on it. */
struct gauge {
    struct series_record *series; /* `gpu` and `metric` are never NULL */
    bool listed;                  /* in the latest reply */

    ARRAY_OF(struct gauge_reading) fresh; /* what the latest reply brought, oldest first */
    struct gauge_reading first, latest;   /* their times are 0 before the first */

    struct gauge_reading raw; /* an accumulator's own last value; its time is 0 if there is none */
};

struct gauges {
    ARRAY_OF(struct gauge) all; /* gauges_take may move them */
    int64_t time;               /* of the latest reply, on the daemon's clock */
    int64_t taken_at;           /* the same instant on ours */
    struct samples_reader reader;
};

/* Gives 0 or -EBADMSG. A process's gauges go when it is no longer listed. */
int gauges_take(struct gauges *gauges, const struct reply *reply);
void gauges_deinit(struct gauges *gauges);

/* The daemon's clock, which goes on while no reply comes. */
int64_t gauges_now(const struct gauges *gauges);

/* `pid` is 0 for a metric of the GPU itself. NULL if there is none. */
const struct gauge *gauges_find(const struct gauges *gauges, const char *gpu, const char *metric,
                                int64_t pid);

/* The latest value; NAN for NULL, and if the metric is absent or by `now` has gone stale. */
double gauge_value(const struct gauge *gauge, int64_t now);
