#include "ctl/reel/series_decoder.h"

#include <math.h>

#include "ctl/reel/accumulator.h"
#include "proto/catalogue.h"

#define HOLE_REASON "no samples, for a reason that the reel does not give"

/* How far a live reel's samples may lag behind its progress. */
#define LIVE_SLACK_NS (2 * NS_PER_S)

static int64_t series_decoder_time(const struct series_decoder *decoder)
{
    return decoder->count > 0 ? decoder->times[decoder->count - 1] : -2 * TIME_LIMIT;
}

static bool series_gives_rates(const struct reel_series *series)
{
    return series->accumulates && !channel_is_total(series->channel);
}

/* A longer wait between two samples means that one may be missing. */
static int64_t series_usual_wait(const struct reel_series *series)
{
    return series->spacing + series->spacing / 2;
}

int series_decoder_flush(struct series_decoder *decoder, struct stream *stream)
{
    if (decoder->count == 0)
        return 0;

    struct readings readings = {decoder->series,    decoder->times,
                                decoder->values,    decoder->count,
                                decoder->continued, series_gives_rates(decoder->series)};
    int r = readings.count > readings_first(&readings) && stream->visitor->readings
                ? stream->visitor->readings(stream->context, &readings)
                : 0;
    decoder->times[0] = decoder->times[decoder->count - 1];
    decoder->values[0] = decoder->values[decoder->count - 1];
    decoder->count = 1;
    decoder->continued = true;
    return r;
}

static bool channel_has_gap(const struct channel *channel, const struct run *run, int64_t start,
                            int64_t end)
{
    return gaps_touch(&run->gaps, channel->gpu, channel->metric, start, end) ||
           gaps_touch(&run->gaps, channel->gpu, channel->family, start, end);
}

static int hole_note(struct stream *stream, const struct channel *channel, int64_t start,
                     int64_t end, int64_t timeout)
{
    const struct run *run = stream->run;
    if (!stream->visitor->hole || channel->pid != 0 ||
        windows_overlap(&run->recording, start, end) <= timeout ||
        channel_has_gap(channel, run, start, end))
        return 0;

    if (!budget_spend(&stream->budget, STEPS_PER_HOLE))
        return -EFBIG;
    struct gap gap = {start, end, channel->gpu, channel->metric, HOLE_REASON, 0};
    return stream->visitor->hole(stream->context, &gap);
}

/* Hands on the readings so far, because the reading at `time` does not continue them. */
static int series_decoder_break(struct series_decoder *decoder, struct stream *stream,
                                const struct reel_series *series, int64_t time, double increase)
{
    struct increment increment = {series, series_decoder_time(decoder), time, increase};
    int r = series_decoder_flush(decoder, stream);
    if (r == 0 && decoder->series && series->accumulates && stream->visitor->increment)
        r = stream->visitor->increment(stream->context, &increment);
    decoder->count = 0;
    decoder->continued = false;

    int64_t since =
        MAX(series->record.from, decoder->series ? increment.start : stream->run->start);
    return r
               ?: hole_note(stream, series->channel, since, time,
                            MAX(series->timeout, decoder->timeout));
}

static bool series_decoder_is_comparable(const struct series_decoder *decoder,
                                         const struct reel_series *series)
{
    return decoder->series && decoder->series->accumulates == series->accumulates &&
           decoder->series->record.source == series->record.source;
}

static bool series_decoder_misses_samples(const struct series_decoder *decoder,
                                          const struct run *run, const struct reel_series *series,
                                          int64_t time)
{
    int64_t since = series_decoder_time(decoder);
    if (time - since <= series_usual_wait(series))
        return false;
    return time - since > MAX(series->timeout, decoder->timeout) ||
           channel_has_gap(series->channel, run, since, time);
}

static int series_decoder_add(struct series_decoder *decoder, struct stream *stream,
                              const struct reel_series *series, int64_t time, double raw)
{
    bool comparable = series_decoder_is_comparable(decoder, series);
    bool hole = !comparable || series_decoder_misses_samples(decoder, stream->run, series, time);
    double value = raw, increase = NAN;
    if (series->accumulates) {
        double elapsed_s = seconds(time - series_decoder_time(decoder));
        double total = decoder->count > 0 ? decoder->values[decoder->count - 1] : 0;
        if (comparable)
            increase = accumulator_increase(&series->record, decoder->raw, raw, elapsed_s, hole);
        hole |= isnan(increase);
        if (series_gives_rates(series))
            value = hole ? 0 : increase / elapsed_s;
        else
            value =
                isnan(increase) ? total : rint((total + increase) * series->scale) / series->scale;
    }

    int r = 0;
    if (hole)
        r = series_decoder_break(decoder, stream, series, time, increase);
    else if (decoder->count == READINGS_MAX || decoder->series != series)
        r = series_decoder_flush(decoder, stream);
    decoder->times[decoder->count] = time;
    decoder->values[decoder->count++] = value;
    decoder->series = series;
    decoder->timeout = series->timeout;
    decoder->raw = raw;
    return r;
}

/* Nearly every sample is a level that follows the one before in good time. Gives the first that
 * needs more care. */
static const struct sample *series_decoder_add_usual(struct series_decoder *decoder,
                                                     const struct sample *sample,
                                                     const struct sample *end)
{
    const struct reel_series *series = decoder->series;
    uint64_t delay = (uint64_t)series->delay, wait = (uint64_t)series_usual_wait(series);
    uint64_t last = (uint64_t)series_decoder_time(decoder);
    double scale = series->scale;
    bool whole = series->record.decimals == 0;
    size_t count = decoder->count;
    if (series_decoder_time(decoder) + series->delay >=
        TIME_LIMIT - READINGS_MAX * series_usual_wait(series))
        return sample;

    /* The wait is unsigned, so a sample that goes back in time also ends the loop. */
    end = sample + MIN((size_t)(end - sample), READINGS_MAX - count);
    for (; sample < end && (uint64_t)sample->time - delay - last - 1 < wait; sample++, count++) {
        last = (uint64_t)sample->time - delay;
        decoder->times[count] = (int64_t)last;
        decoder->values[count] = whole ? (double)sample->value : (double)sample->value / scale;
    }
    if (count > decoder->count)
        decoder->timeout = series->timeout;
    decoder->count = count;
    return sample;
}

int series_decoder_extend(struct series_decoder *decoder, struct stream *stream,
                          const struct reel_series *series, const sample_array *samples)
{
    const struct sample *end = samples->items + samples->count;
    int r = 0;
    for (const struct sample *sample = samples->items; r == 0 && sample < end; sample++) {
        if (decoder->series == series && !series->accumulates &&
            (sample = series_decoder_add_usual(decoder, sample, end)) == end)
            break;
        if (!time_is_sane(sample->time) ||
            sample->time - series->delay <= series_decoder_time(decoder))
            stream->stray_samples++;
        else
            r = series_decoder_add(decoder, stream, series, sample->time - series->delay,
                                   (double)sample->value / series->scale);
    }

    bool waits = stream->visitor->gathers && !channel_is_metered(series->channel);
    return r < 0 || waits ? r : series_decoder_flush(decoder, stream);
}

int series_decoder_finish(struct series_decoder *decoder, struct stream *stream)
{
    if (!decoder->series)
        return 0;

    const struct run *run = stream->run;
    const struct channel *channel = decoder->series->channel;
    return series_decoder_flush(decoder, stream)
               ?: hole_note(stream, channel, series_decoder_time(decoder),
                            MIN(channel->until, run->end),
                            decoder->timeout + (run->stop ? 0 : LIVE_SLACK_NS));
}
