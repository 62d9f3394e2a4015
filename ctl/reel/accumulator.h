/* Reading a raw counter that wraps and resets. */
#pragma once

#include <stdbool.h>

#include "proto/records.h"

/* What the counter gained between two values, in the series' unit and `elapsed_s` apart. NAN if it
 * was reset, jumped, or after a `hole` may have gone round more than once. */
double accumulator_increase(const struct series_record *series, double before, double after,
                            double elapsed_s, bool hole);
