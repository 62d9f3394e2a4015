/* One GPU's hardware counters, side by side for each of their samples. */
#pragma once

#include "ctl/reel/stream.h"

/* The counters that predict power. The first is compute.active, without which none is used. */
#define PREDICTORS 8

/* Slower counters are no finer than a sample of power, and are not kept. */
#define ROW_MAX_NS (10 * NS_PER_MS)

struct counter_row {
    int64_t start, end;
    float values[PREDICTORS]; /* about 1 at the GPU's peak; NAN where a counter has no sample */
};

/* By time, not overlapping. */
typedef ARRAY_OF(struct counter_row) counter_rows;

/* For readings of any channel of the GPU. */
void counter_rows_take(counter_rows *rows, const struct run *run, const struct readings *readings);

/* The index of the first row that ends after `time`, or the count. */
size_t counter_rows_find(const counter_rows *rows, int64_t time);
