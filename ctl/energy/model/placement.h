/* Places each segment's energy within it, by power that is fitted to the hardware counters.
 * docs/energy.md has the method. */
#pragma once

#include "ctl/energy/ledger.h"
#include "ctl/energy/model/counter_rows.h"
#include "ctl/energy/segment.h"

/* Fills `placed` with the same energy as `segments`, in a sharp segment for each row where the
 * counters allow. `power` is the series that the segments are from, or NULL, and `walk` has passed
 * no edge inside them. False, with `placed` untouched, if the counters are of no help. */
bool segments_place(segment_array *placed, const segment_array *segments, const counter_rows *rows,
                    const struct reel_series *power, struct walk walk);
