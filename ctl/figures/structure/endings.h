/* How a job died: which process ended first, when and where, and whether its GPU's memory was full.
 */
#pragma once

#include "ctl/figures/structure/code_lines.h"

struct job_ending {
    uint32_t run;
    double time_s; /* since the run's start */
    int64_t unix_ns;
    int64_t pid, rank; /* 0 and NO_RANK if only the command's end is known */
    const char *name;
    struct maybe_int exit_status; /* the process's own, or else its command's */
    bool is_abrupt;               /* the process ended without exiting */
    const char *range;            /* the innermost that was open, or NULL */
    struct code_line line;

    /* Of its fullest GPU. The climb is from the least reading in the minute before. */
    int gpu; /* a place in the report's `gpus`, or NOT_SAMPLED */
    double memory_bytes, total_bytes, climb_from_bytes, climb_s;
    bool memory_full;

    const char *text; /* all of that for people, once the report is finished */
};

/* A shell, and `gpureel run`, give a death by a signal as this plus the signal's number. */
#define SIGNAL_STATUS 128

/* Such as "SIGKILL", or NULL if the status stands for no signal. */
const char *status_signal(struct maybe_int exit_status);

struct analysis;
struct report;

/* Adds to the report's structure, which has the run's progress already. */
void analysis_add_endings(const struct analysis *analysis);

/* Gives the endings their texts, and the runs their outcomes. */
void endings_finish(struct report *report);
