/* The weights that a program gave some of its ranges. */
#pragma once

#include "ctl/reel/budget.h"
#include "ctl/reel/run.h"

/* For the loader. */
void weights_finish(struct run *run);

/* Of a loaded run's range; NAN if it has none. */
double range_weight(const struct run *run, const struct range *range);
