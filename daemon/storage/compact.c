#include "daemon/storage/compact.h"

#include "daemon/record_rows.h"
#include "proto/base/map.h"
#include "proto/base/text.h"
#include "proto/samples.h"

/* A merged series gets room for the frames of a full spool at once, so that it seldom has to move.
 * Series that are read faster than the default interval grow by smaller steps. */
#define SPOOL_FRAMES 44
#define SAMPLES_STEP_MAX 224

static const struct merged_record_kind {
    const struct schema *schema;
    bool replaces; /* a later record replaces an earlier one, rather than adding rows to it */
} merged_record_kinds[] = {
    {&ranges_schema, false},  {&values_schema, false},  {&counts_schema, false},
    {&kernels_schema, false}, {&copies_schema, false},  {&calls_schema, false},
    {&spans_schema, false},   {&weights_schema, false}, {&open_schema, true},
    {&cursor_schema, true},
};

/* One process's records of one kind. */
struct merged_record {
    const struct merged_record_kind *kind;
    int64_t process;
    struct bytes last;
    struct record_rows rows;
};

/* One series' samples. */
struct merged_series {
    int64_t series;
    sample_array samples;
    bool of_device; /* it came in "device_samples" */
    bool fine;      /* not all its times are multiples of SAMPLE_GRAIN_NS */
};

struct compactor {
    struct buffer *out;
    struct parsed record;
    struct samples_reader reader;
    struct bytes progress;

    /* What waits to be written. */
    ARRAY_OF(struct merged_record *) merged_records;
    ARRAY_OF(struct merged_series *) all_series;
    struct map records_by_key, series_by_id;
    size_t samples;
};

static void compact_forget(struct compactor *compactor)
{
    ARRAY_FOREACH(merged, &compactor->merged_records)
        record_rows_deinit(&(*merged)->rows);
    ARRAY_FOREACH(merged, &compactor->all_series)
        ARRAY_FREE(&(*merged)->samples);
    ARRAY_FREE(&compactor->merged_records);
    ARRAY_FREE(&compactor->all_series);
    map_free_all(&compactor->records_by_key);
    map_free_all(&compactor->series_by_id);
    compactor->samples = 0;
}

static void compact_deinit(struct compactor *compactor)
{
    compact_forget(compactor);
    samples_reader_deinit(&compactor->reader);
    parsed_deinit(&compactor->record);
}

/* Sorts series that were read at the same times next to each other, so that they share those times.
 */
static int merged_series_compare(const void *left, const void *right)
{
    const struct merged_series *a = *(struct merged_series *const *)left,
                               *b = *(struct merged_series *const *)right;
    return ORDER(a->samples.count, b->samples.count)
               ?: ORDER(a->samples.items->time, b->samples.items->time)
                      ?: ORDER(a->series, b->series);
}

static void compact_put_samples(struct compactor *compactor, bool of_devices, bool coarse)
{
    CLEANUP(samples_writer_deinit) struct samples_writer writer = {.coarse = coarse};
    struct samples_record record;
    ARRAY_FOREACH(merged, &compactor->all_series)
        if ((*merged)->of_device == of_devices && (*merged)->fine != coarse)
            samples_writer_add(&writer, (*merged)->series, (*merged)->samples.items,
                               (*merged)->samples.count);
    compactor->out->failed |= samples_writer_finish(&writer, &record) < 0;
    if (writer.rows > 0)
        codec_encode(compactor->out, of_devices ? &device_samples_schema : &samples_schema,
                     &record);
}

static void merged_record_put(struct merged_record *merged, struct buffer *out)
{
    if (merged->kind->replaces)
        buffer_append(out, merged->last.data, merged->last.size);
    else
        record_rows_flush(&merged->rows, merged->kind->schema, merged->process, out);
}

/* Writes the merged records in the order of their kinds, so that open ranges follow ended ranges.
 */
static void compact_flush(struct compactor *compactor)
{
    ARRAY_SORT(&compactor->all_series, merged_series_compare);
    for (int of_devices = 0; of_devices <= 1; of_devices++) {
        compact_put_samples(compactor, of_devices, false);
        compact_put_samples(compactor, of_devices, true);
    }
    for (size_t i = 0; i < COUNT_OF(merged_record_kinds); i++)
        ARRAY_FOREACH(merged, &compactor->merged_records)
            if ((*merged)->kind == &merged_record_kinds[i])
                merged_record_put(*merged, compactor->out);
    compact_forget(compactor);
}

static struct merged_series *compactor_get_series(struct compactor *compactor, int64_t series)
{
    struct merged_series *merged = map_get(&compactor->series_by_id, (uint64_t)series);
    if (merged)
        return merged;
    if (!(merged = map_add_new(&compactor->series_by_id, (uint64_t)series, sizeof(*merged))))
        return NULL;
    merged->series = series;
    return ARRAY_PUSH(&compactor->all_series, merged) < 0 ? NULL : merged;
}

static int compact_take_samples(struct compactor *compactor)
{
    const sample_array *read = &compactor->reader.samples;
    struct samples_record record;
    int r = codec_decode(&compactor->record, &samples_schema, &record);
    if (r < 0)
        return r;

    samples_reader_start(&compactor->reader, &record);
    for (int64_t series; (r = samples_reader_next(&compactor->reader, &series)) > 0;) {
        if ((compactor->samples += read->count) > RECORD_ROWS_MAX)
            return -E2BIG;
        struct merged_series *merged = compactor_get_series(compactor, series);
        sample_array *kept = merged ? &merged->samples : NULL;
        size_t step = MAX(read->count, MIN(read->count * SPOOL_FRAMES, SAMPLES_STEP_MAX));
        if (!kept || (kept->count + read->count > kept->capacity &&
                      ARRAY_RESERVE(kept, kept->count + step) < 0))
            return -ENOMEM;
        memcpy(kept->items + kept->count, read->items, read->count * sizeof(*read->items));
        kept->count += read->count;
        merged->of_device = codec_is(&compactor->record, &device_samples_schema);
        for (size_t i = 0; i < read->count && !merged->fine; i++)
            merged->fine = read->items[i].time % SAMPLE_GRAIN_NS != 0;
    }
    return r;
}

static struct merged_record *compactor_get_record(struct compactor *compactor,
                                                  const struct merged_record_kind *kind,
                                                  int64_t process)
{
    uint64_t key =
        (uint64_t)process * COUNT_OF(merged_record_kinds) + (uint64_t)(kind - merged_record_kinds);
    struct merged_record *merged = map_get(&compactor->records_by_key, key);
    if (merged)
        return merged;
    if (!(merged = map_add_new(&compactor->records_by_key, key, sizeof(*merged))))
        return NULL;
    *merged = (struct merged_record){.kind = kind, .process = process};
    return ARRAY_PUSH(&compactor->merged_records, merged) < 0 ? NULL : merged;
}

/* Whether the record ends something, and so must follow the data that waits: a series as it was
 * described, a process, or the run. A checkpoint may follow ends that were never written. */
static bool compact_must_flush_first(struct compactor *compactor)
{
    struct parsed *parsed = &compactor->record;
    struct series_record series;
    struct process_record process;
    struct ranges_record ranges;
    struct state_record state;
    if (codec_is(parsed, &header_schema))
        return true;
    if (codec_is(parsed, &series_schema) || codec_is(parsed, &device_series_schema))
        return codec_decode(parsed, &series_schema, &series) < 0 ||
               map_get(&compactor->series_by_id, (uint64_t)series.id);
    if (codec_is(parsed, &process_schema))
        return codec_decode(parsed, &process_schema, &process) < 0 || process.left;
    if (codec_is(parsed, &ranges_schema))
        return codec_decode(parsed, &ranges_schema, &ranges) < 0 || ranges.unfinished;
    return codec_is(parsed, &state_schema) && (codec_decode(parsed, &state_schema, &state) < 0 ||
                                               text_equal(state.state, STATE_STOPPED));
}

static int compact_take_process_data(struct compactor *compactor,
                                     const struct merged_record_kind *kind, struct bytes whole)
{
    union process_data record;
    int r = codec_decode(&compactor->record, kind->schema, &record);
    if (r < 0)
        return r;
    struct merged_record *merged = compactor_get_record(compactor, kind, record.process);
    if (!merged)
        return -ENOMEM;
    merged->last = whole;
    return kind->replaces ? 0 : record_rows_append(&merged->rows, kind->schema, &record);
}

static int compact_take(struct compactor *compactor, struct bytes whole)
{
    if (codec_is(&compactor->record, &samples_schema) ||
        codec_is(&compactor->record, &device_samples_schema))
        return compact_take_samples(compactor);
    if (codec_is(&compactor->record, &progress_schema)) {
        compactor->progress = whole;
        return 0;
    }

    if (compact_must_flush_first(compactor))
        compact_flush(compactor);
    else
        for (size_t i = 0; i < COUNT_OF(merged_record_kinds); i++)
            if (codec_is(&compactor->record, merged_record_kinds[i].schema))
                return compact_take_process_data(compactor, &merged_record_kinds[i], whole);
    buffer_append(compactor->out, whole.data, whole.size);
    return 0;
}

void compact_records(struct buffer *out, struct bytes records)
{
    CLEANUP(compact_deinit) struct compactor compactor = {.out = out};
    size_t start = out->size;
    for (struct bytes rest = records; rest.size > 0;) {
        const uint8_t *at = rest.data;
        if (codec_parse(&compactor.record, &rest) < 0 ||
            compact_take(&compactor, (struct bytes){at, (size_t)(rest.data - at)}) < 0) {
            out->size = start;
            buffer_append(out, records.data, records.size);
            return;
        }
    }
    compact_flush(&compactor);
    buffer_append(out, compactor.progress.data, compactor.progress.size);
}
