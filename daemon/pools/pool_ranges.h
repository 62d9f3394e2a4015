/* Ranges, on their way from a pool's rings into records. */
#pragma once

#include "daemon/pools/ticks.h"
#include "proto/column.h"
#include "proto/pool.h"

/* A zeroed one is empty. `times` are ends, or for open ranges starts. */
struct range_columns {
    struct column_writer threads, depths, names, times, durations;
    size_t rows;
};

/* Ticks at which ranges need no judging one by one: time runs evenly, and all of it is recorded. */
struct plain_stretch {
    uint64_t from;
    struct anchor end;
    uint32_t names; /* that the pool has */
};

void ranges_put(struct range_columns *columns, uint32_t thread, unsigned depth, int64_t name,
                int64_t start, int64_t end);

/* Takes up to `most` slots from `first` on, for as long as they are ranges that lie in the stretch,
 * and gives how many. Nearly all events of a busy thread go this way. */
size_t ranges_take_plain(struct range_columns *columns, const struct plain_stretch *stretch,
                         struct pool_span span, uint64_t first, size_t most);

/* Writes a record if there are any, and empties the columns. */
void ranges_write(struct range_columns *columns, struct buffer *out, int64_t process,
                  bool unfinished);

void range_columns_clear(struct range_columns *columns);
void range_columns_deinit(struct range_columns *columns);
