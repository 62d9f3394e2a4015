/* Values and counts, on their way from a pool's rings into records. */
#pragma once

#include "proto/column.h"
#include "proto/records.h"

/* A zeroed one is empty. */
struct number_columns {
    struct column_writer names, times;
    ARRAY_OF(double) numbers;
};

/* Gives 0 or -ENOMEM. */
int numbers_put(struct number_columns *columns, int64_t name, int64_t time, double number);

/* Writes a record if there are any, and empties the columns. */
void numbers_write(struct number_columns *columns, const struct schema *schema, struct buffer *out,
                   int64_t process);

void number_columns_deinit(struct number_columns *columns);
