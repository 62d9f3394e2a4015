/* The whole host's session has a run for each boot. This job trims and removes the earlier ones. */
#pragma once

#include "daemon/storage/disk.h"

struct earlier_runs {
    struct disk_job job;
    struct run_key key; /* of the live run */
    int64_t age_ns;     /* or 0 */
    int64_t bytes_max;  /* if they take more, */
    int64_t keep_bytes; /* they are cut down to this */

    int64_t size;       /* of those that stay */
    int64_t expires_in; /* how soon one of them will be too old, or TIME_NEVER */
};

void earlier_runs_trim(struct disk_job *job, const struct store *store);
