/* Finds and opens what the whole host's session holds. */
#pragma once

#include "daemon/storage/user_view.h"

struct host_history {
    int64_t last_run;        /* no later run is wanted, unless this is RUN_LATEST */
    int64_t since_unix_ns;   /* nor a run that had ended by then */
    struct maybe_int viewer; /* the user who gets only their own part; see user_view.h */
};

/* Gives a descriptor of the latest run that has any of it, and sets `found`. Gives -ENOENT if no
 * run has, or -ESRCH if the whole host has no run at all. */
int host_history_open(const struct host_history *wanted, const struct store *store,
                      struct stored_run *found);
