/* The power sensors that have been measured, and how a profile applies to a series. */
#pragma once

#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/records.h"

#define PROFILE_SPAN_MAX_NS (2 * NS_PER_S)
#define PROFILE_SMOOTHING_MAX 0.95

/* Readers use at most this many of the profiles in a reel's header. */
#define HEADER_PROFILES_MAX 64

/* `gpureel calibrate` prints rows for this table. A row without a driver holds for every driver,
 * and for every model whose name begins with the row's. */
static const struct sensor_profile known_profiles[] = {
    /* name, driver, metric, source, period_ns, window_ns, lag_ns, smoothing */
    {"NVIDIA H100 80GB HBM3", NULL, "power", "nvmlDeviceGetSamples", 20000000, 20000000, 800000,
     0.21},
    {"NVIDIA H200", NULL, "power", "nvmlDeviceGetSamples", 20000000, 20000000, 1000000, 0.20},
};

#define KNOWN_PROFILES ((sensor_profile_list){known_profiles, COUNT_OF(known_profiles)})

static inline bool profile_is_sane(const struct sensor_profile *profile)
{
    return profile->name && profile->metric && profile->source && profile->period_ns > 0 &&
           profile->period_ns <= PROFILE_SPAN_MAX_NS && profile->window_ns >= 0 &&
           profile->window_ns <= PROFILE_SPAN_MAX_NS && profile->lag_ns >= 0 &&
           profile->lag_ns <= PROFILE_SPAN_MAX_NS && profile->smoothing >= 0 &&
           profile->smoothing <= PROFILE_SMOOTHING_MAX;
}

/* The first profile for that series of a GPU with that name and driver, or NULL. A buffered series
 * matches only a profile that has the same period. */
static inline const struct sensor_profile *profiles_find(sensor_profile_list profiles,
                                                         const char *name, const char *driver,
                                                         const struct series_record *series)
{
    ARRAY_FOREACH(profile, &profiles)
        if (name && profile_is_sane(profile) && text_equal(profile->metric, series->metric) &&
            text_equal(profile->source, series->source) &&
            (!series->buffered || profile->period_ns == series->period_ns) &&
            (profile->driver
                 ? text_equal(profile->name, name) && text_equal(profile->driver, driver ?: "")
                 : text_after(name, profile->name) != NULL))
            return profile;
    return NULL;
}
