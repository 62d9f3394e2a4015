/* A GPU's power as its resting power plus a non-negative amount for each counter, fitted to the
 * sensor's readings of one block. */
#pragma once

#include "ctl/energy/model/observations.h"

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
