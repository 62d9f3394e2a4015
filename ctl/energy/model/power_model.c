#include "ctl/energy/model/power_model.h"

#include <math.h>

#include "ctl/stats/matrix.h"
#include "ctl/stats/nnls.h"

/* A GPU that rests for long lowers its clocks. So rest counts only this near to work. */
#define NEAR_OBSERVATIONS 3
#define WORKING_ACTIVE 0.01

/* Work is taken to be of one kind for about so long, so a longer window averages misfits out. */
#define KIND_S 0.01

/* Until readings say otherwise, the misfit is this, with the weight of one reading at so much
 * above rest. */
#define MISFIT_PRIOR 0.2
#define PRIOR_SHARE 0.5

/* A worse fit is of no use. */
#define MISFIT_MAX 0.5

/* The least noise to assume, as a share of the peak. */
#define NOISE_SHARE_MIN 0.01

/* Misfits are of kinds of work, which repeat. So more readings than this tell no more. */
#define INDEPENDENT_MAX 200

double power_model_watts(const struct power_model *model, const double terms[TERMS])
{
    double watts = 0;
    for (size_t i = 0; i < TERMS; i++)
        watts += model->watts[i] * terms[i];
    return watts;
}

double power_model_variance(const struct power_model *model, const double terms[TERMS])
{
    double variance = 0;
    for (size_t i = 0; i < TERMS; i++)
        for (size_t j = 0; terms[i] != 0 && j < TERMS; j++)
            variance += terms[i] * model->covariance[i][j] * terms[j];
    return fmax(variance, 0);
}

static bool observation_is_fitted(const struct power_observation *observations, size_t count,
                                  size_t index)
{
    bool near_work = false;
    for (size_t i = index - MIN(index, NEAR_OBSERVATIONS);
         i < MIN(index + NEAR_OBSERVATIONS + 1, count); i++)
        near_work |= observations[i].terms[1] > WORKING_ACTIVE;
    return near_work && observation_is_known(&observations[index]);
}

struct squares {
    double missed, above_rest;
};

static struct squares model_squares(const struct power_model *model,
                                    const struct power_observation *observations, size_t count)
{
    struct squares sums = {0};
    for (const struct power_observation *seen = observations; seen < observations + count; seen++) {
        if (seen->terms[1] <= WORKING_ACTIVE)
            continue;
        double watts = power_model_watts(model, seen->terms);
        sums.missed += pow(seen->watts - watts, 2) * fmax(seen->window_s / KIND_S, 1);
        sums.above_rest += pow(watts - model->watts[0], 2);
    }
    return sums;
}

double power_model_misfit(const struct power_model *model,
                          const struct power_observation *observations, size_t count)
{
    struct squares sums = model_squares(model, observations, count);
    return sums.above_rest > 0 ? sqrt(sums.missed / sums.above_rest) : 0;
}

/* The prior of each term's watts has the peak as its standard deviation. */
bool power_model_fit(struct power_model *model, const struct power_observation *observations,
                     size_t count, double peak_watts)
{
    double gram[TERMS][TERMS] = {0}, right[TERMS] = {0}, squares = 0, fitted = 0;
    for (size_t index = 0; index < count; index++) {
        const struct power_observation *seen = &observations[index];
        if (!observation_is_fitted(observations, count, index))
            continue;
        for (size_t i = 0; i < TERMS; i++) {
            for (size_t j = 0; j < TERMS; j++)
                gram[i][j] += seen->terms[i] * seen->terms[j];
            right[i] += seen->terms[i] * seen->watts;
        }
        fitted++;
    }
    if (fitted == 0 || !(peak_watts > 0))
        return false;
    for (size_t i = 1; i < TERMS; i++)
        gram[i][i] += NOISE_SHARE_MIN * NOISE_SHARE_MIN;
    nnls_solve(TERMS, *gram, right, model->watts);

    for (size_t index = 0; index < count; index++)
        if (observation_is_fitted(observations, count, index))
            squares += pow(
                observations[index].watts - power_model_watts(model, observations[index].terms), 2);
    double variance =
        fmax(squares / fmin(fitted, INDEPENDENT_MAX), pow(NOISE_SHARE_MIN * peak_watts, 2));
    for (size_t i = 0; i < TERMS; i++) {
        for (size_t j = 0; j < TERMS; j++)
            model->covariance[i][j] = gram[i][j] / variance;
        model->covariance[i][i] += 1 / (peak_watts * peak_watts);
    }
    matrix_invert(*model->covariance, TERMS, TERMS);

    struct squares sums = model_squares(model, observations, count);
    double prior = pow(PRIOR_SHARE * (peak_watts - model->watts[0]), 2);
    model->misfit =
        sqrt((sums.missed + prior * MISFIT_PRIOR * MISFIT_PRIOR) / (sums.above_rest + prior));
    return sums.above_rest > 0 && model->misfit < MISFIT_MAX;
}
