/* The figures of the devices that are no GPUs, and of each process's use of its host. */
#pragma once

#include "ctl/figures/report.h"
#include "ctl/figures/shares.h"

/* The tallies of one run's `device_channels`. A zeroed one is empty. */
struct host_use {
    ARRAY_OF(struct tally) tallies;
    struct shares *shares;
    struct cpu_readings cpu;
};

void host_use_take_readings(struct host_use *use, const struct run *run,
                            const struct readings *readings);

/* Adds the report's latest run to its `components` and `processes`. */
void host_use_add(const struct host_use *use, const struct run *run, struct report *report);
void host_use_deinit(struct host_use *use);

/* For report_finish and report_deinit. */
void host_use_finish(struct report *report);
void host_use_free(struct report *report);
