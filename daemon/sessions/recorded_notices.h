/* A run's share of the inventory's gaps and events. */
#pragma once

#include "daemon/sessions/recorded_series.h"

/* Writes those that have changed, or gone on, since the recorded series were last written. */
void series_set_write_notices(const struct series_set *series_set,
                              const struct recorded_series_frame *frame);
