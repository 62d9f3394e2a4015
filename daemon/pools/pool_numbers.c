#include "daemon/pools/pool_numbers.h"

int numbers_put(struct number_columns *columns, int64_t name, int64_t time, double number)
{
    column_put(&columns->names, name);
    column_put(&columns->times, time);
    return ARRAY_PUSH(&columns->numbers, number);
}

void numbers_write(struct number_columns *columns, const struct schema *schema, struct buffer *out,
                   int64_t process)
{
    struct numbers_record record = {
        .process = process,
        .names = column_finish(&columns->names, &out->failed),
        .times = column_finish(&columns->times, &out->failed),
        .numbers = {columns->numbers.items, columns->numbers.count},
    };
    if (record.numbers.count > 0)
        codec_encode(out, schema, &record);
    column_clear(&columns->names);
    column_clear(&columns->times);
    columns->numbers.count = 0;
}

void number_columns_deinit(struct number_columns *columns)
{
    column_deinit(&columns->names);
    column_deinit(&columns->times);
    ARRAY_FREE(&columns->numbers);
}
