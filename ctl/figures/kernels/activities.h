/* A report's kernels, copies and API calls: by name, by category, and by the caller's patterns. */
#pragma once

#include "ctl/figures/report.h"

/* Whether others' work may have run on one of the run's devices before that time. */
static inline bool device_has_tenants(const struct run *run, int device, int64_t time)
{
    int gpu = run->work.devices.items[device].gpu;
    return gpu != NOT_SAMPLED && gpu_has_tenants(&run->gpus.items[gpu], time);
}

/* Adds those of the report's latest run. Sets `classes`, which is by the run's names, for those of
 * kernels. */
void activities_add_run(struct report *report, const struct run *run, struct kernel_class *classes);

/* Then adds the energy of that run's kernels. Gives 0 or a negative errno. */
int activities_add_energy(struct report *report, struct run *run);

/* As report_end_parts, report_finish and report_deinit. */
void activities_end_parts(struct report *report);
void activities_finish(struct report *report);
void activities_deinit(struct report *report);
