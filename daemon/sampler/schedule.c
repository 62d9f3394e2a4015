#include "daemon/sampler/schedule.h"

#include "proto/sampling.h"

/* A cheap source is read as often as asked; a costly one gets this share of a core. */
#define CHEAP_NS (50 * NS_PER_US)
#define COSTLY_SHARE_INVERSE 2500

/* A buffer is read at least for every second batch, so that a crash loses at most that second. */
#define BUFFER_INTERVAL_MAX_NS (2 * SAMPLING_BATCH_NS)

#define SETTLING_MAX_NS (500 * NS_PER_MS)

static int64_t affordable_interval(const struct source *source)
{
    if (source->cost_ns <= CHEAP_NS)
        return source->rest_ns;
    int64_t interval = roundup(source->cost_ns * COSTLY_SHARE_INVERSE, INTERVAL_DEFAULT_NS);
    return MAX(interval, source->rest_ns);
}

int64_t schedule_shortest(const struct source *source, int64_t wanted_ns)
{
    if (source->hurried_ns && wanted_ns > 0 && wanted_ns < INTERVAL_DEFAULT_NS)
        return source->hurried_ns;
    int64_t updates = MAX(source->period_ns / (source->unsteady ? 2 : 1), INTERVAL_MIN_NS);
    return source->buffer_ns ? updates : MAX(updates, affordable_interval(source));
}

int64_t schedule_interval(const struct source *source, int64_t wanted_ns)
{
    if (!source->buffer_ns)
        return MAX(MIN(wanted_ns, source->longest_ns ?: TIME_NEVER),
                   schedule_shortest(source, wanted_ns));

    /* Reading more often than the batches go gains nothing, and an overrun loses samples. */
    int64_t interval = affordable_interval(source) > SAMPLING_BATCH_NS ? BUFFER_INTERVAL_MAX_NS
                                                                       : SAMPLING_BATCH_NS;
    return MAX(MIN(interval, source->buffer_ns / 2), INTERVAL_MIN_NS);
}

int64_t schedule_next(int64_t interval_ns, int64_t now)
{
    return (now / interval_ns + 1) * interval_ns;
}

int64_t schedule_settling(const struct source *source, const struct sensor *sensor)
{
    if (!source->buffer_ns && !sensor->lag_ns && !sensor->window_ns)
        return 0;

    /* A driver's updates come late by up to half their period. */
    return MIN(sensor->lag_ns + source->period_ns * 3 / 2, SETTLING_MAX_NS);
}
