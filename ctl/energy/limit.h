/* Checks power readings against the GPU's power limit. The energy counter decides between them. */
#pragma once

#include "ctl/energy/segment.h"
#include "ctl/energy/tolerances.h"

struct limit_check {
    double watts;       /* the limit, or LIMIT_UNKNOWN_WATTS */
    double false_above; /* a higher reading is a glitch; INFINITY if there is none */
    bool exceeded;      /* the counter confirms the readings above the limit */
};

/* `limit_watts` is 0 if it is not known. */
struct limit_check limit_check(const segment_array *power, const segment_array *counter,
                               double limit_watts);

/* Points `*power` to a copy in `kept` without the segments of glitches and of readings of 0 W, if
 * it has any. Sets `*note` then. */
void limit_drop_false(const struct limit_check *check, const segment_array **power,
                      segment_array *kept, const char **note);

/* Gives an error of 100% to the segments that pass the limit by more, or for longer, than a card
 * does. Says whether there were any. */
bool limit_widen_errors(const struct limit_check *check, segment_array *segments);
