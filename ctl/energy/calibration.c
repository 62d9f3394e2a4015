#include "ctl/energy/calibration.h"

#include <math.h>

#include "ctl/energy/segment.h"
#include "proto/sensor_profiles.h"

#define SAMPLES_MIN 100
#define STEP_MIN_WATTS 5
#define EXPLAINED_MIN 0.8

/* The first search tries so many lags, and windows that grow by this factor. */
#define LAGS_TRIED 40
#define WINDOW_GROWTH 1.5

/* Profiles are given to this precision. */
#define GRAIN_NS (100 * NS_PER_US)

struct response {
    double middle_s; /* from the middle of the window to the stamp */
    double window_s, smoothing;
    double step_watts, explained;
};

struct response_fit {
    segment_array samples; /* each ends at its stamp */
    const windows *bursts;
    double period_s;
    bool smooths, has_window; /* what is still to be found */
};

/* Compares the change from each sample to the next with what such a sensor would show. Changes are
 * free of the drift that a warming chip adds. Keeps the response if it beats `best`. */
static bool fit_try(const struct response_fit *fit, struct response tried, struct response *best)
{
    int64_t window = llround(tried.window_s * 1e9);
    int64_t lag = llround(tried.middle_s * 1e9) - window / 2;
    if (window < NS_PER_MS || window > PROFILE_SPAN_MAX_NS || lag < -1 ||
        lag > PROFILE_SPAN_MAX_NS || tried.smoothing < 0 || tried.smoothing > PROFILE_SMOOTHING_MAX)
        return false;

    double shown = 0, xx = 0, xy = 0, yy = 0;
    ARRAY_FOREACH(sample, &fit->samples) {
        int64_t busy = windows_overlap(fit->bursts, sample->end - lag - window, sample->end - lag);
        double x = (1 - tried.smoothing) * ((double)busy / (double)window - shown);
        double y = sample > fit->samples.items ? sample->watts - sample[-1].watts : 0;
        shown += x;
        if (sample > fit->samples.items && sample->kind == SEGMENT_SHARP) {
            xx += x * x;
            xy += x * y;
            yy += y * y;
        }
    }
    if (xy <= 0 || xy * xy / (xx * yy) <= best->explained)
        return false;
    *best = tried;
    best->step_watts = xy / xx;
    best->explained = xy * xy / (xx * yy);
    return true;
}

static struct response fit_search(const struct response_fit *fit)
{
    struct response best = {0};
    double lag_step_s = MAX(fit->period_s / 4, 0.005);
    for (int64_t window = 2 * NS_PER_MS; window <= PROFILE_SPAN_MAX_NS;
         window = llround((double)window * WINDOW_GROWTH))
        for (int lag = 0; lag < LAGS_TRIED; lag++)
            for (int thirds = 0; thirds < (fit->smooths ? 3 : 1); thirds++)
                fit_try(fit,
                        (struct response){lag * lag_step_s + seconds(window) / 2, seconds(window),
                                          .smoothing = thirds / 3.0},
                        &best);
    return best;
}

/* Tries the neighbours of the best response, at ever shorter distances. */
static void fit_refine(const struct response_fit *fit, struct response *best)
{
    for (int parts = 4; parts <= 1024; parts *= 2) {
        double step_s = MAX(best->window_s, fit->period_s) / parts;
        for (bool moved = true; moved;) {
            struct response from = *best;
            moved = false;
            for (int i = 0; i < 27; i++) {
                int middle = i % 3 - 1, window = i / 3 % 3 - 1, smoothing = i / 9 - 1;
                struct response near = from;
                near.middle_s += middle * step_s / 2;
                near.window_s += fit->has_window ? window * step_s : 0;
                near.smoothing += fit->smooths ? smoothing / 2.0 / parts : 0;
                moved |= fit_try(fit, near, best);
            }
        }
    }
}

/* A source that is polled gives the same value until the hardware renews it. */
static void fit_take_samples(struct response_fit *fit, const struct reel_series *series,
                             const sensor_reading_array *readings)
{
    const struct sensor_reading *last = readings->items;
    ARRAY_FOREACH(reading, readings) {
        if (reading == last || (reading->value == last->value && !series->record.buffered))
            continue;
        double watts = series->accumulates
                           ? (reading->value - last->value) / seconds(reading->time - last->time)
                           : reading->value;
        ARRAY_PUSH(&fit->samples,
                   (struct segment){last->time, reading->time, watts, .kind = SEGMENT_SHARP});
        last = reading;
    }
    if (series->record.buffered)
        segments_align(&fit->samples, fit->samples.count, series->record.period_ns, 0);
}

/* A value may be renewed without changing, so the shorter steps tell the period. */
static int64_t samples_period(const segment_array *samples)
{
    CLEANUP(array_cleanup) ARRAY_OF(int64_t) lengths = {0};
    ARRAY_FOREACH(sample, samples)
        ARRAY_PUSH(&lengths, sample->end - sample->start);
    ARRAY_SORT(&lengths, int64_compare);
    return lengths.count > 0 ? lengths.items[lengths.count / 3] : 0;
}

static int64_t grains(double time_s)
{
    return llround(MAX(time_s, 0) / seconds(GRAIN_NS)) * GRAIN_NS;
}

static struct sensor_profile fit_profile(const struct response_fit *fit,
                                         const struct reel_series *series,
                                         const struct response *response)
{
    /* Recordings poll less often than this one did, and then a value has waited half a period. */
    double waited_s =
        series->record.buffered ? 0 : MAX(fit->period_s - seconds(series->spacing), 0) / 2;
    struct sensor_profile profile = {.metric = series->record.metric,
                                     .source = series->record.source,
                                     .period_ns = grains(fit->period_s),
                                     .smoothing = round(response->smoothing * 100) / 100};
    if (series->accumulates) {
        /* A counter has no window. One that blurs the load is as good as one renewed that seldom.
         */
        profile.period_ns = grains(MAX(fit->period_s, response->window_s));
        profile.lag_ns = grains(response->middle_s - fit->period_s / 2 + waited_s);
    } else {
        profile.window_ns = grains(response->window_s);
        profile.lag_ns = grains(response->middle_s - response->window_s / 2 + waited_s);
    }
    return profile;
}

const char *sensor_calibrate(struct calibration *calibration, const struct reel_series *series,
                             const sensor_reading_array *readings, const windows *bursts)
{
    /* Smoothing is from one sample to the next, so a polled sensor's goes into its window. */
    struct response_fit fit = {
        .bursts = bursts, .smooths = series->record.buffered, .has_window = true};
    fit_take_samples(&fit, series, readings);
    CLEANUP(array_cleanup) segment_array samples = fit.samples;
    if (samples.count < SAMPLES_MIN)
        return "its sensor gave too few distinct readings";

    bool paced = series->record.buffered || series->spacing == series->record.period_ns;
    fit.period_s = seconds(paced ? series->spacing : samples_period(&samples));
    struct response best = fit_search(&fit);
    fit_refine(&fit, &best);

    /* Reports take such a window to be the time between two samples. */
    if (best.explained > 0 && window_fills_period(grains(best.window_s), grains(fit.period_s))) {
        struct response whole = {MAX(best.middle_s, fit.period_s / 2), fit.period_s,
                                 .smoothing = best.smoothing};
        best = whole;
        fit.has_window = false;
        fit_try(&fit, whole, &best);
        fit_refine(&fit, &best);
    }
    *calibration =
        (struct calibration){fit_profile(&fit, series, &best), best.step_watts, best.explained};
    if (best.step_watts < STEP_MIN_WATTS || best.explained < EXPLAINED_MIN)
        return "its power did not follow the load";
    return NULL;
}
