#include "ctl/stats/noise.h"

#include <math.h>

#include "ctl/stats/batches.h"

void scatter_add(struct scatter *scatter, double sum, double weight)
{
    if (weight <= 0)
        return;
    if (scatter->count++ == 0)
        scatter->pivot = sum / weight;
    double stray = sum - scatter->pivot * weight;
    scatter->sum += sum;
    scatter->weight += weight;
    scatter->stray += stray;
    scatter->stray_squared += stray * stray;
    scatter->stray_by_weight += stray * weight;
    scatter->weight_squared += weight * weight;
}

double scatter_noise(const struct scatter *scatter)
{
    if (scatter->count < 2)
        return NAN;
    double count = (double)scatter->count, shift = scatter->stray / scatter->weight;
    double squares = scatter->stray_squared - 2 * shift * scatter->stray_by_weight +
                     shift * shift * scatter->weight_squared;
    return student_point(scatter->count) * sqrt(fmax(squares, 0) * count / (count - 1));
}

void noise_add_run(struct noise *noise, double sum, double weight, double within)
{
    scatter_add(&noise->runs, sum, weight);
    noise->within += weight > 0 ? within : 0;
}

double noise_of_sum(const struct noise *noise, bool in_step)
{
    if (noise->runs.count == 0)
        return NAN;
    return in_step || noise->runs.count == 1 ? noise->within : scatter_noise(&noise->runs);
}
