/* When in its step a worker does what. Workers that wait for each other have steps of one length,
 * so the one that holds the rest up shows by coming later to the same work, or by waiting least. */
#pragma once

#include "ctl/figures/kernels/kernel_names.h"
#include "ctl/figures/moment.h"
#include "ctl/figures/structure/host_activity.h"
#include "ctl/figures/structure/workers.h"

/* The last kernel or range of one name in a step. */
struct milestone {
    const char *name; /* equal names are equal pointers */
    double offset_s;  /* its mean time from the step's start */
};

/* Steps that hold a stall are left out of the means. */
struct worker_pace {
    uint32_t run;
    int gpu;    /* a place in the report's `gpus`, or NOT_SAMPLED */
    int device; /* as in struct gpu_worker */
    int64_t rank, pid;
    const char *machine;
    struct step span;     /* of its steps, in Unix time as it was at their end */
    int64_t late_ends_ns; /* the mean Unix time at which its last few steps ended */
    double steps, step_s;
    struct moment middle;                  /* two steps from the middle of `span` */
    double kernel_s;                       /* in a step, without communication; NAN if untraced */
    double communication_s;                /* in a step, in kernels of communication; likewise */
    ARRAY_OF(struct milestone) milestones; /* by the address of the name */
    code_line_array lines;

    /* The host's shares of all of `span` in collectives and in loading; NAN without stacks. */
    double collective_share, loading_share;
};

/* Sets the members from `span` to `milestones`. Names are kept in `texts`, and `classes` is by the
 * run's names. */
void pace_measure(struct worker_pace *pace, const struct run *run, const struct gpu_worker *worker,
                  const struct kernel_class *classes, struct texts *texts);
void pace_measure_waits(struct worker_pace *pace, const struct run *run,
                        const struct gpu_worker *worker, const struct host_activities *activities,
                        const stack_sample_array *samples);
void pace_deinit(struct worker_pace *pace);

/* With the steps that hold a stall. */
static inline double pace_mean_step_s(const struct worker_pace *pace)
{
    return seconds(pace->span.end - pace->span.start) / pace->steps;
}

/* Whether the workers' steps are of one length, as those are that wait for each other. */
bool paces_keep_step(const struct worker_pace *pace, const struct worker_pace *other);

/* The seconds in each step by which a worker comes later than another, or 0. */
double pace_delay(const struct worker_pace *pace, const struct worker_pace *other);
