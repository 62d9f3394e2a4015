#include "ctl/commands/client/gauges.h"

#include <math.h>

#include "ctl/reel/series.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/catalogue.h"

/* A reading waits for the sampler's batch, then for the daemon's reply, then for the next reply. */
#define DELIVERY_NS (2 * NS_PER_S)

static bool gauge_is(const struct gauge *gauge, const char *gpu, const char *metric, int64_t pid)
{
    return gauge->series->pid == pid && text_equal(gauge->series->metric, metric) &&
           text_equal(gauge->series->gpu, gpu);
}

/* Finds the gauge of a `series`, or if that is NULL the listed one with that `id`. Replies keep
 * their order, so the search begins at `cursor`, after the gauge that was found last. */
static struct gauge *gauges_next(struct gauges *gauges, const struct series_record *series,
                                 int64_t id, size_t *cursor)
{
    for (size_t left = gauges->all.count; left > 0; left--) {
        struct gauge *gauge = &gauges->all.items[(*cursor)++ % gauges->all.count];
        if (series ? gauge_is(gauge, series->gpu, series->metric, series->pid)
                   : gauge->listed && gauge->series->id == id)
            return gauge;
    }
    return NULL;
}

static void gauges_describe(struct gauges *gauges, const struct series_record *series,
                            size_t *cursor)
{
    struct gauge *gauge = gauges_next(gauges, series, 0, cursor);
    if (!gauge) {
        ARRAY_PUSH(&gauges->all, (struct gauge){0});
        gauge = &gauges->all.items[gauges->all.count - 1];
    } else if (!text_equal(gauge->series->source, series->source) ||
               !text_equal(gauge->series->kind, series->kind)) {
        gauge->raw.time = 0;
    }
    codec_free(gauge->series);
    gauge->series = codec_clone(&series_schema, series);
    gauge->listed = true;
}

/* Takes an accumulator's reading. Gives NAN if a rate needs the next reading too. */
static double gauge_accumulate(struct gauge *gauge, struct gauge_reading raw)
{
    const struct series_record *series = gauge->series;
    struct gauge_reading before = gauge->raw;
    double elapsed_s = (double)(raw.time - before.time) / NS_PER_S, increase = NAN;
    bool hole = raw.time - before.time > series_timeout(series);
    gauge->raw = raw;
    if (before.time > 0)
        increase = accumulator_increase(series, before.value, raw.value, elapsed_s, hole);
    if (catalogue_is_total(series->metric))
        return gauge->latest.value + (isnan(increase) ? 0 : increase);
    return hole ? NAN : increase / elapsed_s;
}

static void gauge_take(struct gauge *gauge, const sample_array *samples)
{
    double scale = samples_scale(gauge->series->decimals);
    bool accumulates = text_equal(gauge->series->kind, SERIES_ACCUMULATOR);
    ARRAY_FOREACH(sample, samples) {
        /* A new connection is given the last few seconds again. */
        if (sample->time <= MAX(gauge->latest.time, gauge->raw.time))
            continue;
        struct gauge_reading reading = {sample->time, (double)sample->value / scale};
        if (!accumulates || !isnan(reading.value = gauge_accumulate(gauge, reading)))
            ARRAY_PUSH(&gauge->fresh, gauge->latest = reading);
        if (gauge->first.time == 0)
            gauge->first = gauge->latest;
    }
}

static void gauge_deinit(struct gauge *gauge)
{
    codec_free(gauge->series);
    ARRAY_FREE(&gauge->fresh);
}

static void gauges_drop_ended_processes(struct gauges *gauges)
{
    size_t kept = 0;
    ARRAY_FOREACH(gauge, &gauges->all) {
        if (gauge->listed || gauge->series->pid == 0)
            gauges->all.items[kept++] = *gauge;
        else
            gauge_deinit(gauge);
    }
    gauges->all.count = kept;
}

int gauges_take(struct gauges *gauges, const struct reply *reply)
{
    gauges->time = reply->time;
    gauges->taken_at = clock_now();
    ARRAY_FOREACH(gauge, &gauges->all) {
        gauge->listed = false;
        gauge->fresh.count = 0;
    }

    size_t cursor = 0;
    ARRAY_FOREACH(series, &reply->metrics)
        if (series->gpu && series->metric)
            gauges_describe(gauges, series, &cursor);
    gauges_drop_ended_processes(gauges);

    int r;
    samples_reader_start(&gauges->reader, &reply->samples);
    for (int64_t id; (r = samples_reader_next(&gauges->reader, &id)) > 0;) {
        struct gauge *gauge = gauges_next(gauges, NULL, id, &cursor);
        if (gauge)
            gauge_take(gauge, &gauges->reader.samples);
    }
    return r;
}

void gauges_deinit(struct gauges *gauges)
{
    ARRAY_FOREACH(gauge, &gauges->all)
        gauge_deinit(gauge);
    ARRAY_FREE(&gauges->all);
    samples_reader_deinit(&gauges->reader);
}

int64_t gauges_now(const struct gauges *gauges)
{
    return gauges->time + (clock_now() - gauges->taken_at);
}

const struct gauge *gauges_find(const struct gauges *gauges, const char *gpu, const char *metric,
                                int64_t pid)
{
    ARRAY_FOREACH(gauge, &gauges->all)
        if (gauge_is(gauge, gpu, metric, pid))
            return gauge;
    return NULL;
}

double gauge_value(const struct gauge *gauge, int64_t now)
{
    if (!gauge || !gauge->listed || gauge->series->reason || gauge->latest.time == 0)
        return NAN;
    bool stale = now - gauge->latest.time > series_timeout(gauge->series) + DELIVERY_NS;
    return stale ? NAN : gauge->latest.value;
}
