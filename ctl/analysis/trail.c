#include "ctl/analysis/trail.h"

#include <math.h>

#include "ctl/analysis/accumulator.h"
#include "proto/catalogue.h"

#define HOLE_REASON "no samples, for a reason that the reel does not give"

/* How far a live reel's samples may trail its progress. */
#define LIVE_SLACK_NS (2 * NS_PER_S)

static int64_t trail_time(const struct trail *trail)
{
    return trail->count > 0 ? trail->times[trail->count - 1] : -2 * TIME_LIMIT;
}

static bool series_gives_rates(const struct series *series)
{
    int known = series->channel->known;
    return series->accumulates && (known < 0 || catalogue[known].kind != KIND_TOTAL);
}

/* A longer wait may have lost a sample. */
static int64_t series_usual_wait(const struct series *series)
{
    return series->spacing + series->spacing / 2;
}

int trail_flush(struct trail *trail, struct stream *stream)
{
    if (trail->count == 0)
        return 0;

    struct readings readings = {trail->series, trail->times,     trail->values,
                                trail->count,  trail->continued, series_gives_rates(trail->series)};
    int r = readings.count > readings_first(&readings) && stream->visitor->readings
                ? stream->visitor->readings(stream->context, &readings)
                : 0;
    trail->times[0] = trail->times[trail->count - 1];
    trail->values[0] = trail->values[trail->count - 1];
    trail->count = 1;
    trail->continued = true;
    return r;
}

static bool channel_has_gap(const struct channel *channel, const struct run *run, int64_t start,
                            int64_t end)
{
    return gaps_touch(&run->gaps, channel->gpu, channel->metric, start, end) ||
           gaps_touch(&run->gaps, channel->gpu, channel->family, start, end);
}

static int hole_note(struct stream *stream, const struct channel *channel, int64_t start,
                     int64_t end, int64_t patience)
{
    const struct run *run = stream->run;
    if (!stream->visitor->hole || channel->pid != 0 ||
        windows_overlap(&run->recording, start, end) <= patience ||
        channel_has_gap(channel, run, start, end))
        return 0;

    if (!allowance_spend(&stream->allowance, STEPS_PER_HOLE))
        return -EFBIG;
    struct gap gap = {start, end, channel->gpu, channel->metric, HOLE_REASON, 0};
    return stream->visitor->hole(stream->context, &gap);
}

/* Ends the readings so far, because the one at `time` does not join them. */
static int trail_break(struct trail *trail, struct stream *stream, const struct series *series,
                       int64_t time, double increase)
{
    struct leap leap = {series, trail_time(trail), time, increase};
    int r = trail_flush(trail, stream);
    if (r == 0 && trail->series && series->accumulates && stream->visitor->leap)
        r = stream->visitor->leap(stream->context, &leap);
    trail->count = 0;
    trail->continued = false;

    int64_t since = MAX(series->record.from, trail->series ? leap.start : stream->run->start);
    return r
               ?: hole_note(stream, series->channel, since, time,
                            MAX(series->patience, trail->patience));
}

static bool trail_is_comparable(const struct trail *trail, const struct series *series)
{
    return trail->series && trail->series->accumulates == series->accumulates &&
           trail->series->record.source == series->record.source;
}

static bool trail_misses_samples(const struct trail *trail, const struct run *run,
                                 const struct series *series, int64_t time)
{
    int64_t since = trail_time(trail);
    if (time - since <= series_usual_wait(series))
        return false;
    return time - since > MAX(series->patience, trail->patience) ||
           channel_has_gap(series->channel, run, since, time);
}

static int trail_add(struct trail *trail, struct stream *stream, const struct series *series,
                     int64_t time, double raw)
{
    bool comparable = trail_is_comparable(trail, series);
    bool hole = !comparable || trail_misses_samples(trail, stream->run, series, time);
    double value = raw, increase = NAN;
    if (series->accumulates) {
        double elapsed_s = seconds(time - trail_time(trail));
        double total = trail->count > 0 ? trail->values[trail->count - 1] : 0;
        if (comparable)
            increase = accumulator_increase(&series->record, trail->raw, raw, elapsed_s, hole);
        hole |= isnan(increase);
        if (series_gives_rates(series))
            value = hole ? 0 : increase / elapsed_s;
        else
            value =
                isnan(increase) ? total : rint((total + increase) * series->scale) / series->scale;
    }

    int r = 0;
    if (hole)
        r = trail_break(trail, stream, series, time, increase);
    else if (trail->count == READINGS_MAX || trail->series != series)
        r = trail_flush(trail, stream);
    trail->times[trail->count] = time;
    trail->values[trail->count++] = value;
    trail->series = series;
    trail->patience = series->patience;
    trail->raw = raw;
    return r;
}

/* Nearly every sample is a level that follows the one before in good time. Gives the first that
 * needs more care. */
static const struct sample *trail_add_usual(struct trail *trail, const struct sample *sample,
                                            const struct sample *end)
{
    const struct series *series = trail->series;
    uint64_t delay = (uint64_t)series->delay, wait = (uint64_t)series_usual_wait(series);
    uint64_t last = (uint64_t)trail_time(trail);
    double scale = series->scale;
    bool whole = series->record.decimals == 0;
    size_t count = trail->count;
    if (trail_time(trail) + series->delay >= TIME_LIMIT - READINGS_MAX * series_usual_wait(series))
        return sample;

    /* Without a sign, a step back is a very long one. */
    end = sample + MIN((size_t)(end - sample), READINGS_MAX - count);
    for (; sample < end && (uint64_t)sample->time - delay - last - 1 < wait; sample++, count++) {
        last = (uint64_t)sample->time - delay;
        trail->times[count] = (int64_t)last;
        trail->values[count] = whole ? (double)sample->value : (double)sample->value / scale;
    }
    if (count > trail->count)
        trail->patience = series->patience;
    trail->count = count;
    return sample;
}

int trail_extend(struct trail *trail, struct stream *stream, const struct series *series,
                 const sample_array *samples)
{
    const struct sample *end = samples->items + samples->count;
    int r = 0;
    for (const struct sample *sample = samples->items; r == 0 && sample < end; sample++) {
        if (trail->series == series && !series->accumulates &&
            (sample = trail_add_usual(trail, sample, end)) == end)
            break;
        if (!time_is_sane(sample->time) || sample->time - series->delay <= trail_time(trail))
            stream->stray_samples++;
        else
            r = trail_add(trail, stream, series, sample->time - series->delay,
                          (double)sample->value / series->scale);
    }

    bool waits = stream->visitor->gathers && !channel_is_metered(series->channel);
    return r < 0 || waits ? r : trail_flush(trail, stream);
}

int trail_finish(struct trail *trail, struct stream *stream)
{
    if (!trail->series)
        return 0;

    const struct run *run = stream->run;
    const struct channel *channel = trail->series->channel;
    return trail_flush(trail, stream)
               ?: hole_note(stream, channel, trail_time(trail), MIN(channel->until, run->end),
                            trail->patience + (run->stop ? 0 : LIVE_SLACK_NS));
}
