/* How near each range and kernel came to the GPU's peak compute and memory throughput.
 *
 * Add each run that goes into a report. A zeroed roofline is empty. */
#pragma once

#include "ctl/figures/report.h"

enum resource {
    RESOURCE_COMPUTE,
    RESOURCE_MEMORY,
    RESOURCE_COUNT,
};

/* One counter over the time in which some kernels ran. */
struct usage {
    double seconds, integral;
    double own; /* the integral of the share of each sample that these kernels filled */
};

struct named_usage {
    struct usage of[RESOURCE_COUNT];
};

struct usages {
    struct texts names;
    ARRAY_OF(struct named_usage) all; /* by number in `names` */
};

struct roofline {
    struct usages kernels;
    struct usages ranges; /* by the kernels that each launched */
};

/* The place of the metric that measures a resource, or -ENOENT. */
int resource_metric(const struct texts *metrics, enum resource resource);

/* Gives 0 or a negative errno. */
int roofline_add(struct roofline *roofline, struct run *run);
void roofline_deinit(struct roofline *roofline);
