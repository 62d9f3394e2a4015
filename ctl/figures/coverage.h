/* Whether a metric's readings saw enough of the time to have a mean. Some sensors measure a short
 * window and are asked rarely, so all that happens between two windows is unknown. */
#pragma once

#include "ctl/reel/stream.h"
#include "ctl/stats/tally.h"

#define COVERAGE_REASON                                                                            \
    "no mean: its readings saw under a tenth of the time; only their extremes are known"

/* Sums over readings. A zeroed one is empty. */
struct coverage {
    double readings;
    double seen_s;    /* their windows */
    double spacing_s; /* the time that they stand for */
};

void coverage_add(struct coverage *coverage, const struct run *run,
                  const struct readings *readings);

/* Sets a tally's mean to NAN if the readings saw too little. It may hold only some of them. */
void coverage_check(const struct coverage *coverage, struct tally *tally);
