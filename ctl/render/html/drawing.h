/* The timeline as the page gets it: a trace, thinned as it comes, in bounded memory. */
#pragma once

#include <stdio.h>

#include "ctl/render/html/block_labels.h"

/* A zeroed drawing is empty. */
struct drawing {
    size_t run;                  /* the report's place for the run that is being added */
    const struct stacks *stacks; /* that run's */
    ARRAY_OF(struct drawn_row *) rows;
    struct map rows_by_place;
    size_t rows_by_kind[LANE_COUNT + 1];
    size_t elements;  /* in all rows */
    size_t row_limit; /* 0 while all fits */
    bool lacks_rows;
    struct block_labels labels;
    struct texts texts;
};

/* Its context is a drawing. */
extern const struct trace_writer drawing_writer;

void drawing_begin_run(struct drawing *drawing, const struct run *run, size_t place);

/* Thins each row evenly to its end, and prints the object that page/model.js reads. */
void drawing_print(struct drawing *drawing, FILE *out);
void drawing_deinit(struct drawing *drawing);
