/* What a run records of the host: which processes are its own, and how many CPUs they may use. */
#pragma once

#include "daemon/hardware/inventory.h"
#include "daemon/job_cpus.h"

struct live_run;
struct recorded_series_frame;

/* A zeroed one is empty. */
struct recorded_host {
    /* The run's processes on GPUs. A session from `gpureel start` knows no others. */
    process_root_array gpu_pids;
    struct job_cpus cpus;
    int64_t last_id;
    bool present;      /* the run has taken a series of the host's */
    bool overfull;     /* its user has had more than USER_PROCESSES_MAX processes */
    bool changed;      /* since it was last described */
    bool failure_told; /* it was last described with the reason why its sampler cannot start */
};

/* Adds the processes from which the host's sampler finds the run's. Gives 0 or -ENOMEM. */
int run_list_roots(const struct live_run *run, process_root_array *roots);

/* Brings `gpu_pids` up to date, and says whether they have changed. */
bool recorded_host_follow_gpus(struct recorded_host *host,
                               const struct recorded_series_frame *frame);

/* Whether a series of the host's is for this run. A process must be its owner's. */
bool recorded_host_has(const struct recorded_host *host, const struct live_run *run,
                       const struct series *series);

/* Call it for each series of the host's that the run takes. */
void recorded_host_take(struct recorded_host *host, const struct series *series);

/* An id for a series of a process. */
int64_t recorded_host_new_id(struct recorded_host *host, int64_t now);

/* Writes the host's "component" if that is due. */
void recorded_host_describe(struct recorded_host *host, const struct recorded_series_frame *frame);
void recorded_host_deinit(struct recorded_host *host);
