#include "daemon/storage/fold.h"

#include "proto/base/map.h"
#include "proto/base/text.h"
#include "proto/samples.h"

#define PILE_FIELDS_MAX 9

/* Room for a whole fold at the default interval, so that most strands never have to move. */
#define STRAND_SAMPLES 224

/* The records that belong to a process, whose id comes first in each. */
union of_process {
    int64_t process;
    struct ranges_record ranges;
    struct numbers_record numbers;
    struct kernels_record kernels;
    struct calls_record calls;
    struct open_record open;
    struct cursor_record cursor;
};

static const struct pile_kind {
    const struct schema *schema;
    bool replaces; /* the one before; otherwise its rows follow that one's */
} pile_kinds[] = {
    {&ranges_schema, false},  {&values_schema, false}, {&counts_schema, false},
    {&kernels_schema, false}, {&copies_schema, false}, {&calls_schema, false},
    {&open_schema, true},     {&cursor_schema, true},
};

/* One process's records of one kind. */
struct pile {
    const struct pile_kind *kind;
    int64_t process;
    struct bytes last;
    struct column_writer columns[PILE_FIELDS_MAX]; /* by field */
    ARRAY_OF(double) numbers;
    size_t rows;
};

/* One series' samples. */
struct strand {
    int64_t series;
    sample_array samples;
    bool fine; /* not all its times are multiples of SAMPLE_GRAIN_NS */
};

struct fold {
    struct buffer *out;
    struct parsed record;
    struct samples_reader reader;
    struct bytes progress;

    /* What waits to be written. */
    ARRAY_OF(struct pile *) piles;
    ARRAY_OF(struct strand *) strands;
    struct map pile_by_key, strand_by_series;
    size_t samples;
};

static void fold_forget(struct fold *fold)
{
    ARRAY_FOREACH(pile, &fold->piles) {
        for (size_t i = 0; i < PILE_FIELDS_MAX; i++)
            column_deinit(&(*pile)->columns[i]);
        ARRAY_FREE(&(*pile)->numbers);
    }
    ARRAY_FOREACH(strand, &fold->strands)
        ARRAY_FREE(&(*strand)->samples);
    ARRAY_FREE(&fold->piles);
    ARRAY_FREE(&fold->strands);
    map_free_all(&fold->pile_by_key);
    map_free_all(&fold->strand_by_series);
    fold->samples = 0;
}

static void fold_deinit(struct fold *fold)
{
    fold_forget(fold);
    samples_reader_deinit(&fold->reader);
    parsed_deinit(&fold->record);
}

/* Series that were read at the same times come together, and so share them. */
static int strand_compare(const void *left, const void *right)
{
    const struct strand *a = *(struct strand *const *)left, *b = *(struct strand *const *)right;
    return ORDER(a->samples.count, b->samples.count)
               ?: ORDER(a->samples.items->time, b->samples.items->time)
                      ?: ORDER(a->series, b->series);
}

static void fold_put_samples(struct fold *fold, bool coarse)
{
    CLEANUP(samples_writer_deinit) struct samples_writer writer = {.coarse = coarse};
    struct samples_record record;
    ARRAY_FOREACH(strand, &fold->strands)
        if ((*strand)->fine != coarse)
            samples_writer_add(&writer, (*strand)->series, (*strand)->samples.items,
                               (*strand)->samples.count);
    fold->out->failed |= samples_writer_finish(&writer, &record) < 0;
    if (writer.rows > 0)
        codec_encode(fold->out, &samples_schema, &record);
}

static void pile_put(struct pile *pile, struct buffer *out)
{
    const struct schema *schema = pile->kind->schema;
    if (pile->kind->replaces) {
        buffer_append(out, pile->last.data, pile->last.size);
        return;
    }

    union of_process record;
    memset(&record, 0, sizeof(record));
    record.process = pile->process;
    for (size_t i = 0; i < schema->field_count; i++) {
        void *member = (char *)&record + schema->fields[i].offset;
        if (schema->fields[i].type == FIELD_BYTES)
            *(struct bytes *)member = column_finish(&pile->columns[i], &out->failed);
        else if (schema->fields[i].type == FIELD_DOUBLES)
            *(double_list *)member = (double_list){pile->numbers.items, pile->numbers.count};
    }
    codec_encode(out, schema, &record);
}

/* In the order of their kinds, so that what is open follows what has ended. */
static void fold_flush(struct fold *fold)
{
    ARRAY_SORT(&fold->strands, strand_compare);
    fold_put_samples(fold, false);
    fold_put_samples(fold, true);
    for (size_t i = 0; i < COUNT_OF(pile_kinds); i++)
        ARRAY_FOREACH(pile, &fold->piles)
            if ((*pile)->kind == &pile_kinds[i])
                pile_put(*pile, fold->out);
    fold_forget(fold);
}

static struct strand *fold_strand(struct fold *fold, int64_t series)
{
    struct strand *strand = map_get(&fold->strand_by_series, (uint64_t)series);
    if (strand)
        return strand;
    if (!(strand = map_add_new(&fold->strand_by_series, (uint64_t)series, sizeof(*strand))))
        return NULL;
    strand->series = series;
    return ARRAY_PUSH(&fold->strands, strand) < 0 ? NULL : strand;
}

static int fold_take_samples(struct fold *fold)
{
    const sample_array *read = &fold->reader.samples;
    struct samples_record record;
    int r = codec_decode(&fold->record, &samples_schema, &record);
    if (r < 0)
        return r;

    samples_reader_start(&fold->reader, &record);
    for (int64_t series; (r = samples_reader_next(&fold->reader, &series)) > 0;) {
        if ((fold->samples += read->count) > RECORD_ROWS_MAX)
            return -E2BIG;
        struct strand *strand = fold_strand(fold, series);
        sample_array *kept = strand ? &strand->samples : NULL;
        if (!kept || (kept->count + read->count > kept->capacity &&
                      ARRAY_RESERVE(kept, kept->count + MAX(read->count, STRAND_SAMPLES)) < 0))
            return -ENOMEM;
        memcpy(kept->items + kept->count, read->items, read->count * sizeof(*read->items));
        kept->count += read->count;
        for (size_t i = 0; i < read->count && !strand->fine; i++)
            strand->fine = read->items[i].time % SAMPLE_GRAIN_NS != 0;
    }
    return r;
}

static struct pile *fold_pile(struct fold *fold, const struct pile_kind *kind, int64_t process)
{
    uint64_t key = (uint64_t)process * COUNT_OF(pile_kinds) + (uint64_t)(kind - pile_kinds);
    struct pile *pile = map_get(&fold->pile_by_key, key);
    if (pile)
        return pile;
    if (!(pile = map_add_new(&fold->pile_by_key, key, sizeof(*pile))))
        return NULL;
    *pile = (struct pile){.kind = kind, .process = process};
    return ARRAY_PUSH(&fold->piles, pile) < 0 ? NULL : pile;
}

/* Gives the number of rows that it added, which is more than `most` if there are too many. */
static size_t column_append(struct column_writer *writer, struct bytes column, size_t most)
{
    struct column_reader reader = column_read(column);
    size_t rows = 0;
    for (int64_t value; rows <= most && column_next(&reader, &value); rows++)
        column_put(writer, value);
    return rows;
}

static int pile_add_rows(struct pile *pile, const union of_process *record)
{
    const struct schema *schema = pile->kind->schema;
    size_t most = RECORD_ROWS_MAX - pile->rows, rows = 0;
    if (schema->field_count > PILE_FIELDS_MAX)
        return -E2BIG;

    for (size_t i = 0; i < schema->field_count; i++) {
        const void *member = (const char *)record + schema->fields[i].offset;
        size_t added;
        if (schema->fields[i].type == FIELD_BYTES) {
            added = column_append(&pile->columns[i], *(const struct bytes *)member, most);
        } else if (schema->fields[i].type == FIELD_DOUBLES) {
            ARRAY_FOREACH(number, (const double_list *)member)
                if (ARRAY_PUSH(&pile->numbers, *number) < 0)
                    return -ENOMEM;
            added = ((const double_list *)member)->count;
        } else {
            continue;
        }
        if (added == 0 || added > most || (rows > 0 && added != rows))
            return -EBADMSG;
        rows = added;
    }
    pile->rows += rows;
    return 0;
}

/* Whether the record ends something, and so must follow the data that waits: a series as it was
 * described, a process, or the run. A checkpoint may follow ends that were never written. */
static bool fold_meets_an_end(struct fold *fold)
{
    struct parsed *parsed = &fold->record;
    struct series_record series;
    struct process_record process;
    struct ranges_record ranges;
    struct state_record state;
    if (codec_is(parsed, &header_schema))
        return true;
    if (codec_is(parsed, &series_schema))
        return codec_decode(parsed, &series_schema, &series) < 0 ||
               map_get(&fold->strand_by_series, (uint64_t)series.id);
    if (codec_is(parsed, &process_schema))
        return codec_decode(parsed, &process_schema, &process) < 0 || process.left;
    if (codec_is(parsed, &ranges_schema))
        return codec_decode(parsed, &ranges_schema, &ranges) < 0 || ranges.unfinished;
    return codec_is(parsed, &state_schema) && (codec_decode(parsed, &state_schema, &state) < 0 ||
                                               text_equal(state.state, STATE_STOPPED));
}

static int fold_take_of_process(struct fold *fold, const struct pile_kind *kind, struct bytes whole)
{
    union of_process record;
    int r = codec_decode(&fold->record, kind->schema, &record);
    if (r < 0)
        return r;
    struct pile *pile = fold_pile(fold, kind, record.process);
    if (!pile)
        return -ENOMEM;
    pile->last = whole;
    return kind->replaces ? 0 : pile_add_rows(pile, &record);
}

static int fold_take(struct fold *fold, struct bytes whole)
{
    if (codec_is(&fold->record, &samples_schema))
        return fold_take_samples(fold);
    if (codec_is(&fold->record, &progress_schema)) {
        fold->progress = whole;
        return 0;
    }

    if (fold_meets_an_end(fold))
        fold_flush(fold);
    else
        for (size_t i = 0; i < COUNT_OF(pile_kinds); i++)
            if (codec_is(&fold->record, pile_kinds[i].schema))
                return fold_take_of_process(fold, &pile_kinds[i], whole);
    buffer_append(fold->out, whole.data, whole.size);
    return 0;
}

void fold_records(struct buffer *out, struct bytes records)
{
    CLEANUP(fold_deinit) struct fold fold = {.out = out};
    size_t start = out->size;
    for (struct bytes rest = records; rest.size > 0;) {
        const uint8_t *at = rest.data;
        if (codec_parse(&fold.record, &rest) < 0 ||
            fold_take(&fold, (struct bytes){at, (size_t)(rest.data - at)}) < 0) {
            out->size = start;
            buffer_append(out, records.data, records.size);
            return;
        }
    }
    fold_flush(&fold);
    buffer_append(out, fold.progress.data, fold.progress.size);
}
