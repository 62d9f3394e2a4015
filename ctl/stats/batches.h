/* How far a sum of numbers may lie from another like it, by the method of batch means: a drift, or
 * numbers that resemble their neighbours, show as a difference between batches. A zeroed one is
 * empty. */
#pragma once

#include <stdint.h>

#include "proto/base/array.h"

#define BATCHES_MAX 20

struct batches {
    ARRAY_OF(double) sums; /* of consecutive numbers; the last may be short */
    int bits;              /* a batch holds 2 to this power */
    int64_t count;
};

/* Gives 0 or -ENOMEM. */
int batches_add(struct batches *batches, double number);

/* The standard deviation of the whole sum; 0 for fewer than two numbers. */
double batches_deviation(const struct batches *batches);

/* How many of those make half a 95% confidence interval; NAN for fewer than two numbers. */
double batches_student(const struct batches *batches);

/* The same for any number of batches. */
double student_point(size_t count);

void batches_deinit(struct batches *batches);
