/* Quantiles of any number of durations in bounded memory: exact for up to 65,536 of them, and
 * within 0.05% beyond. A zeroed one is empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ctl/stats/noise.h"

struct distribution {
    int64_t count, min, max;
    double sum;
    ARRAY_OF(int64_t) exact; /* until `buckets` takes over */
    uint64_t *buckets;
    bool sorted;

    double squares;             /* of the deviations from the mean */
    struct batches whole, part; /* of all durations, and of those since distribution_end_part */
    double parts_deviation;     /* summed over the parts that have ended */
};

/* `ns` is not negative. */
void distribution_add(struct distribution *distribution, int64_t ns);

/* Makes one duration of `ns` longer by `more`. */
void distribution_lengthen(struct distribution *distribution, int64_t ns, int64_t more);

/* The durations added since the last call may run in step with other such parts, as the hosts of a
 * job do. The parts' noises then add up, where those of independent ones would partly cancel. */
void distribution_end_part(struct distribution *distribution);

/* In nanoseconds, between the two nearest ranks; NAN if empty. */
double distribution_quantile(struct distribution *distribution, double share);

/* Half the width of a 95% confidence interval, in nanoseconds; NAN for fewer than two durations.
 * They allow for durations that resemble their neighbours in the order of adding. */
double distribution_mean_noise(const struct distribution *distribution);
double distribution_quantile_noise(struct distribution *distribution, double share);

void distribution_deinit(struct distribution *distribution);
