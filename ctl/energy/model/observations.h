/* Sets each reading of power beside the counters of the time that it measured. */
#pragma once

#include "ctl/energy/model/counter_rows.h"
#include "ctl/energy/segment.h"

/* The first term is the resting power, and its value is always 1. The others are the predictors. */
#define TERMS (1 + PREDICTORS)

/* Of one segment. It is zeroed if the counters do not cover its time. */
struct power_observation {
    double watts;
    double terms[TERMS];     /* as the sensor weighs the time */
    double own_terms[TERMS]; /* the plain mean over the segment */
    double window_s;         /* of the sensor */
};

static inline bool observation_is_known(const struct power_observation *observation)
{
    return observation->terms[0] > 0;
}

struct observer {
    const counter_rows *rows;
    bool counted[PREDICTORS]; /* most rows have it */
    int64_t window_ns;        /* of the sensor, or 0 if that is not known */

    /* The weight of a sharp segment's start against that of its end; 1 for a plain mean. */
    double decay;
};

/* `power` may be NULL. */
struct observer observer_make(const counter_rows *rows, const struct series_record *power);

/* How far the window of a sensor that favours its end lies before its sharp segment. */
int64_t observer_lead_ns(const struct observer *observer);

void observer_read_row(const struct observer *observer, const struct counter_row *row,
                       double terms[TERMS]);
struct power_observation observer_observe(const struct observer *observer,
                                          const struct segment *segment);
