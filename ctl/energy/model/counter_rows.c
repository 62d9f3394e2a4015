#include "ctl/energy/model/counter_rows.h"

#include <math.h>

#include "proto/counters.h"

/* Only a GPU whose power is missing gathers so many rows. Later ones are left out. */
#define ROWS_MAX (1 << 21)

/* A higher value is false. */
#define VALUE_MAX 100

static const struct {
    const char *name;
    double peak;
} predictors[PREDICTORS] = {
    {"compute.active", 1}, {"compute.occupancy", 1},  {"matrix.active", 1},
    {"vector.active", 1},  {"compute.throughput", 1}, {"memory.throughput", 1},
    {"memory.read", 2e12}, {"memory.write", 2e12},
};

size_t counter_rows_find(const counter_rows *rows, int64_t time)
{
    return ARRAY_BISECT(row, rows, row->end <= time);
}

/* A sample's length may differ a little from the interval, so a row starts where the last ended. */
static void counter_rows_append(counter_rows *rows, int64_t end, int64_t length)
{
    int64_t reached = rows->count > 0 ? rows->items[rows->count - 1].end : -2 * TIME_LIMIT;
    struct counter_row row = {.start = end - reached < length + length / 2 ? reached : end - length,
                              .end = end};
    for (size_t i = 0; i < PREDICTORS; i++)
        row.values[i] = NAN;
    ARRAY_PUSH(rows, row);
}

void counter_rows_take(counter_rows *rows, const struct run *run, const struct readings *readings)
{
    const struct reel_series *series = readings->series;
    const char *name = texts_get(&run->metrics, (size_t)series->channel->metric);
    int64_t length = series->record.window_ns;
    size_t predictor = 0;
    while (predictor < PREDICTORS && !text_equal(predictors[predictor].name, name))
        predictor++;
    if (predictor == PREDICTORS || length < COUNTER_INTERVAL_MIN_NS / 2 || length > ROW_MAX_NS)
        return;

    size_t at = counter_rows_find(rows, readings->times[0]);
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        int64_t end = readings->times[i] + length / 2;
        double value = readings->values[i] / predictors[predictor].peak;
        while (at < rows->count && rows->items[at].end < end)
            at++;
        if (at == rows->count && at < ROWS_MAX)
            counter_rows_append(rows, end, length);
        if (at < rows->count && rows->items[at].end == end && value >= 0 && value <= VALUE_MAX)
            rows->items[at].values[predictor] = (float)value;
    }
}
