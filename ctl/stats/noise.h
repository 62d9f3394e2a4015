/* The noise of figures that are no durations: within a run, and from run to run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Batches of unequal weight, such as time or a number of values, and how far their sums stray from
 * one ratio to that weight. A zeroed one is empty. */
struct scatter {
    size_t count;
    double sum, weight;
    double pivot; /* the first ratio; the rest is about it, so that no digits are lost */
    double stray, stray_squared, stray_by_weight, weight_squared;
};

/* A batch without weight is left out. */
void scatter_add(struct scatter *scatter, double sum, double weight);

/* Half a 95% confidence interval for `sum`; NAN for fewer than two batches. */
double scatter_noise(const struct scatter *scatter);

struct noise {
    struct scatter runs;
    double within; /* the sum of the runs' own */
};

/* `within` is the noise that the run shows by itself, or NAN. */
void noise_add_run(struct noise *noise, double sum, double weight, double within);

/* Half a 95% confidence interval for the sum of all runs, or NAN. Runs that are `in_step`, as the
 * hosts of a job are, are no independent trials: their own noises add up. */
double noise_of_sum(const struct noise *noise, bool in_step);
