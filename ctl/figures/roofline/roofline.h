/* How near each range and kernel came to the GPU's peak compute and memory throughput. */
#pragma once

#include "ctl/figures/roofline/attribution.h"

#define BOUND_UNRESOLVED "unresolved"

/* A figure and its error; both are NAN if it is not known. */
struct estimate {
    double value, error;
};

static inline bool estimate_is_resolved(struct estimate estimate)
{
    return estimate.error < estimate.value / 2;
}

enum flops_caveat {
    FLOPS_MEASURED,
    FLOPS_IF_16_BITS, /* nothing tells the precision of its matrix products */
    FLOPS_AT_MOST,    /* other instructions count as multiply-adds, or it includes its error */
    FLOPS_AT_LEAST,   /* only the matrix units, or only the others, were counted */
};

/* A range or a kernel, as docs/roofline.md describes it. */
struct roofline_point {
    const char *name, *short_name;
    bool is_kernel;
    bool folded;             /* see frameworks.h */
    bool on_device;          /* measured while kernels ran, as opposed to over host time */
    bool by_repeats;         /* it fills too little of its samples, and a fit has placed it */
    bool has_few_samples;    /* too few for such a fit */
    bool compute_is_partial; /* its neighbours' matrix work hides the rest of `compute` */
    double time_s;
    struct estimate compute, memory; /* as shares of the GPU's peaks */
    struct estimate flops, bytes;    /* in a second */
    enum flops_caveat caveat;
    double own;        /* the share of its samples that it filled */
    const char *bound; /* the verdict; a literal */
};

/* One peak of one model of GPU. */
struct roof {
    const char *model;
    const char *name; /* a literal */
    bool of_memory;
    double peak; /* in B/s or FLOP/s */
};

/* A zeroed one is empty. */
struct roofline {
    ARRAY_OF(struct roofline_point) points; /* ranges and then kernels, each by falling time */
    ARRAY_OF(struct roof) roofs;
    struct usages kernels;
    struct usages ranges; /* by the kernels that each launched */
};

struct report;

/* Adds one run's counters to the report's `roofline`. `classes` is by the run's names. Gives 0 or a
 * negative errno. */
int roofline_measure(struct report *report, struct run *run, const struct kernel_class *classes);

/* Fills its `points`, once the report is otherwise finished. */
void roofline_place(struct report *report);
void roofline_deinit(struct roofline *roofline);
