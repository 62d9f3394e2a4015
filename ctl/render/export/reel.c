/* A reel as it is, or an excerpt: a reel that is paused outside the cut, and keeps only the data
 * that reaches into it. */
#include <inttypes.h>

#include "ctl/reel/scan.h"
#include "ctl/render/export/formats.h"
#include "ctl/render/message.h"

#define FRAME_SIZE (1 << 20)

/* The reader does not load "device_series", so their samples are kept this far around a cut. */
#define DEVICE_MARGIN_NS (2 * NS_PER_S)

struct excerpt {
    FILE *out;
    const struct run *run;
    struct buffer id, records, frame;
    struct samples_reader samples;
    struct budget budget;
    ZSTD_CCtx *context;
};

static void excerpt_deinit(struct excerpt *excerpt)
{
    buffer_deinit(&excerpt->id);
    buffer_deinit(&excerpt->records);
    buffer_deinit(&excerpt->frame);
    samples_reader_deinit(&excerpt->samples);
    ZSTD_freeCCtx(excerpt->context);
}

static int excerpt_flush(struct excerpt *excerpt)
{
    codec_encode(&excerpt->records, &progress_schema, &(struct progress_record){excerpt->run->end});
    int r = reel_frame_encode(excerpt->context, buffer_bytes(&excerpt->records), FRAME_DENSE,
                              &excerpt->frame);
    buffer_clear(&excerpt->records);
    if (r == 0 && fwrite(excerpt->frame.data, excerpt->frame.size, 1, excerpt->out) != 1)
        r = -errno;
    return r;
}

static int excerpt_add(struct excerpt *excerpt, const struct schema *schema, const void *record)
{
    codec_encode(&excerpt->records, schema, record);
    return excerpt->records.size > FRAME_SIZE ? excerpt_flush(excerpt) : 0;
}

static int excerpt_add_state(struct excerpt *excerpt, int64_t time, const char *state)
{
    return excerpt_add(excerpt, &state_schema,
                       &(struct state_record){.time = time, .state = state});
}

/* The excerpt gets an id of its own, or a report would take two excerpts of a run for copies. */
static int excerpt_begin(struct excerpt *excerpt)
{
    const struct run *run = excerpt->run;
    struct header_record header = *run->header;
    buffer_printf(&excerpt->id, "%s/%" PRIx64 "-%" PRIx64, header.id ?: "", run->from, run->to);
    header.id = buffer_text(&excerpt->id);

    int r = excerpt_add(excerpt, &header_schema, &header);
    struct warning_record damage = {run->start, "it is an excerpt of a damaged reel", LACKS_DATA};
    if (r == 0 && run->losses & LOSS_DAMAGE)
        r = excerpt_add(excerpt, &warning_schema, &damage);
    r = r ?: excerpt_add_state(excerpt, run->start, STATE_PAUSED);
    ARRAY_FOREACH(window, &run->recording) {
        r = r ?: excerpt_add_state(excerpt, window->start, STATE_RECORDING);
        r = r ?: excerpt_add_state(excerpt, window->end, STATE_PAUSED);
    }
    return r == 0 && run->stop ? excerpt_add(excerpt, &state_schema, run->stop) : r;
}

static bool excerpt_wants_samples(struct excerpt *excerpt, struct parsed *parsed)
{
    const struct run *run = excerpt->run;
    const sample_array *samples = &excerpt->samples.samples;
    struct samples_record record;
    if (codec_decode(parsed, &samples_schema, &record) < 0)
        return false;

    samples_reader_start(&excerpt->samples, &record);
    for (int64_t id; samples_reader_next(&excerpt->samples, &id) > 0 &&
                     budget_spend(&excerpt->budget, samples->count);) {
        const struct reel_series *series = map_get(&run->series_by_id, (uint64_t)id);
        int64_t margin = series ? series->timeout : DEVICE_MARGIN_NS;
        if (samples->items[0].time <= run->to + (series ? series->delay : 0) + margin &&
            samples->items[samples->count - 1].time >= run->from - margin &&
            (series || codec_is(parsed, &device_samples_schema)))
            return true;
    }
    return false;
}

/* Whether any of the rows that end at `ends` reaches into the cut. */
static bool excerpt_wants_rows(struct excerpt *excerpt, struct bytes ends, struct bytes durations)
{
    struct column_reader times = column_read(ends), lengths = column_read(durations);
    for (int64_t end, length = 0; budget_spend(&excerpt->budget, 1) && column_next(&times, &end);) {
        column_next(&lengths, &length);
        if (end >= excerpt->run->from && time_is_sane(end) && time_is_sane(length) &&
            end - length <= excerpt->run->to)
            return true;
    }
    return false;
}

/* Whether any of the weighted ranges that end at `ends` may reach into the cut. */
static bool excerpt_wants_weights(struct excerpt *excerpt, struct bytes ends)
{
    const struct run *run = excerpt->run;
    struct column_reader times = column_read(ends);
    for (int64_t end; budget_spend(&excerpt->budget, 1) && column_next(&times, &end);)
        if (end >= run->from && run->ranges.count > 0 &&
            end <= run->ranges.items[run->ranges.count - 1].end)
            return true;
    return false;
}

static bool excerpt_wants_spans(struct excerpt *excerpt, const struct kernels_record *spans)
{
    struct column_reader starts = column_read(spans->starts),
                         lengths = column_read(spans->durations);
    for (int64_t start, length; budget_spend(&excerpt->budget, 1) && column_next(&starts, &start) &&
                                column_next(&lengths, &length);)
        if (time_is_sane(start) && time_is_sane(length) &&
            run_reaches(excerpt->run, start, start + length))
            return true;
    return false;
}

static bool excerpt_wants(struct excerpt *excerpt, struct parsed *parsed)
{
    struct ranges_record ranges;
    struct weights_record weights;
    struct numbers_record numbers;
    struct kernels_record kernels;
    struct calls_record calls;
    struct stacks_record stacks;
    struct progress_record timed; /* reads the `time` of any record */
    if (codec_is(parsed, &samples_schema) || codec_is(parsed, &device_samples_schema))
        return excerpt_wants_samples(excerpt, parsed);
    if (codec_is(parsed, &ranges_schema))
        return codec_decode(parsed, &ranges_schema, &ranges) == 0 &&
               excerpt_wants_rows(excerpt, ranges.ends, ranges.durations);
    if (codec_is(parsed, &weights_schema))
        return codec_decode(parsed, &weights_schema, &weights) == 0 &&
               excerpt_wants_weights(excerpt, weights.ends);
    if (codec_is(parsed, &kernels_schema) || codec_is(parsed, &copies_schema))
        return codec_decode(parsed, &kernels_schema, &kernels) == 0 &&
               excerpt_wants_rows(excerpt, kernels.launches, (struct bytes){0});
    if (codec_is(parsed, &stacks_schema))
        return codec_decode(parsed, &stacks_schema, &stacks) == 0 && time_is_sane(stacks.time) &&
               time_is_sane(stacks.span) &&
               run_reaches(excerpt->run, stacks.time, stacks.time + stacks.span);
    if (codec_is(parsed, &spans_schema))
        return codec_decode(parsed, &spans_schema, &kernels) == 0 &&
               (excerpt_wants_rows(excerpt, kernels.launches, (struct bytes){0}) ||
                excerpt_wants_spans(excerpt, &kernels));
    if (codec_is(parsed, &calls_schema))
        return codec_decode(parsed, &calls_schema, &calls) == 0 &&
               excerpt_wants_rows(excerpt, calls.ends, calls.durations);
    if (codec_is(parsed, &values_schema) || codec_is(parsed, &counts_schema))
        return codec_decode(parsed, &values_schema, &numbers) == 0 &&
               excerpt_wants_rows(excerpt, numbers.times, (struct bytes){0});
    if (codec_is(parsed, &mark_schema) || codec_is(parsed, &event_schema))
        return codec_decode(parsed, &progress_schema, &timed) == 0 &&
               run_holds(excerpt->run, timed.time);
    if (codec_is(parsed, &shared_schema))
        return codec_decode(parsed, &progress_schema, &timed) == 0 &&
               timed.time <= excerpt->run->to;
    return !codec_is(parsed, &header_schema) && !codec_is(parsed, &state_schema) &&
           !codec_is(parsed, &progress_schema) && !codec_is(parsed, &revised_schema);
}

static int excerpt_write(struct excerpt *excerpt)
{
    CLEANUP(scan_deinit) struct scan scan;
    scan_init(&scan, excerpt->run, 0, NULL);
    struct reel_reader *reader = &scan.reader;
    excerpt->budget = budget_for(excerpt->run->size);

    int r = excerpt_begin(excerpt);
    while (r == 0) {
        struct bytes rest = reader->rest;
        int64_t frame = reader->intact_end;
        if ((r = scan_next(&scan)) <= 0 || reader->frame_offset >= excerpt->run->size)
            return r < 0 ? r : excerpt_flush(excerpt);

        /* Copied as they are, records keep the keys that this version does not know. */
        if (reader->intact_end != frame)
            rest = buffer_bytes(&reader->frame);
        if (excerpt_wants(excerpt, &reader->record))
            buffer_append(&excerpt->records, rest.data, rest.size - reader->rest.size);
        if (excerpt->budget.steps < 0)
            return -EFBIG;
        r = excerpt->records.size > FRAME_SIZE ? excerpt_flush(excerpt) : 0;
    }
    return r;
}

static int excerpt_add_run(void *context, struct run *run)
{
    struct excerpt *excerpt = context;
    excerpt->run = run;
    run_note_warnings(run);
    bool whole = run->from == run->start && run->to == run->end;
    if (!(excerpt->context = ZSTD_createCCtx()))
        return -ENOMEM;
    int r = whole ? stream_copy(excerpt->out, run->fd, run->size) : excerpt_write(excerpt);
    if (r < 0 || run->stop || run->snapshot || run->lacks_end)
        return r;

    /* Without this record, a reader would take the file for a plain copy of a live reel. */
    codec_encode(&excerpt->records, &snapshot_schema, &(struct progress_record){run->end});
    return excerpt_flush(excerpt);
}

static int reel_write(const opened_reels *reels, struct cut cut, const struct output_file *output)
{
    size_t runs = 0;
    ARRAY_FOREACH(reel, reels)
        runs += reel->fd >= 0; /* the others only warn of files that were not read */
    if (runs > 1)
        return fail_usage("a reel holds one run, and %zu were given; export each by itself", runs);
    CLEANUP(excerpt_deinit) struct excerpt excerpt = {.out = output->stream};
    return runs_visit(reels, cut, output, excerpt_add_run, &excerpt);
}

const struct format format_reel = {
    .name = "reel", .extension = ".reel", .binary = true, .write = reel_write};
