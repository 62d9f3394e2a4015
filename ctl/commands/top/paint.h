/* Text, tables and plots on the ncurses screen, in any locale. Nothing wraps: what does not fit is
 * cut off. */
#pragma once

#include <curses.h>

#include "ctl/render/table.h"

#define GRID_COLUMNS_MAX 8

enum colour {
    COLOUR_PLAIN,
    COLOUR_BUSY,
    COLOUR_POWER,
    COLOUR_GOOD,
    COLOUR_NOTICE,
    COLOUR_TROUBLE,
};

/* After the screen is set up. Respects NO_COLOR. */
void paint_init(void);
attr_t paint_colour(enum colour colour);

/* Of text as paint_text shows it, in cells. */
int paint_width(const char *text);

/* Any bytes are safe. Gives the column after the text. */
int paint_text(int y, int x, int width, attr_t attributes, const char *text);

/* Bars for `shares` from 0 to 1, one a column, and none for NAN. `y` is the top row. */
void paint_plot(int y, int x, int height, enum colour colour, const double *shares, int count);

/* A table, fitted to the width of the screen. */
struct grid {
    const char *alignment;
    const char *next; /* the cell that grid_paint_row starts at */
    size_t columns;   /* that fit */
    int starts[GRID_COLUMNS_MAX], widths[GRID_COLUMNS_MAX];
};

/* A column is as wide as its cells, and at least `least`, which keeps changing figures in place.
 * If room is short, the widest columns of text shrink toward `least`, and then the last ones go. */
struct grid grid_fit(const struct table *table, int indent, const int least[GRID_COLUMNS_MAX]);

/* A negative `y` skips the row. `accent` is added to the attributes of the column `accented`. */
void grid_paint_row(struct grid *grid, int y, attr_t attributes, size_t accented, attr_t accent);
