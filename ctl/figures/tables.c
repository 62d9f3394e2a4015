#include "ctl/figures/tables.h"

#include "ctl/figures/columns/columns.h"
#include "proto/base/text.h"

/* Stands for an empty report, and for the item of NO_ROW. Its members are the largest items. */
static const union {
    struct report report;
    struct report_range range;
    struct report_activity activity;
    struct report_number number;
    struct report_gpu gpu;
} blank;

struct figure_table report_table(const struct report *report, enum table_id id)
{
    report = report ?: &blank.report;
    /* clang-format off */
    const struct figure_table tables[TABLE_COUNT] = {
        [TABLE_TOTALS] = {
            .key = "totals", .items = &report->totals, .count = 1, .describe = totals_row,
            .uses = IN_SQL | IN_COMPARE, .sql_name = "summary",
            .sql_note = "One row, for all runs and GPUs. In every table, what is not known is NULL."},
        [TABLE_WARNINGS] = {.key = "warnings", ROWS(&report->warnings, text_row), .uses = STORED},
        [TABLE_FINDINGS] = {
            .key = "findings", ROWS(&report->findings.list, finding_row), .uses = STORED,
            .sql_note = "The gravest first. evidence is JSON."},
        [TABLE_ENDINGS] = {
            .key = "endings", ROWS(&report->structure.endings, ending_row), .uses = STORED,
            .sql_note = "The processes and commands that died, the earliest first."},
        [TABLE_UNCHECKED] = {
            .key = "unchecked", ROWS(&report->findings.unchecked, unchecked_row), .uses = STORED},
        [TABLE_WAITS] = {
            .key = "waits", .items = report->structure.causes, .describe = cause_row,
            .count = structure_is_traced(&report->structure) ? CAUSE_IDLE_COUNT : 0,
            .item_size = sizeof(struct cause_time), .uses = STORED,
            .sql_note = "The mean GPU's idle steady time by cause, if kernels were traced."},
        [TABLE_RUNS] = {
            .key = "runs", ROWS(&report->runs, run_row), .uses = STORED,
            .sql_note = "Other tables count time from their run's start; offset_s aligns runs. "
                        "labels and command are JSON."},
        [TABLE_GPUS] = {
            .key = "gpus", ROWS(&report->gpus, gpu_row), .uses = STORED,
            .sql_note = "throttled_s is JSON: seconds by reason."},
        [TABLE_METRICS] = {.key = "metrics", ROWS(&report->metrics, pooled_metric_row)},
        [TABLE_RANGES] = {
            .key = "ranges", ROWS(&report->ranges, range_row),
            .uses = STORED | IN_COMPARE, .item = "range", .rank = "wall_s",
            .sql_note = "By name. Energy is that of whole GPUs in wall_s, the instances' union."},
        [TABLE_RANGE_PEAKS] = {.key = "range_peaks", ROWS(&report->ranges, range_peak_row)},
        [TABLE_RANGE_RANKS] = {
            .key = "range_ranks", ROWS(&report->range_ranks, range_rank_row), .uses = STORED,
            .sql_note = "The program's own ranges, for each rank that a launcher told."},
        [TABLE_HOSTS] = {
            .key = "hosts", ROWS(&report->hosts, host_row),
            .uses = STORED | IN_COMPARE, .item = "host"},
        [TABLE_KERNELS] = {
            .key = "kernels", ROWS(&report->kernels.list, kernel_row), .owner = &report->kernels,
            .uses = STORED | IN_COMPARE, .item = "kernel", .rank = "total_s"},
        [TABLE_CATEGORIES] = {
            .key = "kernel_categories", ROWS(&report->categories.list, category_row),
            .owner = &report->categories,
            .uses = STORED | IN_COMPARE, .item = "category", .rank = "total_s"},
        [TABLE_COPIES] = {
            .key = "copies", ROWS(&report->copies.list, copy_row), .owner = &report->copies,
            .uses = STORED | IN_COMPARE, .item = "copy", .rank = "total_s"},
        [TABLE_CALLS] = {
            .key = "calls", ROWS(&report->calls.list, call_row), .owner = &report->calls,
            .uses = STORED | IN_COMPARE, .item = "call", .rank = "total_s",
            .sql_note = "results is JSON: the count of each result code."},
        [TABLE_DEVICES] = {.key = "devices", ROWS(&report->devices, device_row), .uses = STORED},
        [TABLE_COMPONENTS] = {
            .key = "components", ROWS(&report->components, component_row), .uses = STORED,
            .sql_note = "The devices that are no GPUs. They are in no total."},
        [TABLE_PROCESSES] = {
            .key = "host_processes", ROWS(&report->processes, host_process_row), .uses = STORED,
            .sql_note = "What each process used of its host. A cpu of 1 is one busy core."},
        [TABLE_COUNTS] = {
            .key = "counts", ROWS(&report->counts, count_row),
            .uses = STORED | IN_COMPARE, .item = "count", .sql_name = "app_counts"},
        [TABLE_VALUES] = {
            .key = "values", ROWS(&report->values, value_row),
            .uses = STORED | IN_COMPARE, .item = "value", .sql_name = "app_values"},
        [TABLE_MARKS] = {.key = "marks", ROWS(&report->marks, mark_row), .uses = STORED},
        [TABLE_EVENTS] = {
            .key = "events", ROWS(&report->events, event_row), .uses = STORED,
            .sql_note = "From the driver."},
        [TABLE_GAPS] = {
            .key = "gaps", ROWS(&report->gaps, gap_row), .uses = STORED,
            .sql_note = "A NULL gpu or metric stands for all."},
        [TABLE_ROOFLINE] = {
            .key = "roofline", ROWS(&report->roofline.points, roofline_row), .uses = STORED,
            .sql_note = "Of each range and kernel. The shares of compute and memory are of peaks."},
        [TABLE_ROOFS] = {.key = "roofs", ROWS(&report->roofline.roofs, roof_row), .uses = STORED},
    };
    /* clang-format on */
    struct figure_table table = tables[id];
    table.report = report;
    return table;
}

struct figure_table group_table(const struct report *report, enum table_id id)
{
    struct figure_table table = report_table(report, id);
    const struct report_activities *all = table.owner;
    table.items = all ? all->groups.items : NULL;
    table.count = all ? all->groups.count : 0;
    return table;
}

void table_read(const struct figure_table *table, size_t index, unsigned wanted,
                struct figure_row *row)
{
    row->table = table;
    row->item = index == NO_ROW ? (const void *)&blank
                                : (const char *)table->items + index * table->item_size;
    row->index = index;
    row->wanted = wanted;
    row->name = row->short_name = "";
    row->folded = false;
    row->flood_sample = false;
    row->count = 0;
    table->describe(row, row->item);
}

int row_find(const struct figure_row *row, const char *key)
{
    for (size_t i = 0; i < row->count; i++)
        if (text_equal(row->columns[i].key, key))
            return (int)i;
    return -1;
}
