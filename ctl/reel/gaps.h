/* Stretches of a run for which data is missing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/base/array.h"

#define GAP_ALL (-1)

struct gap {
    int64_t start, end;
    int gpu, metric; /* numbers in the run, or GAP_ALL */
    const char *reason;
    int64_t reach; /* after gaps_tidy: the latest end so far among gaps of this GPU and metric */
};

typedef ARRAY_OF(struct gap) gap_array;

/* Sorts by GPU, metric and start, and joins gaps that continue each other for the same reason. */
void gaps_tidy(gap_array *gaps);

/* Whether the GPU's metric has a gap in that time. Call gaps_tidy first. */
bool gaps_touch(const gap_array *gaps, int gpu, int metric, int64_t start, int64_t end);
