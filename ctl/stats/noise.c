#include "ctl/stats/noise.h"

#include <math.h>

void batches_add(struct batches *batches, double number)
{
    double *sums = batches->sums.items;
    if (batches->count >> batches->bits == BATCHES_MAX) {
        for (size_t i = 0; i < BATCHES_MAX / 2; i++)
            sums[i] = sums[2 * i] + sums[2 * i + 1];
        batches->sums.count = BATCHES_MAX / 2;
        batches->bits++;
    }

    size_t batch = (size_t)(batches->count++ >> batches->bits);
    if (batch == batches->sums.count)
        ARRAY_PUSH(&batches->sums, number);
    else
        sums[batch] += number;
}

double batches_deviation(const struct batches *batches)
{
    double total = 0, squares = 0, count = (double)batches->sums.count;
    if (count < 2)
        return 0;
    ARRAY_FOREACH(sum, &batches->sums)
        total += *sum;

    int64_t left = batches->count;
    ARRAY_FOREACH(sum, &batches->sums) {
        int64_t size = MIN(left, INT64_C(1) << batches->bits);
        squares += pow(*sum - total * (double)size / (double)batches->count, 2);
        left -= size;
    }
    return sqrt(squares * count / (count - 1));
}

double student_point(size_t count)
{
    /* The 97.5% points of Student's t, by the number of batches. */
    static const double points[BATCHES_MAX + 1] = {
        NAN,   NAN,   12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262,
        2.228, 2.201, 2.179,  2.160, 2.145, 2.131, 2.120, 2.110, 2.101, 2.093,
    };
    return points[count < BATCHES_MAX ? count : BATCHES_MAX];
}

double batches_student(const struct batches *batches)
{
    return student_point(batches->sums.count);
}

void batches_deinit(struct batches *batches)
{
    ARRAY_FREE(&batches->sums);
    *batches = (struct batches){0};
}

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
