/* Weighs power readings against the GPU's power limit, with the energy counter as the judge. */
#pragma once

#include "ctl/analysis/energy/cell.h"
#include "ctl/analysis/energy/tolerances.h"

struct limit_check {
    double watts;       /* the limit, or LIMIT_UNKNOWN_WATTS */
    double false_above; /* a higher reading is a glitch; INFINITY if there is none */
    bool refuted;       /* the counter bears out the readings above the limit */
};

/* `limit_watts` is 0 if it is not known. */
struct limit_check limit_check(const cell_array *power, const cell_array *counter,
                               double limit_watts);

/* Points `*power` to a copy in `kept` without the cells of glitches and of readings of 0 W, if it
 * has any. Sets `*note` then. Gives 0 or -ENOMEM. */
int limit_screen(const struct limit_check *check, const cell_array **power, cell_array *kept,
                 const char **note);

/* Puts in doubt the cells that pass the limit by more, or for longer, than a card does. Says
 * whether there were any. */
bool limit_doubt(const struct limit_check *check, cell_array *cells);
