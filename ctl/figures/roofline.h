/* How near each range and kernel came to the GPU's peak compute and memory throughput. */
#pragma once

#include "ctl/reel/run.h"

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

/* A zeroed one is empty. */
struct roofline_usages {
    struct usages kernels;
    struct usages ranges; /* by the kernels that each launched */
};

/* A range or a kernel, as docs/exports.md describes it. */
struct roofline_point {
    const char *name;
    bool is_kernel;
    bool on_device; /* measured while kernels ran, as opposed to over host time */
    double time_s;
    double shares[RESOURCE_COUNT]; /* of the GPU's peaks */
    double own;                    /* the share of its samples that it filled */
    const char *bound;             /* the verdict; a literal */
};

typedef ARRAY_OF(struct roofline_point) roofline_points;

struct report;

/* Adds one run's counters. Gives 0 or a negative errno. */
int roofline_measure(struct roofline_usages *usages, struct run *run);

/* Fills the `roofline` of a report that is otherwise finished. */
void roofline_place(struct report *report, const struct roofline_usages *usages);
void roofline_usages_deinit(struct roofline_usages *usages);
