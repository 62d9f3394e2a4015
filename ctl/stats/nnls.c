#include "ctl/stats/nnls.h"

#include <math.h>

#include "ctl/stats/matrix.h"

/* Columns that are nearly alike converge slowly, but then hardly change the fit. */
#define SWEEPS_MAX 4000

/* The solution stands once a sweep lowers the squared error by this share of the first's gain. */
#define GAIN_SHARE_MIN 1e-14

/* Added to the diagonal, as a share of it, so that any matrix can be inverted. */
#define RIDGE 1e-10

/* Coordinate descent: each unknown in turn takes its best value, given the others. */
void nnls_solve(size_t count, const double *gram, const double *right, double *solution)
{
    for (size_t i = 0; i < count; i++)
        solution[i] = 0;

    double first_gain = 0;
    for (int sweep = 0; sweep < SWEEPS_MAX; sweep++) {
        double gain = 0;
        for (size_t i = 0; i < count; i++) {
            const double *row = gram + i * count;
            if (!(row[i] > 0))
                continue;
            double left = right[i];
            for (size_t j = 0; j < count; j++)
                left -= row[j] * solution[j];
            double step = fmax(left / row[i], -solution[i]);
            solution[i] += step;
            gain += step * step * row[i];
        }
        first_gain = sweep == 0 ? gain : first_gain;
        if (!(gain > GAIN_SHARE_MIN * first_gain))
            return;
    }
}

void least_squares_variances(size_t count, double *gram, double *variances)
{
    for (size_t i = 0; i < count; i++)
        gram[i * count + i] += RIDGE * (gram[i * count + i] + RIDGE);
    matrix_invert(gram, count, count);
    for (size_t i = 0; i < count; i++)
        variances[i] = gram[i * count + i];
}
