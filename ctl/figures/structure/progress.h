/* When each process of a run last made progress, and what it and its GPU did after that. */
#pragma once

#include "ctl/figures/moment.h"
#include "ctl/figures/structure/code_lines.h"
#include "ctl/figures/structure/gpu_state.h"

/* No shorter time without progress is a hang. */
#define HANG_S_MIN 10

/* How many instances of a range a process has begun. */
struct range_count {
    const char *name;
    size_t count;
};

/* Progress is a range's beginning or end, or a kernel's end. Where a run has neither, each GPU
 * stands for a process, and its progress is work. */
struct last_progress {
    uint32_t run;
    int64_t pid; /* 0 for a GPU */
    int64_t rank;
    int gpu; /* a place in the report's `gpus`, or NOT_SAMPLED */

    double time_s;                  /* since the run's start */
    int64_t begin_unix_ns;          /* of the process */
    int64_t unix_ns, until_unix_ns; /* the second is the end of the process, or of the cut */
    double silent_s;                /* the recording time between those */
    struct moment silence;          /* the same stretch, as the page places it */
    bool has_left;                  /* before the run ended */
    bool is_helper; /* an earlier process of its rank outlives it, as with a loader's worker */

    const char *range; /* the innermost that was still open, or NULL */
    struct code_line line;
    const char *stack; /* as text, innermost frame first; NULL without Python's stacks */

    /* The rest is set only if `silent_s` is at least HANG_S_MIN. */
    bool is_overdue; /* a range that repeats was open for far longer than ever before */
    bool is_unusual; /* no earlier time without progress was nearly as long */
    bool trains;     /* the process has taken an optimizer's steps */
    bool in_loop;    /* it stands within the loop that took those */
    bool stack_moves, saves, awaits_ranks, awaits_gpu;
    struct gpu_activity activity;
    ARRAY_OF(struct range_count) begun; /* empty unless the cut has all of the process's */
};

struct analysis;

/* Adds to the report's structure. It does not need the steady part. */
void analysis_add_progress(const struct analysis *analysis);
