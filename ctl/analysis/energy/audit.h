/* Checks a GPU's energy counter and its power sensor against each other. */
#pragma once

#include "ctl/analysis/energy/cell.h"

struct audit {
    const char *fault; /* why some or all of the counter cannot be believed, or NULL */
    bool gapped;       /* power leaves out part of one of the counter's cells */

    /* Over the time that both cover. */
    double counter_joules, power_joules;
    double slack_joules; /* what their timing alone can explain */
};

/* Removes the cells of `counter` that cannot be believed. It is updated every `period_ns`. */
struct audit audit_counter(cell_array *counter, const cell_array *power, int64_t period_ns);

/* The factor that brings power as near to the counter as the counter can tell. */
double audit_gain(const struct audit *audit);

/* Turns each cell of `counter` into one for the gaps that `power` has within it, or removes it. */
void counter_keep_gaps(cell_array *counter, const cell_array *power, int64_t period_ns,
                       const windows *recorded);
