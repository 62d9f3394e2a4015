/* The figures of ranges that were timed on a GPU's clock. Such a range's energy is that of its
 * spans, on their own GPUs, in place of that of its time on the host. */
#pragma once

#include "ctl/figures/report.h"

/* Adds the run's spans to the report's ranges, which `places` gives for each of the run's names.
 * `repeats` says that an earlier run may have had the same time on a GPU. Sets `spanned` for the
 * names that have spans. Gives 0 or a negative errno. */
int report_add_gpu_spans(struct report *report, struct run *run, const int *places, bool repeats,
                         bool *spanned);
