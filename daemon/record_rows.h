/* Builds a record that holds a process's events as columns, a row at a time. The record's schema
 * says which columns there are, and in what order. */
#pragma once

#include "proto/column.h"
#include "proto/records.h"

/* The records that belong to a process, whose id comes first in each. */
union process_data {
    int64_t process;
    struct ranges_record ranges;
    struct weights_record weights;
    struct numbers_record numbers;
    struct kernels_record kernels;
    struct calls_record calls;
    struct open_record open;
    struct cursor_record cursor;
};

/* As many columns as the largest of those records has room for. */
#define RECORD_COLUMNS_MAX ((sizeof(union process_data) - sizeof(int64_t)) / sizeof(struct bytes))

/* Zeroed rows are empty. Their memory is kept from one record to the next. */
struct record_rows {
    struct column_writer columns[RECORD_COLUMNS_MAX];
    ARRAY_OF(double) numbers; /* of a record that has a list of numbers beside its columns */
    size_t count;
};

/* Adds a row. The values are in the order of the schema's columns. */
#define RECORD_ROWS_PUT(rows, ...)                                                                 \
    record_rows_put(rows, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

static inline void record_rows_put(struct record_rows *rows, const int64_t *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        column_put(&rows->columns[i], values[i]);
    rows->count++;
}

/* Adds the rows of `record`. Gives 0, -ENOMEM, or -EBADMSG if its columns are empty, uneven or too
 * long. */
int record_rows_append(struct record_rows *rows, const struct schema *schema, const void *record);

/* Appends `record` to `out` with the rows as its columns, and empties the rows. */
void record_rows_write(struct record_rows *rows, const struct schema *schema, void *record,
                       struct buffer *out);

/* The same for a record that has only columns and a process. Without rows, nothing is written. */
void record_rows_flush(struct record_rows *rows, const struct schema *schema, int64_t process,
                       struct buffer *out);

void record_rows_deinit(struct record_rows *rows);
