/* The few metrics that tell a job's structure, as means over equal bins of a run's time. The bins
 * take bounded memory, so any stretch can be measured after the samples have streamed past. */
#pragma once

#include "ctl/reel/stream.h"
#include "ctl/stats/tally.h"
#include "proto/base/text.h"

enum binned {
    BINNED_POWER,
    BINNED_ENERGY, /* the counter's rise, in watts */
    BINNED_BUSY,
    BINNED_MEMORY,
    BINNED_MEMORY_TOTAL,
    BINNED_POWER_LIMIT,
    BINNED_CLOCK,
    BINNED_POWER_LIMITED,
    BINNED_THERMAL,
    BINNED_CURRENT,
    BINNED_PROTECTION,
    BINNED_MATRIX,
    BINNED_COMPUTE_THROUGHPUT,
    BINNED_MEMORY_THROUGHPUT,
    BINNED_COUNT,
};

struct bin {
    float integral, covered_ns;
    float first, peak; /* of the readings that its mean comes from */
};

struct bins {
    const struct run *run;
    int64_t width; /* the first bin begins at the run's `from` */
    size_t count, gpu_count;
    int metrics[BINNED_COUNT]; /* numbers in the run's `metrics`, or negative */
    struct bin **series;       /* by GPU and then by enum binned; NULL without readings */
};

/* The simulator's readings follow the clock and say nothing of the job, so only its watts count. */
static inline bool gpu_is_simulated(const struct run *run, int gpu)
{
    return run->header->simulated && text_equal(run->gpus.items[gpu].vendor, "sim");
}

/* Whether its readings have the work of a process outside the session. */
static inline bool gpu_is_shared(const struct run *run, int gpu)
{
    return gpu != NOT_SAMPLED && run->gpus.items[gpu].shared_since <= run->to;
}

static inline windows run_recording_between(const struct run *run, int64_t start, int64_t end)
{
    windows time = {0};
    windows_add(&time, start, end);
    windows_keep(&time, &run->recording, true);
    return time;
}

/* Adds the readings' integral over a time. */
static inline void tally_add_during(struct tally *tally, const windows *time,
                                    const struct readings *readings)
{
    for (size_t i = 1; i < readings->count; i++) {
        double inside = seconds(windows_overlap(time, readings->times[i - 1], readings->times[i]));
        double before = readings->values[i - 1], after = readings->values[i];
        tally->seconds += inside;
        tally->integral += inside * (readings->rates ? after : (before + after) / 2);
    }
}

void bins_init(struct bins *bins, const struct run *run);
void bins_add(struct bins *bins, const struct readings *readings);
void bins_deinit(struct bins *bins);

static inline int64_t bins_time(const struct bins *bins, size_t index)
{
    return bins->run->from + (int64_t)index * bins->width;
}

static inline size_t bins_find(const struct bins *bins, int64_t time)
{
    return (size_t)(MAX(time - bins->run->from, 0) / bins->width);
}

/* One bin's mean, or NAN. `gpu` may be NOT_SAMPLED. */
double bins_value(const struct bins *bins, int gpu, enum binned metric, size_t index);

/* The earliest and the greatest of the readings that a bin's mean comes from, or NAN. */
double bins_first(const struct bins *bins, int gpu, enum binned metric, size_t index);
double bins_peak(const struct bins *bins, int gpu, enum binned metric, size_t index);

/* The mean over a time, or NAN if readings cover under half of it. */
double bins_mean(const struct bins *bins, int gpu, enum binned metric, const windows *time);

/* The least and the greatest mean of a bin that lies in a time; NAN if there is none. */
struct extremes {
    double least, greatest;
};

struct extremes bins_extremes(const struct bins *bins, int gpu, enum binned metric,
                              const windows *time);

/* The metric that gives the GPU's watts. */
enum binned bins_watts(const struct bins *bins, int gpu);
