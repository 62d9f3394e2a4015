#include "ctl/reel/stream.h"

#include <inttypes.h>

#include "ctl/reel/aliases.h"
#include "ctl/reel/directory.h"
#include "ctl/reel/name_folding.h"
#include "ctl/reel/record_loader.h"
#include "ctl/reel/scan.h"
#include "ctl/reel/series_decoder.h"

static int stream_take_series(struct stream *stream, const struct reel_series *series)
{
    ARRAY_EXTEND(&stream->decoders, series->channel->number + 1);
    return series_decoder_extend(&stream->decoders.items[series->channel->number], stream, series,
                                 &stream->reader.samples);
}

static int stream_take_samples(struct stream *stream, struct parsed *parsed)
{
    struct samples_record record;
    int r = codec_decode(parsed, &samples_schema, &record);
    if (r < 0)
        return r;

    samples_reader_start(&stream->reader, &record);
    for (int64_t id; r == 0 && (r = samples_reader_next(&stream->reader, &id)) > 0;) {
        const struct reel_series *series = map_get(&stream->run->series_by_id, (uint64_t)id);
        if (!budget_spend(&stream->budget, STEPS_PER_ROW + stream->reader.samples.count))
            return -EFBIG;
        stream->stray_samples += series ? 0 : (int64_t)stream->reader.samples.count;
        r = series ? stream_take_series(stream, series) : 0;
    }
    /* The columns may have been decoded at length before they proved wrong. */
    if (r == -EBADMSG && !budget_spend(&stream->budget, RECORD_ROWS_MAX))
        return -EFBIG;
    return r;
}

static int stream_take_numbers(struct stream *stream, struct parsed *parsed, bool is_count)
{
    struct run *run = stream->run;
    struct numbers_record record;
    struct process *process;
    int r = codec_decode(parsed, &values_schema, &record);
    if (r < 0 || (r = directory_process(run, record.process, &process)) < 0)
        return r;

    struct column_reader names = column_read(record.names), times = column_read(record.times);
    ARRAY_FOREACH(value, &record.numbers) {
        struct number number = {.process = process, .value = *value, .is_count = is_count};
        uint32_t reference;
        int64_t name;
        if (!budget_spend(&stream->budget, STEPS_PER_ROW) ||
            !budget_hold(&stream->budget, directory_bytes(run)))
            return -EFBIG;
        if (!column_next(&names, &name) || !column_next(&times, &number.time))
            return -EBADMSG;
        if (!windows_hold(&run->recording, number.time))
            continue;
        if ((r = aliases_refer(run, process, name, &reference)) < 0)
            return r;
        number.name = aliases_resolve(run, reference);
        if ((r = stream->visitor->number(stream->context, &number)) < 0)
            return r;
    }
    return 0;
}

/* The run has kept only the latest unlisted names, so values and counts need theirs read again. */
static int stream_take_names(struct stream *stream, struct parsed *parsed)
{
    struct names_record record;
    int r = codec_decode(parsed, &names_schema, &record);
    const struct name_folding *folding = stream->run->folding;
    if (r == 0 && record.first >= NAME_UNLISTED_FIRST &&
        (!folding || map_get(&folding->numbers_names, names_record_key(&record))))
        r = run_load_names(stream->run, &record, &stream->budget);
    return r == -EBADMSG ? 0 : r; /* the loader has counted it */
}

/* Samples are read by the description that held when they were written. */
static int stream_redescribe(struct stream *stream, struct parsed *parsed)
{
    struct series_record record;
    if (codec_decode(parsed, &series_schema, &record) < 0)
        return 0;

    const struct reel_series *old = map_get(&stream->run->series_by_id, (uint64_t)record.id);
    int r = old && old->channel->number < stream->decoders.count
                ? series_decoder_flush(&stream->decoders.items[old->channel->number], stream)
                : 0;
    r = r ?: directory_describe_series(stream->run, &record);
    return r == -EBADMSG ? 0 : r; /* the loader has counted it */
}

static int stream_take(struct stream *stream, struct parsed *record)
{
    int r = 0;
    const struct stream_visitor *visitor = stream->visitor;
    if ((visitor->readings || visitor->increment || visitor->hole) &&
        codec_is(record, &samples_schema))
        r = stream_take_samples(stream, record);
    else if (codec_is(record, &series_schema))
        r = stream_redescribe(stream, record);
    else if (stream->visitor->number && codec_is(record, &values_schema))
        r = stream_take_numbers(stream, record, false);
    else if (stream->visitor->number && codec_is(record, &counts_schema))
        r = stream_take_numbers(stream, record, true);
    else if (stream->visitor->number && codec_is(record, &names_schema))
        r = stream_take_names(stream, record);
    stream->bad_records += r == -EBADMSG;
    return r == -EBADMSG ? 0 : r;
}

void stream_deinit(struct stream *stream)
{
    samples_reader_deinit(&stream->reader);
    ARRAY_FREE(&stream->decoders);
}

static int stream_finish(struct stream *stream)
{
    struct run *run = stream->run;
    int r = 0;
    ARRAY_FOREACH(decoder, &stream->decoders)
        r = r ?: series_decoder_finish(decoder, stream);
    if (r == 0 && stream->bad_records > 0)
        r = run_warn_of(run, LOSS_DAMAGE,
                        "skipped %" PRId64 " malformed records of samples, values or counts",
                        stream->bad_records);
    if (r == 0 && stream->stray_samples > 0)
        r = run_warn_of(run, LOSS_DAMAGE,
                        "skipped %" PRId64 " samples that are out of order or of no known series",
                        stream->stray_samples);
    return r;
}

int stream_read(struct stream *stream, int64_t from, int64_t to)
{
    static const struct schema *const wanted[] = {&samples_schema, &series_schema, &values_schema,
                                                  &counts_schema,  &names_schema,  NULL};
    CLEANUP(scan_deinit) struct scan scan;
    scan_init(&scan, stream->run, from, wanted);

    int r;
    while ((r = scan_next(&scan)) > 0 && scan.reader.frame_offset < to)
        if ((r = stream_take(stream, &scan.reader.record)) < 0)
            break;
    return MIN(r, 0);
}

int run_stream(struct run *run, const struct stream_visitor *visitor, void *context)
{
    CLEANUP(stream_deinit)
    struct stream stream = {
        .run = run, .visitor = visitor, .context = context, .budget = budget_for(run->size)};
    int r = stream_read(&stream, 0, run->size);
    r = r ?: stream_finish(&stream);
    return r < 0 && stream.budget.steps < 0 ? run_warn_of(run, LOSS_END, BUDGET_WARNING) : r;
}
