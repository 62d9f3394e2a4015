/* Measures a power sensor's window, lag and smoothing from its readings under bursts of load whose
 * times are known. It needs no meter, and so cannot find an error of gain. */
#pragma once

#include "ctl/reel/stream.h"

struct sensor_reading {
    int64_t time; /* as it was stamped */
    double value; /* watts, or a counter's joules */
};

typedef ARRAY_OF(struct sensor_reading) sensor_reading_array;

struct calibration {
    struct sensor_profile profile; /* but for its `name` and `driver` */
    double step_watts;             /* what the load added */
    double explained; /* the share of the readings' changes that the profile explains */
};

/* `series` describes the readings, and no profile that it has plays any part. Gives NULL, or why
 * there is no profile, as a literal. */
const char *sensor_calibrate(struct calibration *calibration, const struct reel_series *series,
                             const sensor_reading_array *readings, const windows *bursts);
