/* A finished report as read-only tables. A figure is one column, which columns/ describes once, and
 * JSON, SQLite, `compare`, the text and the page show whichever columns are meant for them. */
#pragma once

#include "ctl/figures/report.h"

#define COLUMNS_MAX 80
#define NO_ROW SIZE_MAX

#define UPPER_BOUND_FLAW "it is only an upper bound, as the GPU was shared"

/* Where a column or a table appears. */
enum figure_use {
    IN_JSON = 1 << 0,
    IN_SQL = 1 << 1,
    IN_TEXT = 1 << 2,
    IN_PAGE = 1 << 3,
    IN_COMPARE = 1 << 4,      /* in its JSON, and for --fail-if */
    IN_COMPARE_TEXT = 1 << 5, /* in its text too; it needs IN_COMPARE */
    AS_SQL_TABLE = 1 << 6,    /* a nested table's rows go to the SQL table that its key names */
    AS_PAGE_TABLE = 1 << 7, /* the page lists a nested table's rows under its key, for all owners */
    FOR_PAGE_SCRIPT = 1 << 8, /* the page gets it with the row, and shows no column for it */
};

struct figure_row;

/* A view of one of the report's arrays, which it does not outlive. */
struct figure_table {
    const struct report *report;
    const void *owner; /* of a nested table: the item of the row that holds it */
    const void *items;
    size_t count, item_size;
    void (*describe)(struct figure_row *row, const void *item);

    /* How JSON holds the rows. A row with only one value to give is that value, not an object. */
    enum {
        SHAPE_LIST,
        SHAPE_BY_KEY,  /* an object, whose keys are the first column */
        SHAPE_ONE_ROW, /* that row, or null */
    } shape;

    /* Only the report's own tables have the rest. */
    unsigned uses;
    const char *key;
    const char *sql_name, *sql_note; /* the name is NULL if it is `key` */
    const char *item;                /* what --fail-if calls one row */
    const char *rank;                /* the column by which `compare` orders rows, or NULL */
};

/* One column's value in one row. A number that is not known is NAN, and a text NULL. */
struct figure {
    enum {
        FIGURE_REAL,
        FIGURE_INTEGER,
        FIGURE_FLAG,
        FIGURE_DATE,
        FIGURE_TEXT,
        FIGURE_TABLE,
    } type;
    double value;
    int64_t integer;  /* `value` exactly, for integers, flags and dates in Unix nanoseconds */
    const char *text; /* for a number: a word that people get in its place, or NULL */
    struct figure_table table;

    double noise;     /* half a 95% confidence interval, as docs/compare.md gives it */
    double error;     /* the bound on an energy's sampling error */
    const char *flaw; /* why `compare` cannot rely on the value, or NULL; a literal */

    /* What people are told of the value. For the upper bounds, they get it with its error added. */
    enum {
        BOUND_NONE,
        BOUND_AT_LEAST,
        BOUND_AT_MOST,
        BOUND_BELOW,
        BOUND_EITHER_WAY,
    } bound;
};

/* What people are shown of a figure: the sign of its bound, or an empty text, and the number. */
static inline const char *figure_sign(const struct figure *figure)
{
    return (const char *const[]){"", "≥", "≤", "<", "±"}[figure->bound];
}

static inline double figure_shown(const struct figure *figure)
{
    bool upper = figure->bound == BOUND_AT_MOST || figure->bound == BOUND_BELOW;
    return figure->value + (upper ? fmax(figure->error, 0) : 0);
}

struct figure_column {
    const char *key;
    const char *unit;    /* as quantity() takes it */
    const char *heading; /* NULL if people do not see the column */
    unsigned uses;
    struct figure figure;
};

struct figure_row {
    const struct figure_table *table;
    const void *item;
    size_t index;
    unsigned wanted;        /* only columns with one of these uses are kept */
    const char *name;       /* by which `compare` matches rows; empty for the totals */
    const char *short_name; /* for people */
    bool folded;            /* see frameworks.h */
    bool flood_sample;      /* see name_folding_is_sample */
    struct moment moment;   /* what its `moment` column points to */
    size_t count;           /* 0 if the item is not for those uses */
    struct figure_column columns[COLUMNS_MAX];
};

enum table_id {
    TABLE_TOTALS,
    TABLE_WARNINGS,
    TABLE_FINDINGS,
    TABLE_ENDINGS,
    TABLE_UNCHECKED,
    TABLE_WAITS,
    TABLE_RUNS,
    TABLE_GPUS,
    TABLE_METRICS,
    TABLE_RANGES,
    TABLE_RANGE_PEAKS,
    TABLE_RANGE_RANKS,
    TABLE_HOSTS,
    TABLE_KERNELS,
    TABLE_CATEGORIES,
    TABLE_COPIES,
    TABLE_CALLS,
    TABLE_DEVICES,
    TABLE_COMPONENTS,
    TABLE_PROCESSES,
    TABLE_COUNTS,
    TABLE_VALUES,
    TABLE_MARKS,
    TABLE_EVENTS,
    TABLE_GAPS,
    TABLE_ROOFLINE,
    TABLE_ROOFS,
    TABLE_COUNT,
};

/* Of a finished report. That of a NULL report has no rows, but tells of its columns. */
struct figure_table report_table(const struct report *report, enum table_id id);

struct figure_table gpu_process_table(const struct report *report, const struct report_gpu *gpu);

/* For a table of kernels, copies or calls: the same columns, with a row for each of the report's
 * `patterns`. Any other table has no such rows. */
struct figure_table group_table(const struct report *report, enum table_id id);

struct figure_table drop_table(const struct report_drops *drops);

/* Fills `row` with the columns that have one of the `wanted` uses. For NO_ROW it gives a table's
 * columns, and their figures mean nothing. */
void table_read(const struct figure_table *table, size_t index, unsigned wanted,
                struct figure_row *row);

/* The place of a column in the row, or -1. */
int row_find(const struct figure_row *row, const char *key);

/* Joules, with their error, and their flaw and bound if some time has no figure. */
struct figure energy_figure(const struct energy_account *account);

/* The same for a CPU's energy, which people get as a bound if its readings cannot resolve it. */
struct figure cpu_energy_figure(const struct energy_account *account);
