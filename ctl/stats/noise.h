/* How far a sum may lie from that of a repeat of the run, by the method of batch means: a drift, or
 * numbers that resemble their neighbours, show as differences between batches. Noise is half the
 * width of a 95% confidence interval. A zeroed struct is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/base/array.h"

#define BATCHES_MAX 20

/* A series of numbers in batches of equal size. */
struct batches {
    ARRAY_OF(double) sums; /* of consecutive numbers; the last batch may be short */
    int bits;              /* a batch holds 2 to this power */
    int64_t count;
};

void batches_add(struct batches *batches, double number);
void batches_deinit(struct batches *batches);

/* The standard deviation of the whole sum; 0 for fewer than two numbers. */
double batches_deviation(const struct batches *batches);

/* The factor from that standard deviation to noise; NAN for fewer than two numbers. */
double batches_student(const struct batches *batches);

/* The same for any number of batches. */
double student_point(size_t count);

/* Batches of unequal weight, such as time or a number of values, and how far their sums stray from
 * one ratio to that weight. */
struct scatter {
    size_t count;
    double sum, weight;
    double pivot; /* the first ratio; strays are counted from it, so that no digits are lost */
    double stray, stray_squared, stray_by_weight, weight_squared;
};

/* A batch without weight is left out. */
void scatter_add(struct scatter *scatter, double sum, double weight);

/* The noise of `sum`; NAN for fewer than two batches. */
double scatter_noise(const struct scatter *scatter);

/* The noise of a figure over several runs. */
struct noise {
    struct scatter runs;
    double within; /* the sum of the runs' own */
};

/* `within` is the noise that the run shows by itself, or NAN. */
void noise_add_run(struct noise *noise, double sum, double weight, double within);

/* The noise of the sum of all runs, or NAN. Runs that are `in_step`, as the
 * hosts of a job are, are no independent trials: their own noises add up. */
double noise_of_sum(const struct noise *noise, bool in_step);
