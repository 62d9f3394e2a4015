/* A stretch of time over which a GPU's energy is known, but not how it is spread. */
#pragma once

#include "ctl/analysis/stream.h"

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
 * those that miss it. */
void cells_keep_time(cell_array *cells, size_t count, const struct series *series);
