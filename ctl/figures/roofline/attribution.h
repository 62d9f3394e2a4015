/* Divides each counter sample among the kernels that ran in it.
 *
 * Most kernels are shorter than a sample, but the samples' edges cut their repeats at ever other
 * places. So a fit over all samples gives each name a rate, and each sample is divided in
 * proportion to those rates. */
#pragma once

#include "ctl/figures/kernels/kernel_names.h"
#include "ctl/figures/roofline/samples.h"

/* Fewer samples say too little of their own scatter for a fit. */
#define FIT_SAMPLES_MIN 10

/* One counter over the time in which some kernels ran. All but the first two are integrals over it.
 */
struct usage {
    double seconds;
    int64_t samples;
    double value, error; /* of what falls to these kernels */
    double blended;      /* the whole samples' value */
    double own;          /* the share of each sample that these kernels filled */
    double inexact;      /* of FLOP/s: the part of `value` that rests on an assumption */
    double shared;       /* 1 while others used the GPU too */
};

struct named_usage {
    struct usage of[SERIES_COUNT];
};

struct usages {
    struct texts names;
    ARRAY_OF(struct named_usage) all; /* by number in `names` */
};

/* Adds one run's counters to the usages of its kernels' names, and of the ranges that launched
 * them. Gives 0, or -EFBIG if the reel expands past its budget. */
int usages_add_run(struct usages *kernels, struct usages *ranges, const struct run *run,
                   const struct kernel_class *classes, const run_counters *counters);
void usages_deinit(struct usages *usages);
