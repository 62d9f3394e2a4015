/* Whether a process on a GPU is a session's own. */
#pragma once

#include "daemon/process_info.h"

enum membership {
    MEMBERSHIP_INSIDE,    /* a process of the session */
    MEMBERSHIP_UNNAMED,   /* the session's, but another user's or an MPS server */
    MEMBERSHIP_PRESUMED,  /* the owner's, and so far no other session's */
    MEMBERSHIP_CONTESTED, /* the same, but another session on that GPU presumes so too */
    MEMBERSHIP_OUTSIDE,
    MEMBERSHIP_UNKNOWN, /* it cannot be looked up */
};

struct live_run;

bool run_owns(const struct live_run *run, const struct process_info *process);

/* Whether the process descends from one that the session names, or that has joined the session. */
bool run_includes(const struct live_run *run, const struct process_info *process);

/* Whether the run is from `gpureel start` without --until-pid. */
bool run_names_no_process(const struct live_run *run);

/* `gpu` is the id of the GPU that the process uses. */
enum membership run_judge_process(const struct live_run *run, const struct process_info *process,
                                  const char *gpu);
