/* The times of a report's ranges. Each function adds those of the report's latest run, and `places`
 * has the place in the report's `ranges` of each of that run's names, or -1. */
#pragma once

#include "ctl/figures/kernels/occupancy.h"
#include "ctl/figures/report.h"

/* Adds their durations and their nesting, and fills `places`. */
void report_add_ranges(struct report *report, struct run *run, int *places);
void report_add_wall_times(struct report *report, const struct run *run, const edge_array *edges,
                           const int *places);
/* With `repeats`, an earlier run's kernels may have had the same time on a GPU. */
void report_add_occupancy(struct report *report, const struct occupancy *occupancy,
                          const int *places, bool repeats);
