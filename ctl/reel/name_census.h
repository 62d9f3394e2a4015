/* Chooses the names that a flood must not hide, in one pass through a reel and in bounded memory.
 *
 * A pattern that has many names is folded whole, and the names of the other patterns are kept. If
 * the patterns are themselves a flood, it keeps the first of each kind (ranges, values and so on)
 * and those that look unlike the flood, and of the other names the most used, the longest and the
 * latest. */
#pragma once

#include "ctl/reel/name_folding.h"
#include "ctl/reel/run.h"

/* Fills in `folding` for the events between two times. Gives 0 or a negative errno. */
int name_census_take(const struct run *run, int64_t from, int64_t to, struct name_folding *folding);
