/* A stretch of time over which a GPU's energy is known, but not how it is spread. */
#pragma once

#include <math.h>

#include "ctl/analysis/stream.h"

/* The share of a cell's energy that stays in doubt however long the range. */
#define MEASURED_BIAS 0.01

enum cell_kind {
    CELL_SHARP,   /* exactly what a characterised sensor averaged for one sample */
    CELL_SAMPLED, /* between two samples of any other power sensor */
    CELL_COUNTED, /* between two readings of a counter */
    CELL_BLIND,   /* a gap, whose energy only the counter knows */
    CELL_HELD,    /* a moment beside the first or last sample, at that sample's power */

    /* These take no time, and only count against a counter or for it. */
    CELL_LOST,   /* a step that tells nothing */
    CELL_FALLEN, /* a step that fell or jumped */
};

struct cell {
    int64_t start, end;
    double watts; /* the mean */
    double rise;  /* from start to end */
    float blur_s; /* how far the sensor can displace a change of power */
    enum cell_kind kind;
    float doubt_watts; /* how far off it is if another witness than its own sensor is right */
    bool reads_zero;   /* one of its samples of power was 0 W */
};

/* By time, not overlapping. */
typedef ARRAY_OF(struct cell) cell_array;

/* The mean power over a part of the cell. */
static inline double cell_watts(const struct cell *cell, int64_t start, int64_t end)
{
    if (cell->rise == 0)
        return cell->watts;
    double offset = (double)((start - cell->start) - (cell->end - end)) / 2;
    return cell->watts + cell->rise * offset / (double)(cell->end - cell->start);
}

static inline double cell_joules(const struct cell *cell, int64_t start, int64_t end)
{
    return cell_watts(cell, start, end) * seconds(end - start);
}

static inline double cell_high_watts(const struct cell *cell)
{
    return cell->watts + fabs(cell->rise) / 2;
}

/* What some cells say of a stretch of time. */
struct cover {
    double joules, low_watts, high_watts;
    double variance; /* of the joules, from what may have passed between point samples */
    float blur_s;
    int64_t length;
};

/* `*at` only moves forward, so stretches are asked for in order. */
struct cover cells_cover(const cell_array *cells, size_t *at, int64_t start, int64_t end);

/* A counter's first and last readings may lie a moment beyond the power samples. */
static inline bool cover_is_whole(const struct cover *cover, const struct cell *step)
{
    int64_t length = step->end - step->start;
    return cover->length > 0 && cover->length >= length - length / 20;
}

/* The index of the first cell from `from` on that ends after `time`, or the count. */
size_t cells_find(const cell_array *cells, size_t from, int64_t time);

/* These give 0 or -ENOMEM. Where a cell overlaps the last one, it is cut short. */
static inline int cells_append(cell_array *cells, struct cell cell)
{
    if (cells->count > 0)
        cell.start = MAX(cell.start, cells->items[cells->count - 1].end);
    return cell.end >= cell.start ? ARRAY_PUSH(cells, cell) : 0;
}

/* For readings of `power` or `energy`; undoes the sensor's lag and smoothing. */
int cells_append_readings(cell_array *cells, const struct readings *readings);

/* A sensor that fills a buffer keeps a steady beat, but a busy driver stamps some samples late and
 * loses others. Moves the sharp ones of the first `count` cells back onto the beat, and blunts
 * those that miss it. `period` is 0 if there is no beat. */
void cells_keep_time(cell_array *cells, size_t count, int64_t period);
