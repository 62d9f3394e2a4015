/* One run's hardware counters in memory, and the peaks that they imply. */
#pragma once

#include "ctl/reel/run.h"
#include "proto/counters.h"

struct counter_sample {
    int64_t start, end;
    double value;
};

typedef ARRAY_OF(struct counter_sample) counter_samples;

/* A sample of compute.throughput has only its busiest kind of unit. Those in which that was not the
 * matrix units form a series of their own, after the counters'. */
enum {
    SERIES_OTHER_UNITS = COUNTER_COUNT,
    SERIES_COUNT,
};

/* The samples in recording time, in order. matrix.flops is as the reel has it; see precision.h. */
struct gpu_counters {
    counter_samples of[SERIES_COUNT];
};

typedef ARRAY_OF(struct gpu_counters) run_counters; /* by GPU */

/* Fills an empty array. Of a long run it keeps only evenly spaced stretches. Gives 0 or a negative
 * errno. */
int run_counters_read(run_counters *counters, struct run *run);
void run_counters_deinit(run_counters *counters);

/* The peak that memory.throughput, matrix.active or vector.active is a share of, at the highest
 * clock that was seen at work. NAN without the rates that go with it, or if they hardly moved. */
double counters_peak(const struct gpu_counters *counters, enum counter share);
