/* A running sum with twice the digits of a double. It keeps small terms beside huge ones, and the
 * difference between two of its states is as precise as a double. A zeroed one is 0. */
#pragma once

struct wide_sum {
    double high;
    double low; /* what rounding took from `high` */
};

static inline void wide_sum_add(struct wide_sum *sum, double term)
{
    double high = sum->high + term, taken = high - sum->high;
    double low = sum->low + ((sum->high - (high - taken)) + (term - taken));
    sum->high = high + low;
    sum->low = low - (sum->high - high);
}

/* What has been added to `sum` since it was `earlier`. */
static inline double wide_sum_since(struct wide_sum sum, struct wide_sum earlier)
{
    return (sum.high - earlier.high) + (sum.low - earlier.low);
}
