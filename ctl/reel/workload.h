/* The pod, container or Slurm job that a process runs in. */
#pragma once

#include "ctl/stats/texts.h"
#include "proto/records.h"

static inline bool workload_is_known(const struct workload *workload)
{
    return workload->pod_uid || workload->container_id || workload->slurm_job;
}

/* A copy whose texts are kept in `texts`. */
struct workload workload_keep(const struct workload *workload, struct texts *texts);

/* A few words for people, which the caller frees; NULL unless the workload is known. */
char *workload_label(const struct workload *workload);
