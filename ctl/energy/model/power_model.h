/* A GPU's power as its resting power plus a non-negative amount for each counter, fitted to the
 * sensor's readings of one block. */
#pragma once

#include "ctl/energy/model/counter_rows.h"

/* The first term is the resting power, and its value is always 1. */
#define TERMS (1 + PREDICTORS)

/* What the power sensor gave for one segment, and the counters over the time that it measured. */
struct power_observation {
    double watts;
    double terms[TERMS]; /* all 0 if the counters do not cover that time */
    double length_s;     /* of that time */
};

static inline bool observation_is_known(const struct power_observation *observation)
{
    return observation->terms[0] > 0;
}

struct power_model {
    double watts[TERMS];
    double covariance[TERMS][TERMS]; /* of `watts` */
    double misfit; /* the standard deviation of a kind of work's power above rest, as a share */
};

/* The observations come by time. False if the counters explain too little of them. */
bool power_model_fit(struct power_model *model, const struct power_observation *observations,
                     size_t count, double peak_watts);

double power_model_watts(const struct power_model *model, const double terms[TERMS]);

/* Of that power, from the uncertainty of the fit alone. It is large for a mix of counters that the
 * sensor never saw apart. */
double power_model_variance(const struct power_model *model, const double terms[TERMS]);

/* As the model's `misfit`, but of these observations. */
double power_model_misfit(const struct power_model *model,
                          const struct power_observation *observations, size_t count);
