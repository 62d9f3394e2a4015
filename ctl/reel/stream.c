#include "ctl/reel/stream.h"

#include <inttypes.h>
#include <math.h>

#include "ctl/reel/components.h"
#include "ctl/reel/directory.h"
#include "ctl/reel/names/aliases.h"
#include "ctl/reel/names/name_folding.h"
#include "ctl/reel/precision.h"
#include "ctl/reel/record_loader.h"
#include "ctl/reel/scan.h"
#include "ctl/reel/series.h"

#define HOLE_REASON "no samples, for a reason that the reel does not give"

/* How far a live reel's samples may lag behind its progress. */
#define LIVE_SLACK_NS (2 * NS_PER_S)

/* Turns one channel's stored samples into readings, increments and holes for the visitor. While
 * zeroed, it has had no sample. */
struct series_decoder {
    /* Of the latest sample. */
    const struct reel_series *series;
    int64_t timeout;
    double raw;

    /* Readings that wait for the visitor. If `continued`, it has already had the first. */
    size_t count;
    bool continued;
    int64_t times[READINGS_MAX];
    double values[READINGS_MAX];
};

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

static void series_decoder_flush(struct series_decoder *decoder, struct stream *stream)
{
    if (decoder->count == 0)
        return;

    struct readings readings = {decoder->series,    decoder->times,
                                decoder->values,    decoder->count,
                                decoder->continued, series_gives_rates(decoder->series)};
    double corrected[READINGS_MAX];
    if (!stream->visitor->uncorrected)
        precisions_apply(stream->run, &readings, corrected);

    const struct stream_visitor *visitor = stream->visitor;
    __auto_type take =
        decoder->series->channel->component ? visitor->device_readings : visitor->readings;
    if (readings.count > readings_first(&readings) && take)
        take(stream->context, &readings);
    decoder->times[0] = decoder->times[decoder->count - 1];
    decoder->values[0] = decoder->values[decoder->count - 1];
    decoder->count = 1;
    decoder->continued = true;
}

static bool channel_has_gap(const struct channel *channel, const struct run *run, int64_t start,
                            int64_t end)
{
    return gaps_touch(&run->gaps, channel->gpu, channel->metric, start, end) ||
           gaps_touch(&run->gaps, channel->gpu, channel->family, start, end);
}

static void hole_note(struct stream *stream, const struct channel *channel, int64_t start,
                      int64_t end, int64_t timeout)
{
    const struct run *run = stream->run;
    if (!stream->visitor->hole || channel->pid != 0 || channel->component ||
        windows_overlap(&run->recording, start, end) <= timeout ||
        channel_has_gap(channel, run, start, end) || !budget_spend(&stream->budget, STEPS_PER_HOLE))
        return;
    struct gap gap = {start, end, channel->gpu, channel->metric, HOLE_REASON, 0};
    stream->visitor->hole(stream->context, &gap);
}

/* Hands on the readings so far, because the reading at `time` does not continue them. */
static void series_decoder_break(struct series_decoder *decoder, struct stream *stream,
                                 const struct reel_series *series, int64_t time, double increase)
{
    struct increment increment = {series, series_decoder_time(decoder), time, increase};
    series_decoder_flush(decoder, stream);
    if (decoder->series && series->accumulates && stream->visitor->increment &&
        !series->channel->component)
        stream->visitor->increment(stream->context, &increment);
    decoder->count = 0;
    decoder->continued = false;

    int64_t since =
        MAX(series->record.from, decoder->series ? increment.start : stream->run->start);
    hole_note(stream, series->channel, since, time, MAX(series->timeout, decoder->timeout));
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

    /* The kernel goes on counting a process's CPU time and I/O through a short gap. */
    const struct channel *channel = series->channel;
    bool counts_on = series->accumulates && channel->pid && channel_is_of_host(channel);
    return time - since > MAX(series->timeout, decoder->timeout) ||
           (!counts_on && channel_has_gap(channel, run, since, time));
}

static void series_decoder_add(struct series_decoder *decoder, struct stream *stream,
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

    if (hole)
        series_decoder_break(decoder, stream, series, time, increase);
    else if (decoder->count == READINGS_MAX || decoder->series != series)
        series_decoder_flush(decoder, stream);
    decoder->times[decoder->count] = time;
    decoder->values[decoder->count++] = value;
    decoder->series = series;
    decoder->timeout = series->timeout;
    decoder->raw = raw;
}

/* The fast path, for samples of a level that each follow the one before in good time. Gives the
 * first sample that does not. */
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

static void series_decoder_extend(struct series_decoder *decoder, struct stream *stream,
                                  const struct reel_series *series, const sample_array *samples)
{
    const struct sample *end = samples->items + samples->count;
    for (const struct sample *sample = samples->items; stream->budget.steps >= 0 && sample < end;
         sample++) {
        if (decoder->series == series && !series->accumulates &&
            (sample = series_decoder_add_usual(decoder, sample, end)) == end)
            break;
        if (!time_is_sane(sample->time) ||
            sample->time - series->delay <= series_decoder_time(decoder))
            stream->stray_samples += !series->channel->component;
        else
            series_decoder_add(decoder, stream, series, sample->time - series->delay,
                               (double)sample->value / series->scale);
    }

    if (!stream->visitor->gathers || channel_is_metered(series->channel))
        series_decoder_flush(decoder, stream);
}

static void series_decoder_finish(struct series_decoder *decoder, struct stream *stream)
{
    if (!decoder->series)
        return;

    const struct run *run = stream->run;
    const struct channel *channel = decoder->series->channel;
    series_decoder_flush(decoder, stream);
    hole_note(stream, channel, series_decoder_time(decoder), MIN(channel->until, run->end),
              decoder->timeout + (run->stop ? 0 : LIVE_SLACK_NS));
}

/* NULL once the budget is used up. */
static struct series_decoder *stream_decoder(struct stream *stream, const struct channel *channel)
{
    if (!channel->component) {
        ARRAY_EXTEND(&stream->decoders, channel->number + 1);
        return &stream->decoders.items[channel->number];
    }
    ARRAY_EXTEND(&stream->device_decoders, channel->number + 1);
    struct series_decoder **decoder = &stream->device_decoders.items[channel->number];
    if (!*decoder &&
        budget_hold(&stream->budget, (stream->device_decoders_held + 1) * sizeof(**decoder))) {
        *decoder = calloc(1, sizeof(**decoder));
        stream->device_decoders_held++;
    }
    return *decoder;
}

/* The stream_take_* functions that have a result give false for a malformed record. */
static bool stream_take_samples(struct stream *stream, struct parsed *parsed, bool of_gpus)
{
    const struct run *run = stream->run;
    const sample_array *samples = &stream->reader.samples;
    struct samples_record record;
    if (codec_decode(parsed, &samples_schema, &record) < 0)
        return false;

    samples_reader_start(&stream->reader, &record);
    int r;
    for (int64_t id; (r = samples_reader_next(&stream->reader, &id)) > 0 &&
                     budget_spend(&stream->budget, STEPS_PER_ROW + samples->count);) {
        const struct reel_series *series =
            map_get(of_gpus ? &run->series_by_id : &run->device_series_by_id, (uint64_t)id);
        struct series_decoder *decoder = series ? stream_decoder(stream, series->channel) : NULL;
        if (decoder)
            series_decoder_extend(decoder, stream, series, samples);
        else if (of_gpus)
            stream->stray_samples += (int64_t)samples->count;
    }
    if (r < 0) /* the columns may have been decoded at length before they proved wrong */
        budget_spend(&stream->budget, RECORD_ROWS_MAX);
    return r >= 0;
}

static bool stream_take_numbers(struct stream *stream, struct parsed *parsed, bool is_count)
{
    struct run *run = stream->run;
    struct numbers_record record;
    struct number number = {.is_count = is_count};
    if (codec_decode(parsed, &values_schema, &record) < 0 ||
        !(number.process = directory_process(run, record.process)))
        return false;

    struct column_reader names = column_read(record.names), times = column_read(record.times);
    ARRAY_FOREACH(value, &record.numbers) {
        int64_t name;
        if (!budget_spend(&stream->budget, STEPS_PER_ROW) ||
            !budget_hold(&stream->budget, directory_bytes(run)) || !column_next(&names, &name) ||
            !column_next(&times, &number.time))
            return false;
        if (!windows_hold(&run->recording, number.time))
            continue;
        if (name < 0)
            return false;
        number.name = (int)aliases_resolve(run, aliases_refer(run, number.process, name));
        number.value = *value;
        stream->visitor->number(stream->context, &number);
    }
    return true;
}

/* The run has kept only the latest unlisted names, so values and counts need theirs read again. */
static void stream_take_names(struct stream *stream, const struct names_record *record)
{
    const struct name_folding *folding = stream->run->folding;
    if (record->first >= NAME_UNLISTED_FIRST &&
        (!folding || map_get(&folding->numbers_names, names_record_key(record))))
        run_load_names(stream->run, record, &stream->budget);
}

/* Samples are read by the description that held when they were written. */
static void stream_take_series(struct stream *stream, const struct series_record *record)
{
    const struct reel_series *old = map_get(&stream->run->series_by_id, (uint64_t)record->id);
    if (old && old->channel->number < stream->decoders.count)
        series_decoder_flush(&stream->decoders.items[old->channel->number], stream);
    directory_describe_series(stream->run, record);
}

static void stream_take_device_series(struct stream *stream, const struct series_record *record)
{
    const struct reel_series *old =
        map_get(&stream->run->device_series_by_id, (uint64_t)record->id);
    size_t number = old ? old->channel->number : SIZE_MAX;
    struct series_decoder *decoder =
        number < stream->device_decoders.count ? stream->device_decoders.items[number] : NULL;
    if (decoder)
        series_decoder_flush(decoder, stream);
    if (decoder && record->until) {
        free(TAKE(stream->device_decoders.items[number]));
        stream->device_decoders_held--;
    }
    if (!old)
        return;

    /* The channel stays as it was loaded: with its process's last name, and its end. */
    struct channel loaded = *old->channel;
    components_describe_series(stream->run, record);
    *old->channel = loaded;
}

/* The loader has already counted malformed descriptions of series and names. */
static void stream_take(struct stream *stream, struct parsed *record)
{
    const struct stream_visitor *visitor = stream->visitor;
    struct series_record series;
    struct names_record names;
    if ((visitor->readings || visitor->increment || visitor->hole) &&
        codec_is(record, &samples_schema))
        stream->bad_records += !stream_take_samples(stream, record, true);
    else if (visitor->device_readings && codec_is(record, &device_samples_schema))
        stream->bad_records += !stream_take_samples(stream, record, false);
    else if (visitor->device_readings && record_read(record, &device_series_schema, &series))
        stream_take_device_series(stream, &series);
    else if (record_read(record, &series_schema, &series))
        stream_take_series(stream, &series);
    else if (visitor->number && codec_is(record, &values_schema))
        stream->bad_records += !stream_take_numbers(stream, record, false);
    else if (visitor->number && codec_is(record, &counts_schema))
        stream->bad_records += !stream_take_numbers(stream, record, true);
    else if (visitor->number && record_read(record, &names_schema, &names))
        stream_take_names(stream, &names);
}

void stream_deinit(struct stream *stream)
{
    samples_reader_deinit(&stream->reader);
    ARRAY_FREE(&stream->decoders);
    ARRAY_FOREACH(decoder, &stream->device_decoders)
        free(*decoder);
    ARRAY_FREE(&stream->device_decoders);
}

static void stream_finish(struct stream *stream)
{
    struct run *run = stream->run;
    ARRAY_FOREACH(decoder, &stream->decoders)
        series_decoder_finish(decoder, stream);
    ARRAY_FOREACH(decoder, &stream->device_decoders)
        if (*decoder)
            series_decoder_flush(*decoder, stream);
    if (stream->bad_records > 0)
        run_warn_of(run, LOSS_DAMAGE,
                    "skipped %" PRId64 " malformed records of samples, values or counts",
                    stream->bad_records);
    if (stream->stray_samples > 0)
        run_warn_of(run, LOSS_DAMAGE,
                    "skipped %" PRId64 " samples that are out of order or of no known series",
                    stream->stray_samples);
}

static int stream_error(const struct stream *stream)
{
    const int *error = stream->visitor->error;
    return error && *error < 0 ? *error : stream->budget.steps < 0 ? -EFBIG : 0;
}

int stream_read(struct stream *stream, int64_t from, int64_t to)
{
    static const struct schema *const wanted[] = {
        &series_schema,         &header_schema,        &samples_schema,
        &values_schema,         &counts_schema,        &names_schema,
        &device_samples_schema, &device_series_schema, NULL};
    CLEANUP(scan_deinit) struct scan scan;
    scan_init(&scan, stream->run, from, wanted);

    int r = 0;
    while (stream_error(stream) == 0 && (r = scan_next(&scan)) > 0 &&
           scan.reader.frame_offset < to) {
        if (!codec_is(&scan.reader.record, &header_schema)) {
            stream_take(stream, &scan.reader.record);
        } else if (stream->loaded &&
                   !windows_hold(&stream->run->describing, scan.reader.frame_offset)) {
            /* Most checkpoints only repeat every series, which is much to decode. Handing on the
             * readings, as a description would, keeps all channels within a minute of each other.
             */
            scan.reader.wanted = wanted + 1;
            ARRAY_FOREACH(decoder, &stream->decoders)
                series_decoder_flush(decoder, stream);
        }
    }
    return stream_error(stream) ?: MIN(r, 0);
}

int run_stream(struct run *run, const struct stream_visitor *visitor, void *context)
{
    CLEANUP(stream_deinit)
    struct stream stream = {.run = run,
                            .visitor = visitor,
                            .context = context,
                            .budget = budget_for(run->size),
                            .loaded = true};
    int r = stream_read(&stream, 0, run->size);
    if (r == 0)
        stream_finish(&stream);
    if (stream.budget.steps >= 0)
        return r ?: stream_error(&stream);
    run_warn_of(run, LOSS_END, BUDGET_WARNING);
    return 0;
}
