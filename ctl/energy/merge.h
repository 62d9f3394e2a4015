/* Lays two sources' segments end to end in a meter's `booked`. Both give 0 or -ENOMEM. */
#pragma once

#include "ctl/energy/meter.h"

/* Books all of `best`, and of `spare` what that leaves open before `end`. */
int meter_merge(struct meter *meter, const segment_array *best, const segment_array *spare,
                int64_t end);

/* Recording time reaches a moment past the samples at a start, a stop, a pause or a counter's
 * reset. The nearest power holds for that moment, but never across a gap. */
int meter_hold(struct meter *meter, int64_t end, double next_watts);
