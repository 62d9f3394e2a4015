/* Expressions over AMD's counters, in the language in which rocprofiler-sdk defines its derived
 * ones. The SDK would work them out from the totals since the start, so that a ratio would be the
 * mean of the whole run. Here they are worked out from each window's increases. */
#pragma once

#include "daemon/sampler/amd/counters/rocprofiler.h"

/* How much the instances of one hardware counter rose in a window. */
struct increase {
    double sum, least, most;
    size_t instances;
};

struct formula_node {
    int operation;
    int left, right; /* places in `nodes`; for a hardware counter, `left` is in `hardware` */
    double number;
    int degree;  /* 1 for an amount, which grows with the window, and 0 for a ratio or a number */
    bool counts; /* it depends on a hardware counter */
};

/* Formulas for one GPU. To take the latest ones back, restore both arrays' counts. */
struct formulas {
    const struct rp_device *agent;
    rp_counter_array known;

    ARRAY_OF(struct formula_node) nodes;
    ARRAY_OF(uint64_t) hardware; /* the ids of the counters that they need, each once */
};

/* Gives the place of the formula's root in `nodes`. Or it gives -ENOENT for a name that the GPU
 * lacks, -EOPNOTSUPP for what cannot be worked out for a window, or -ENOMEM. */
int formulas_add(struct formulas *formulas, const char *text);

/* NULL if the GPU has no counter of this name. */
const struct rp_counter *formulas_find(const struct formulas *formulas, const char *name);

/* `increases` has an entry for each of `hardware`. */
double formulas_evaluate(const struct formulas *formulas, int node,
                         const struct increase *increases);

void formulas_deinit(struct formulas *formulas);
