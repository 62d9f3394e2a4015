/* A job's structure, as a report holds it: its steady part, its steps, and what each GPU's steady
 * time went to. A figure that is not known is NAN, and all text belongs to the report. */
#pragma once

#include "ctl/energy/meter.h"
#include "ctl/figures/kernels/kernel_names.h"
#include "ctl/figures/moment.h"
#include "ctl/figures/structure/causes.h"
#include "ctl/figures/structure/endings.h"
#include "ctl/figures/structure/host_load.h"
#include "ctl/figures/structure/pace.h"
#include "ctl/figures/structure/progress.h"
#include "ctl/stats/distribution.h"

struct report;

struct cause_time {
    double seconds, joules;
    double count, longest_s; /* of its stretches */
    struct moment longest;
    struct code_line line;
};

#define MEMORY_PARTS 4

/* One GPU's steady time in one run. With traced kernels it can also be a device that the run does
 * not sample, and with ranges alone it can be no device at all. */
struct gpu_time {
    uint32_t run;
    int gpu;      /* a place in the report's `gpus`, or NOT_SAMPLED */
    int device;   /* as in struct gpu_feed */
    int64_t rank; /* of the one process that feeds it, or -1 */
    bool by_kernels, has_stacks, lacks_pinning, saves, stalls_work;
    bool awaits_workers, restarts_loader;  /* for most of the time of CAUSE_INPUT */
    bool host_in_model, host_communicates; /* for most of the time of CAUSE_HOST */

    double steady_s;
    double seen_s; /* less if kernels were traced in part; `causes` are scaled up from it */
    double watts;
    struct cause_time causes[CAUSE_COUNT];

    double syncs, blocked_s; /* how often and how long the host waited for the GPU */
    struct code_line sync_line;
    double pageable_bytes, pageable_s; /* of whole copies, also beside kernels */
    const char *plain_kernel;          /* the longest that avoids the matrix units, or NULL */
    double kernels, kernel_s, category_s[KERNEL_CATEGORIES];
    double kernel_growth; /* kernel time for each launch, in the last quarter over the first */

    double means[BINNED_COUNT], greatest_clock;
    double memory[MEMORY_PARTS]; /* the most in use in each equal part; NAN on a shared GPU */
    struct host_load host;
};

struct structure {
    windows steady; /* in Unix time */
    double steady_j;
    double startup_s, startup_j; /* of the first run that has a steady part */
    struct moment startup;

    struct distribution steps;
    enum step_source step_source;
    bool trains;       /* the steps are an optimizer's */
    double step_count; /* more than `steps` has, if they were seen in only a part of the time */
    double median_s, p95_s;

    ARRAY_OF(struct gpu_time) gpus;
    ARRAY_OF(struct worker_pace) paces;
    ARRAY_OF(struct last_progress) progress;
    bool lacks_last_progress; /* a job may have stopped before the cut, or what its reel holds */
    ARRAY_OF(struct job_ending) endings;   /* once finished, the earliest first */
    struct cause_time causes[CAUSE_COUNT]; /* once finished: of the mean GPU, and joules of all */

    ARRAY_OF(int64_t) counted_until; /* by GPU: the Unix time up to which `steady_j` has it */
};

/* Adds the report's latest run. `gpus` has the report's place for each of its GPUs, and `meters`
 * their finished meters. `classes` is by its names. Gives 0 or a negative errno. */
int structure_add(struct report *report, struct run *run, const struct bins *bins, const int *gpus,
                  const struct meter *meters, const struct kernel_class *classes);

void structure_finish(struct structure *structure);
void structure_deinit(struct structure *structure);

/* Whether traced kernels have split the time of every GPU that worked. */
static inline bool structure_is_traced(const struct structure *structure)
{
    bool traced = structure->gpus.count > 0;
    ARRAY_FOREACH(time, &structure->gpus)
        traced &= time->by_kernels;
    return traced;
}

static inline double structure_steady_s(const struct structure *structure)
{
    return structure->steady.count > 0 ? seconds(windows_length(&structure->steady)) : NAN;
}

static inline double structure_step_s(const struct structure *structure)
{
    return structure->steps.sum / (double)structure->steps.count / NS_PER_S;
}

/* Of all GPUs. */
static inline double structure_step_j(const struct structure *structure)
{
    return structure->steady_j / structure_steady_s(structure) * structure_step_s(structure);
}
