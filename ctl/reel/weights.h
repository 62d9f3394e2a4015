/* The weights that a program gave some of its ranges. */
#pragma once

#include "ctl/reel/budget.h"
#include "ctl/reel/run.h"

/* For the loader. False if the record makes no sense. */
bool weights_load(struct run *run, const struct weights_record *record, struct budget *budget);
void weights_finish(struct run *run);

/* Of a loaded run's range; NAN if it has none. */
double range_weight(const struct run *run, const struct range *range);
