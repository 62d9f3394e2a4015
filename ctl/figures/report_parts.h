/* What the files that build a report share. Those with a result give a negative errno on failure.
 */
#pragma once

#include "ctl/figures/occupancy.h"
#include "ctl/figures/overlap.h"
#include "ctl/figures/report.h"

/* What a report needs only until it is finished. */
struct report_builder {
    struct texts gpu_keys; /* numbers the report's `gpus` by host and id */
    struct overlaps overlaps;
    struct roofline_usages usages;
    struct gpu_slices *slices;       /* with `wants_noise`: by GPU of the run that is being added */
    double drop_counts[DROP_CAUSES]; /* of the dropped events whose cause is known */
};

/* Makes sure that the report has its builder. */
void report_begin(struct report *report);

/* The place of the run that is being added. */
static inline uint32_t report_latest(const struct report *report)
{
    return (uint32_t)report->runs.count - 1;
}

void run_set_add(run_set *runs, uint32_t run);

/* The wall-clock time in which any of the runs recorded. */
double report_recorded_s(const struct report *report, const run_set *runs);
struct energy_account report_energy(const struct report *report, const run_set *runs);
struct run_noises report_run_noises(const struct report *report, const run_set *runs);
struct quantiles report_quantiles(const struct report *report, struct distribution *durations);

void report_add_host(struct report *report, struct report_run *run);
void report_finish_hosts(struct report *report);

/* Makes the last of the range's `hosts` that of the run that is being added. */
void report_begin_share(struct report *report, struct report_range *range);

void report_warn(struct report *report, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Adds the durations and nesting of the run's ranges. For each of the run's names, `places` gets
 * its place in the report's `ranges`, or -1. */
int report_add_ranges(struct report *report, struct run *run, int *places);
int report_add_wall_times(struct report *report, const struct run *run, const edge_array *edges,
                          const int *places);

/* Kernels, copies, calls and devices. */
void report_add_work(struct report *report, const struct run *run);

/* With `repeats`, an earlier run's kernels may have had the same time on a GPU. */
void report_add_occupancy(struct report *report, const struct occupancy *occupancy,
                          const int *places, bool repeats);
void report_finish_work(struct report *report);
void report_deinit_work(struct report *report);

void report_add_number(struct report *report, const struct run *run, const struct number *number);
int report_add_gap(struct report *report, const struct run *run, const struct gap *gap);

/* The noise of what streams by, if the report wants it. Begin before it and end after it. */
void report_begin_noise(struct report *report, const struct run *run);
void report_slice_readings(struct report *report, const struct run *run,
                           const struct readings *readings);
void report_batch_number(struct report_number *figures, const struct run *run,
                         const struct number *number);
void report_end_noise(struct report *report, const struct run *run, size_t gpu_count);

/* The run's marks, events, declared gaps and warnings. */
void report_add_notes(struct report *report, const struct run *run);
