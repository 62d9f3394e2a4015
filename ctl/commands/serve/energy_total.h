/* One GPU's energy as a count that never falls: the integral of its power, with the device's own
 * counter for whatever power did not cover. The counter and the power limit also check power. */
#pragma once

#include <stdbool.h>

#include "proto/base/array.h"
#include "proto/base/clock.h"

/* Samples arrive in batches, up to 2.4 s old. A count of whatever has arrived would jitter by that
 * much between scrapes and spoil a short rate, so the count is always that of this long ago. */
#define ENERGY_TOTAL_DELAY_NS (3 * NS_PER_S)

struct energy_total_sample {
    int64_t time;
    double value;        /* watts, or the counter's joules with its wraps and resets taken out */
    int64_t interval_ns; /* the spacing to expect between samples of power */
    bool of_counter;
};

/* A zeroed one is at 0 J. */
struct energy_total {
    ARRAY_OF(struct energy_total_sample) waiting; /* oldest first */
    double joules;
    int64_t through; /* the time that `joules` has reached; 0 before the first sample */

    double watts;
    int64_t watts_until; /* when that level is too old to stand for the power */

    bool has_counter;
    double counter, joules_at_counter;
    bool missed; /* since the counter's last sample, power has had a hole */

    double limit_watts;  /* the highest so far, or 0 */
    double limit_factor; /* a true reading is at most this times the limit; 0 if not known */
    double error_joules; /* by how much power and the counter have disagreed */
    struct energy_total_span {
        int64_t start;          /* 0 before the counter's first sample */
        double counter, joules; /* at the start */
        double peak_watts;      /* also of readings that were not believed */
        bool missed;
    } span; /* over which the two are next compared */
};

/* False for 0 W, and for more than the GPU can draw. Such a reading leaves a hole. */
bool energy_total_believes(const struct energy_total *total, double watts);

void energy_total_add(struct energy_total *total, struct energy_total_sample sample);

/* Gives the count as of ENERGY_TOTAL_DELAY_NS before `now`; NAN if it had not begun by then. */
double energy_total_advance(struct energy_total *total, int64_t now);
void energy_total_deinit(struct energy_total *total);
