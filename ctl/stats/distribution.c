#include "ctl/stats/distribution.h"

#include <math.h>

#include "ctl/stats/search.h"
#include "proto/base/cleanup.h"

#define EXACT_MAX 65536

/* Each doubling of a duration is split into this many buckets. */
#define SPLIT_BITS 10
#define SPLIT (1 << SPLIT_BITS)
#define BUCKETS ((64 - SPLIT_BITS) * SPLIT)

/* The 97.5% point of the normal distribution. */
#define NORMAL 1.960

static size_t bucket_of(int64_t ns)
{
    int shift = ns < SPLIT ? 0 : 63 - __builtin_clzll((uint64_t)ns) - SPLIT_BITS;
    return (size_t)shift * SPLIT + (size_t)(ns >> shift);
}

static double bucket_middle(size_t bucket)
{
    int shift = MAX((int)(bucket / SPLIT) - 1, 0);
    return ldexp((double)(bucket - (size_t)shift * SPLIT) + 0.5, shift) - 0.5;
}

void distribution_add(struct distribution *distribution, int64_t ns)
{
    double count = (double)distribution->count, scaled = (double)ns * count - distribution->sum;
    if (count > 0)
        distribution->squares += scaled * scaled / (count * (count + 1));
    batches_add(&distribution->whole, (double)ns);
    batches_add(&distribution->part, (double)ns);

    if (distribution->exact.count == EXACT_MAX) {
        distribution->buckets = calloc(BUCKETS, sizeof(*distribution->buckets));
        ARRAY_FOREACH(earlier, &distribution->exact)
            distribution->buckets[bucket_of(*earlier)]++;
        ARRAY_FREE(&distribution->exact);
    }
    if (distribution->buckets)
        distribution->buckets[bucket_of(ns)]++;
    else
        ARRAY_PUSH(&distribution->exact, ns);

    distribution->min = distribution->count++ > 0 ? MIN(distribution->min, ns) : ns;
    distribution->max = MAX(distribution->max, ns);
    distribution->sum += (double)ns;
    distribution->sorted = false;
}

static double distribution_at(const struct distribution *distribution, size_t rank)
{
    if (!distribution->buckets)
        return (double)distribution->exact.items[rank];

    size_t bucket = 0;
    for (uint64_t seen = distribution->buckets[0]; seen <= rank;)
        seen += distribution->buckets[++bucket];
    return fmin(fmax(bucket_middle(bucket), (double)distribution->min), (double)distribution->max);
}

double distribution_quantile(struct distribution *distribution, double share)
{
    if (distribution->count == 0)
        return NAN;
    if (!distribution->sorted)
        ARRAY_SORT(&distribution->exact, int64_compare);
    distribution->sorted = true;

    double rank = share * (double)(distribution->count - 1);
    double below = distribution_at(distribution, (size_t)floor(rank));
    double above = distribution_at(distribution, (size_t)ceil(rank));
    return below + (above - below) * (rank - floor(rank));
}

void distribution_end_part(struct distribution *distribution)
{
    distribution->parts_deviation += batches_deviation(&distribution->part);
    batches_deinit(&distribution->part);
}

/* The standard deviation of the sum of all durations. */
static double distribution_deviation(const struct distribution *distribution)
{
    return fmax(batches_deviation(&distribution->whole), distribution->parts_deviation);
}

double distribution_mean_noise(const struct distribution *distribution)
{
    return batches_student(&distribution->whole) * distribution_deviation(distribution) /
           (double)distribution->count;
}

/* The number of durations below a quantile is binomial, whatever their distribution. */
double distribution_quantile_noise(struct distribution *distribution, double share)
{
    if (distribution->count < 2)
        return NAN;
    double correlation_factor =
        fmax(pow(distribution_deviation(distribution), 2) / distribution->squares, 1);
    double reach =
        NORMAL * sqrt(share * (1 - share) * correlation_factor / (double)distribution->count);
    double middle = distribution_quantile(distribution, share);
    double noise = fmax(middle - distribution_quantile(distribution, fmax(share - reach, 0)),
                        distribution_quantile(distribution, fmin(share + reach, 1)) - middle);

    /* With few durations the interval reaches past the extremes, so the mean's noise is a floor. */
    bool few = share - reach < 0 || share + reach > 1;
    return few ? fmax(noise, distribution_mean_noise(distribution)) : noise;
}

void distribution_deinit(struct distribution *distribution)
{
    batches_deinit(&distribution->whole);
    batches_deinit(&distribution->part);
    ARRAY_FREE(&distribution->exact);
    free(TAKE(distribution->buckets));
}

void distribution_lengthen(struct distribution *distribution, int64_t ns, int64_t more)
{
    distribution->sum += (double)more;
    distribution->max = MAX(distribution->max, ns + more);
    distribution->sorted = false;
    ARRAY_FOREACH(duration, &distribution->exact)
        if (*duration == ns) {
            *duration += more;
            return;
        }
}
