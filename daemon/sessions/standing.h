/* Whether a process on a GPU is a session's own. */
#pragma once

#include "daemon/process_info.h"

enum standing {
    STANDING_INSIDE,    /* a process of the session */
    STANDING_UNNAMED,   /* one too, but another user's; or a server that works for it */
    STANDING_PRESUMED,  /* the owner's, and so far no other session's */
    STANDING_CONTESTED, /* the same, but another session on that GPU presumes so too */
    STANDING_OUTSIDE,
    STANDING_UNKNOWN, /* it cannot be looked up */
};

/* `context` is a run, and `gpu` an id. */
enum standing run_place(const void *context, const struct process_info *process, const char *gpu);
