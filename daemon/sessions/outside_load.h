/* The load that processes outside a session put on each of its GPUs, as one series, OUTSIDE_BUSY.
 * It tells neither who they are nor how many. */
#pragma once

#include "daemon/sessions/recorded_series.h"

/* Call it after the frame's processes have been placed, and before their series are retired. It
 * leaves samples in the frame's writer, for a "device_samples" record. */
void outside_loads_write(struct series_set *series_set, const struct recorded_series_frame *frame);
void outside_loads_deinit(struct series_set *series_set);
