/* Time, energy and load from a report's beginning up to each of some evenly spaced times. The page
 * subtracts two of them to get the figures of the stretch between. */
#pragma once

#include "ctl/energy/ledger.h"
#include "ctl/reel/stream.h"
#include "ctl/stats/tally.h"

/* Of all GPUs. */
struct running_total {
    double recorded_s;
    double joules, covered_s, missing_s;
    double bias_j, variance;     /* the parts of the energy's error that add up; see ledger_entry */
    double edge_j;               /* no sum: the error of a stretch that begins or ends just here */
    double busy_s, busy_known_s; /* the integral of `busy`, and the time that it is over */
};

/* Item `i` is at (`first` + `i`) * `step` nanoseconds since the start of the oldest run. */
struct running_totals {
    int64_t first, step;
    ARRAY_OF(struct running_total) at;
};

/* What one pass over a run's samples adds to the totals, at those of their times that enclose it.
 */
struct run_totals {
    const struct run *run;
    size_t first; /* the place of its first time in the totals */
    struct ledger_probes energy;
    struct tally *busy; /* over the step before each time */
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
