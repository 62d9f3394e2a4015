/* The host's side of one GPU: what the processes that give it work did, and when. */
#pragma once

#include "ctl/figures/kernels/kernel_names.h"
#include "ctl/figures/structure/bins.h"
#include "ctl/figures/structure/host_activity.h"
#include "ctl/figures/structure/workers.h"

/* One GPU of one run, and what is known of the processes that feed it. */
struct gpu_feed {
    const struct run *run;
    const struct bins *bins;
    const struct gpu_worker *worker;    /* whose steps count; may be NULL */
    int gpu;                            /* a number in the run's `gpus`, or NOT_SAMPLED */
    int device;                         /* NO_DEVICE unless its trace has all of the job's work */
    const bool *processes;              /* by number: those that feed it */
    const struct kernel_class *classes; /* by name */
    const struct host_activities *activities;
    stack_sample_array samples;
    windows scope; /* the steady time that is looked at */
};

/* When the feeding processes had a range of some activity open. Where the GPU's own gaps are not
 * known, spans on its clock are nearer to them than the ranges are. */
windows feed_ranges(const struct gpu_feed *feed, enum host_activity wanted);

/* When their stacks show an activity, within the scope. A function that the host never leaves is
 * the job's loop, whatever it is called. */
windows feed_sampled_time(const struct gpu_feed *feed, enum host_activity wanted);

/* Loading that has no range, as the start of a loader's workers, is added from the stacks. They are
 * blurred, so beside ranges only long stretches count. Takes the ranges' time out of `loading`. */
windows feed_input(const struct gpu_feed *feed, windows *loading);

/* Whether the stacks show an activity for most of a time. */
bool feed_mostly_shows(const struct gpu_feed *feed, enum host_activity wanted, const windows *time);

/* Whether most of the waits for `input` come as a DataLoader's workers end and start again. */
bool feed_waits_for_restarts(const struct gpu_feed *feed, const windows *input);

/* The line to blame for a time. Where ranks share the GPU, it is of one that has a `likely`
 * activity, or at least of one that does not wait for another. */
struct code_line feed_find_line(const struct gpu_feed *feed, const windows *during,
                                unsigned likely);
