/* One line of a plot or one row of slices, thinned to what a page can hold. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/base/array.h"

/* A point, or a block of one or more slices. */
struct stroke {
    int64_t start;
    union {
        struct {
            double value;
            bool joined; /* to the point before */
        };
        struct {
            int64_t end, count;
            int64_t covered, longest; /* the slices' durations: their sum, and the greatest */
            int name;                 /* of the longest */
        };
    };
};

/* A zeroed row is empty. */
struct row {
    bool has_points;
    int64_t grain; /* what lies within this long may have been merged; 0 while the row is exact */
    ARRAY_OF(struct stroke) strokes;
};

/* Blocks come by start. */
void row_add(struct row *row, struct stroke stroke);

/* Puts the row in order, and coarsens it evenly until it has at most `limit` strokes, which is 8 or
 * more. Of each grain of time it keeps the lowest and highest point, at their own times, and every
 * slice that is at least a grain long. */
void row_thin(struct row *row, size_t limit);
