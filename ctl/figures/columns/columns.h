/* What the columns of all tables are made of. Each *_row function lists one table's columns. It
 * must cope with a zeroed item of an empty report, which stands for NO_ROW. SQL has the columns in
 * this order, so a new one goes last. */
#pragma once

#include "ctl/figures/tables.h"

#define STORED (IN_JSON | IN_SQL)
#define SHOWN (IN_TEXT | IN_PAGE)
#define COMPARED (IN_COMPARE | IN_COMPARE_TEXT)

#define ROWS(array, function)                                                                      \
    .items = (array)->items, .count = (array)->count, .item_size = sizeof(*(array)->items),        \
    .describe = (function)

/* A figure that is a table of its own, and a column of one that has no heading. */
#define SUBTABLE(row, ...)                                                                         \
    (struct figure)                                                                                \
    {                                                                                              \
        .type = FIGURE_TABLE, .table = {.report = (row)->table->report, (row)->item, __VA_ARGS__ } \
    }
#define NESTED(row, key, uses, ...) add(row, key, "", NULL, uses, SUBTABLE(row, __VA_ARGS__))

static inline void add(struct figure_row *row, const char *key, const char *unit,
                       const char *heading, unsigned uses, struct figure figure)
{
    if (row->count == COLUMNS_MAX)
        abort();
    if (uses & row->wanted)
        row->columns[row->count++] = (struct figure_column){key, unit, heading, uses, figure};
}

/* Adds a column that is only for programs. */
static inline void store(struct figure_row *row, const char *key, struct figure figure)
{
    add(row, key, "", NULL, STORED, figure);
}

static inline struct figure real(double value)
{
    return (struct figure){.type = FIGURE_REAL, .value = value, .noise = NAN, .error = NAN};
}

static inline struct figure integer(int64_t value)
{
    struct figure figure = real((double)value);
    figure.type = FIGURE_INTEGER;
    figure.integer = value;
    return figure;
}

static inline struct figure flag(bool value)
{
    return (struct figure){.type = FIGURE_FLAG, .value = value, .integer = value};
}

static inline struct figure text(const char *value)
{
    return (struct figure){.type = FIGURE_TEXT, .text = value};
}

static inline struct figure known_if(bool known, struct figure figure)
{
    return known ? figure : (struct figure){.type = figure.type, .value = NAN};
}

struct figure noisy(double noise, struct figure figure);

/* For a figure that grows with the durations, and so has their relative noise. */
struct figure noisy_like(const struct distribution *durations, struct figure figure);

struct figure divided(struct figure figure, double divisor);
struct figure at_most_if(bool upper_bound, struct figure figure);

/* For a figure that is short by whatever could not be read. */
struct figure of_whole_reels(const struct report *report, struct figure figure);

/* For a figure that is also short by whatever events were lost. */
struct figure of_all_events(const struct report *report, struct figure figure);

/* For a figure of kernels, which is `partial` if some were not collected. */
struct figure of_some_kernels(bool partial, struct figure figure);

/* For a sum over kernels, which is then only a lower bound. */
struct figure of_all_kernels(const struct report *report, bool partial, struct figure figure);

struct figure run_label(const struct report *report, uint32_t run);
struct report_pooled_metric metric_at(const struct report *report, size_t number);
void add_name(struct figure_row *row, const char *heading, const char *name);

/* Adds what a click on the page's row shows. No other format has it. */
void add_moment(struct figure_row *row, const struct moment *moment);

/* `joules` is the account's energy_figure, with whatever the table knows of it besides. With
 * IN_TEXT among the `uses`, the text shows the error too. */
void add_energy(struct figure_row *row, const struct energy_account *account, unsigned uses,
                struct figure joules);

/* People see the column only if some host has a figure. */
void add_cpu_energy(struct figure_row *row, const struct energy_account *account);

/* `whole` is the figure of the joules that `own` is a part of. */
struct figure own_figure(const struct own_energy *own, struct figure whole);

/* These two add an own_figure: for programs, and with its error for people if it is `shown`. */
void add_own_energy(struct figure_row *row, const struct own_energy *own, unsigned uses,
                    struct figure joules);
void show_own_energy(struct figure_row *row, bool shown, struct figure joules);

/* The rest of the energy of a GPU, or of all. */
void add_others_energy(struct figure_row *row, const struct own_energy *own, double whole);

/* About how much of the energy went to CUPTI's sampling of counters, which lasted that long. */
void add_counters_energy(struct figure_row *row, double cupti_s);

void text_row(struct figure_row *row, const void *item);
void add_runs(struct figure_row *row, const run_set *runs);
void add_tally(struct figure_row *row, const struct tally *tally, bool known);
void add_reason(struct figure_row *row, const char *reason);
struct figure total_time(const struct distribution *durations);

/* Of a range, a kernel, a copy or a call. */
void add_typical_times(struct figure_row *row, const struct distribution *durations,
                       const struct quantiles *quantiles, unsigned median_uses, bool at_most,
                       bool partial);

typedef void describe_row(struct figure_row *row, const void *item);

/* summary.c */
describe_row cause_row, finding_row, ending_row, unchecked_row, totals_row, run_row;

/* devices.c */
describe_row host_row, gpu_row, pooled_metric_row, device_row, component_row, host_process_row;

/* ranges.c */
describe_row range_peak_row, range_rank_row, range_row;

/* activities.c */
describe_row kernel_row, category_row, copy_row, call_row;

/* roofline.c */
describe_row roofline_row, roof_row;

/* notes.c */
describe_row count_row, value_row, mark_row, event_row, gap_row;
