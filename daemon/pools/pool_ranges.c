#include "daemon/pools/pool_ranges.h"

#include "proto/records.h"

/* Rows that are gathered before each column takes its share. They fit the nearest cache. */
#define BATCH_ROWS 256

struct batch {
    int64_t threads[BATCH_ROWS], depths[BATCH_ROWS], names[BATCH_ROWS], ends[BATCH_ROWS],
        durations[BATCH_ROWS];
};

void ranges_put(struct range_columns *columns, uint32_t thread, unsigned depth, int64_t name,
                int64_t start, int64_t end)
{
    column_put(&columns->threads, thread);
    column_put(&columns->depths, depth);
    column_put(&columns->names, name);
    column_put(&columns->times, end);
    column_put(&columns->durations, end - start);
    columns->rows++;
}

static size_t batch_fill(struct batch *batch, struct plain_stretch stretch, struct pool_span span,
                         uint64_t first, size_t most)
{
    for (size_t row = 0; row < most; row++) {
        const volatile struct pool_event *event = &span.slots[(first + row) & span.mask];
        uint64_t start = event->start, end = event->tick;
        unsigned name = event->name;
        if (event->kind != POOL_RANGE || name >= stretch.names || start < stretch.from ||
            end < start || end >= stretch.end.tick)
            return row;

        batch->threads[row] = event->thread;
        batch->depths[row] = event->depth;
        batch->names[row] = name;
        batch->ends[row] = stretch_time(&stretch.end, end);
        batch->durations[row] = batch->ends[row] - stretch_time(&stretch.end, start);
    }
    return most;
}

size_t ranges_take_plain(struct range_columns *columns, const struct plain_stretch *stretch,
                         struct pool_span span, uint64_t first, size_t most)
{
    struct batch batch;
    size_t taken = 0, rows;
    do {
        rows = batch_fill(&batch, *stretch, span, first + taken, MIN(most - taken, BATCH_ROWS));
        column_put_all(&columns->threads, batch.threads, rows);
        column_put_all(&columns->depths, batch.depths, rows);
        column_put_all(&columns->names, batch.names, rows);
        column_put_all(&columns->times, batch.ends, rows);
        column_put_all(&columns->durations, batch.durations, rows);
        taken += rows;
    } while (rows == BATCH_ROWS);
    columns->rows += taken;
    return taken;
}

void ranges_write(struct range_columns *columns, struct buffer *out, int64_t process,
                  bool unfinished)
{
    struct ranges_record record = {
        .process = process,
        .unfinished = unfinished,
        .threads = column_finish(&columns->threads, &out->failed),
        .depths = column_finish(&columns->depths, &out->failed),
        .names = column_finish(&columns->names, &out->failed),
        .ends = column_finish(&columns->times, &out->failed),
        .durations = column_finish(&columns->durations, &out->failed),
    };
    if (columns->rows > 0)
        codec_encode(out, &ranges_schema, &record);
    range_columns_clear(columns);
}

void range_columns_clear(struct range_columns *columns)
{
    column_clear(&columns->threads);
    column_clear(&columns->depths);
    column_clear(&columns->names);
    column_clear(&columns->times);
    column_clear(&columns->durations);
    columns->rows = 0;
}

void range_columns_deinit(struct range_columns *columns)
{
    column_deinit(&columns->threads);
    column_deinit(&columns->depths);
    column_deinit(&columns->names);
    column_deinit(&columns->times);
    column_deinit(&columns->durations);
}
