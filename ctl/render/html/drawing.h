/* The timeline as the page gets it: a trace, thinned as it comes, in bounded memory. */
#pragma once

#include <stdio.h>

#include "ctl/render/html/row.h"
#include "ctl/render/trace/trace.h"

/* One depth of one lane. */
struct drawn_row {
    struct row row;
    enum lane_kind kind;
    size_t run, lane, depth;
    const char *group, *gpu, *name, *unit;
};

/* A zeroed drawing is empty. Set `run` to the report's place for the run that is being added. */
struct drawing {
    size_t run;
    ARRAY_OF(struct drawn_row *) rows;
    struct map rows_by_place;
    size_t rows_by_kind[LANE_COUNT + 1];
    size_t strokes;   /* in all rows */
    size_t row_limit; /* 0 while all fits */
    bool lacks_rows;
    struct texts names, texts;
};

/* Its context is a drawing. */
extern const struct trace_writer drawing_writer;

/* Thins each row evenly to its end. */
void drawing_finish(struct drawing *drawing);

/* Prints a finished drawing as the object that page/model.js reads. */
void drawing_print(const struct drawing *drawing, FILE *out);
void drawing_deinit(struct drawing *drawing);
