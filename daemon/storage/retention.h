/* Counts one user's reels, and removes those that are too old or too many. Live runs stay. */
#pragma once

#include "daemon/storage/disk.h"

struct retention {
    struct disk_job job;
    user_id uid;
    const char *user;             /* the name, for the log */
    int64_t max_age_ns, max_size; /* 0 is off */

    /* Results of retention_list. */
    stored_run_array runs;    /* in the order of their keys */
    stored_run_array expired; /* still to be removed, the oldest last */
    int64_t next_due_ns;      /* how soon another run will be too old, or TIME_NEVER */

    /* Results of retention_remove. */
    int64_t removed_runs, removed_bytes;
};

void retention_list(struct disk_job *job, const struct store *store);

/* Removes only a few of `expired`, so that the queue's other jobs get their turns. */
void retention_remove(struct disk_job *job, const struct store *store);
