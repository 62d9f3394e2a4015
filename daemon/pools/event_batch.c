#include "daemon/pools/event_batch.h"

#include "proto/base/text.h"

#define NAMES_PER_RECORD 1024

/* Rows that are gathered before each column takes its share. They fit the nearest cache. */
#define BLOCK_ROWS 256
#define RANGE_COLUMNS 5

const struct schema *const event_schemas[EVENT_KINDS] = {
    [POOL_RANGE] = &ranges_schema,   [POOL_VALUE] = &values_schema, [POOL_COUNT] = &counts_schema,
    [POOL_KERNEL] = &kernels_schema, [POOL_COPY] = &copies_schema,  [POOL_CALL] = &calls_schema,
    [POOL_SPAN] = &spans_schema,
};

static size_t block_fill(int64_t block[RANGE_COLUMNS][BLOCK_ROWS], struct plain_stretch stretch,
                         struct pool_span span, uint64_t first, size_t most)
{
    int64_t *threads = block[0], *depths = block[1], *names = block[2], *ends = block[3],
            *durations = block[4];
    for (size_t row = 0; row < most; row++) {
        const volatile struct pool_event *event = &span.slots[(first + row) & span.mask];
        uint64_t start = event->start, end = event->tick;
        unsigned name = event->name;
        if (event->kind != POOL_RANGE || name >= stretch.names || start < stretch.from ||
            end < start || end >= stretch.end.tick)
            return row;

        threads[row] = event->thread;
        depths[row] = event->depth;
        names[row] = name;
        ends[row] = stretch_time(&stretch.end, end);
        durations[row] = ends[row] - stretch_time(&stretch.end, start);
    }
    return most;
}

size_t event_batch_add_plain(struct event_batch *batch, const struct plain_stretch *stretch,
                             struct pool_span span, uint64_t first, size_t most)
{
    struct record_rows *ranges = &batch->events[POOL_RANGE];
    int64_t block[RANGE_COLUMNS][BLOCK_ROWS];
    size_t taken = 0, rows;
    do {
        rows = block_fill(block, *stretch, span, first + taken, MIN(most - taken, BLOCK_ROWS));
        for (size_t i = 0; i < RANGE_COLUMNS; i++)
            column_put_all(&ranges->columns[i], block[i], rows);
        taken += rows;
    } while (rows == BLOCK_ROWS);
    ranges->count += taken;
    return taken;
}

static const char *event_batch_name(const struct event_batch *batch, size_t place)
{
    return (const char *)batch->texts.data + batch->starts.items[place];
}

int64_t event_batch_add_name(struct event_batch *batch, const char *text, size_t length)
{
    size_t start = batch->texts.size, place = batch->starts.count;
    text_append_valid(&batch->texts, text, length);
    buffer_append(&batch->texts, "", 1);
    batch->texts.failed |= ARRAY_PUSH(&batch->starts, (uint32_t)start) < 0;
    if (batch->texts.failed)
        return batch->first_name;

    uint32_t *recent = &batch->recent[text_hash(text, length) % BATCH_RECENT_NAMES];
    if (*recent < place &&
        strcmp(event_batch_name(batch, *recent), event_batch_name(batch, place)) == 0) {
        batch->texts.size = start;
        batch->starts.count = place;
    } else {
        *recent = (uint32_t)place;
    }
    return batch->first_name + *recent;
}

void event_batch_write_names(struct event_batch *batch, struct buffer *out, int64_t process)
{
    out->failed |= batch->texts.failed;
    for (size_t at = 0; !out->failed && at < batch->starts.count; at += NAMES_PER_RECORD) {
        const char *names[NAMES_PER_RECORD];
        size_t count = MIN(batch->starts.count - at, NAMES_PER_RECORD);
        for (size_t i = 0; i < count; i++)
            names[i] = event_batch_name(batch, at + i);
        struct names_record record = {process, batch->first_name + (int64_t)at, {names, count}};
        codec_encode(out, &names_schema, &record);
    }
    batch->first_name += (int64_t)batch->starts.count;
    batch->starts.count = 0;
    buffer_clear(&batch->texts);
}

void event_batch_write_events(struct event_batch *batch, struct buffer *out, int64_t process)
{
    for (size_t kind = 0; kind < EVENT_KINDS; kind++)
        record_rows_flush(&batch->events[kind], event_schemas[kind], process, out);
    record_rows_flush(&batch->weights, &weights_schema, process, out);
}

void event_batch_deinit(struct event_batch *batch)
{
    for (size_t kind = 0; kind < EVENT_KINDS; kind++)
        record_rows_deinit(&batch->events[kind]);
    record_rows_deinit(&batch->weights);
    record_rows_deinit(&batch->scratch);
    buffer_deinit(&batch->texts);
    ARRAY_FREE(&batch->starts);
}
