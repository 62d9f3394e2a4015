/* What structure.c finds in one run, from which gpu_time.c makes each GPU's figures. */
#pragma once

#include "ctl/figures/report.h"

/* A run on its way into the structure. */
struct analysis {
    struct report *report;
    struct run *run;
    const struct bins *bins;
    const int *gpus;
    const struct meter *meters;
    const struct kernel_class *classes; /* by name */
    worker_array workers;
    windows steady;
    bool *launches; /* by stack level: whether that thread launches kernels */
    struct host_activities activities;
    ARRAY_OF(struct feed_analysis) feeds;
    struct host_tallies host;
};

struct feed_analysis {
    struct gpu_feed feed;
    struct causes causes;

    /* Readings of power: all in a cause's time, those that saw nothing else, and those that saw
     * only an idle GPU. */
    struct tally during[CAUSE_COUNT], within[CAUSE_COUNT], at_rest;
};

/* By the run's GPU: whether its list of processes had that one. The caller frees it. */
static inline bool *run_process_gpus(const struct run *run, int64_t pid)
{
    bool *used = calloc(run->gpus.count + 1, sizeof(*used));
    ARRAY_FOREACH(channel, &run->channels)
        used[(*channel)->gpu] |= pid && (*channel)->pid == pid;
    return used;
}

/* What turns a GPU's readings of watts into those of its meter, which has checked them. */
static inline double analysis_calibration(const struct analysis *analysis, int gpu)
{
    const windows *recording = &analysis->run->recording;
    return gpu == NOT_SAMPLED
               ? NAN
               : account_watts(&analysis->meters[gpu].result.account) /
                     bins_mean(analysis->bins, gpu, bins_watts(analysis->bins, gpu), recording);
}

static inline double analysis_watts(const struct analysis *analysis, int gpu, const windows *time)
{
    return bins_mean(analysis->bins, gpu, bins_watts(analysis->bins, gpu), time) *
           analysis_calibration(analysis, gpu);
}

static inline struct code_line analysis_keep_line(const struct analysis *analysis,
                                                  struct code_line line)
{
    line.file = texts_keep(&analysis->report->texts, line.file);
    line.function = texts_keep(&analysis->report->texts, line.function);
    return line;
}

/* Adds a GPU to the report's structure. */
void analysis_add_gpu_time(const struct analysis *analysis, const struct feed_analysis *analysed);
