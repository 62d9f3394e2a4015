/* Chooses the names that a flood must not hide, in one pass through a reel and in bounded memory.
 *
 * Of each kind (ranges, values and so on) it keeps the first names, those that look unlike the
 * flood, the most used, the longest and the latest. */
#pragma once

#include "ctl/analysis/name_folding.h"
#include "ctl/analysis/run.h"

/* Fills in `folding` for the events between two times. Gives 0 or a negative errno. */
int name_census_take(const struct run *run, int64_t from, int64_t to, struct name_folding *folding);
