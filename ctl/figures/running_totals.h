/* Time, energy and load from a report's beginning up to each of some evenly spaced times. The page
 * subtracts two of them to get the figures of the stretch between. */
#pragma once

#include "ctl/energy/ledger.h"
#include "ctl/reel/stream.h"

/* Item `i` is at (`first` + `i`) * `step` nanoseconds since the start of the oldest run. */
struct running_totals {
    int64_t first, step;
    ARRAY_OF(struct running_total) at;
};

/* What one pass over a run's samples adds to the totals, at those of their times that enclose it.
 */
struct run_totals {
    const struct run *run;
    size_t first;                /* the place of its first time in the totals */
    struct ledger_probes probes; /* their figures of `busy` are only of the step before each */
};

/* Makes room in the totals for a run, which starts `offset` after the oldest. That may lengthen the
 * step, so one run's passes must end before another's begin. */
void run_totals_init(struct run_totals *pass, struct running_totals *totals, const struct run *run,
                     int64_t offset);
void run_totals_take_readings(struct run_totals *pass, const struct readings *readings);
void run_totals_deinit(struct run_totals *pass);

void running_totals_add(struct running_totals *totals, const struct run_totals *pass);

/* `recording` is in Unix time, and `origin` is the start of the oldest run. */
void running_totals_finish(struct running_totals *totals, const windows *recording, int64_t origin);
