/* How long a GPU had no work, from the finest source that a run has. */
#pragma once

#include "ctl/reel/stream.h"
#include "ctl/stats/tally.h"

/* A reading of `busy` below this is idle. */
#define IDLE_BUSY 0.05

/* From the coarsest to the finest. */
enum idle_source {
    IDLE_BY_BUSY,
    IDLE_BY_COUNTERS,
    IDLE_BY_KERNELS,
};

/* A GPU's idle time, which is unknown while zeroed. */
struct idle {
    struct tally time;       /* of 1 while idle and 0 while at work */
    enum idle_source source; /* the coarsest that went into it */
};

void idle_merge(struct idle *idle, const struct idle *more);

/* Whether `busy` shows waits that were too short to make one of its readings idle. */
bool idle_misses_waits(const struct idle *idle, const struct tally *busy);

/* NULL if the idle time is unknown. */
const char *idle_source_name(const struct idle *idle);

/* What one GPU's samples say in one run, by source. A zeroed one is empty. */
struct idle_readings {
    struct tally by_busy, by_counters;
};

/* The tally for the channel, or NULL if it tells nothing of idle time. Sets `flags` to 1 for each
 * idle reading, and to 0 for the others. */
struct tally *idle_flag_readings(struct idle_readings *idle, const struct run *run,
                                 const struct readings *readings, double *flags);

/* Measures one GPU of a loaded run. `busy` is the tally of that metric. */
void idle_measure(struct idle *idle, const struct run *run, int gpu,
                  const struct idle_readings *readings, const struct tally *busy);
