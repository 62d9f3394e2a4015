/* The highest value of any recent stretch of time. Asking changes nothing, so any number of
 * scrapers can ask, each for its own interval. */
#pragma once

#include "proto/base/array.h"
#include "proto/base/clock.h"

#define PEAKS_INTERVAL_MAX_NS (3600 * NS_PER_S)

struct peak {
    int64_t arrived;
    double value;
};

/* Each is lower and later than the one before. A zeroed one is empty. */
typedef ARRAY_OF(struct peak) peak_array;

/* Values count from when they arrived, not from when they were sampled, so that one that comes late
 * is still seen for a whole interval. Gives 0 or -ENOMEM. */
int peaks_add(peak_array *peaks, int64_t now, double value);

/* Over the last `interval_ns` and a second more, for a scrape that is late. NAN if none came. */
double peaks_highest(const peak_array *peaks, int64_t now, int64_t interval_ns);
