#include <inttypes.h>

#include "ctl/render/abridge.h"
#include "ctl/render/report/text_parts.h"
#include "proto/base/text.h"

#define NAME_BYTES_MAX 48
#define COLUMNS_ALWAYS 10

/* The costliest ranges, and the table that they go into as a tree. */
struct tree {
    const struct report *report;
    ARRAY_OF(const struct report_range *) ranges; /* NULL once printed */
    const char *names[TEXT_ROWS_MAX];             /* theirs */
    struct table table;
    bool too_short, queued, unfinished;
};

static int range_compare_cost(const void *left, const void *right)
{
    const struct report_range *a = *(const struct report_range *const *)left;
    const struct report_range *b = *(const struct report_range *const *)right;
    return ORDER(a->flood_sample, b->flood_sample) ?: ORDER(b->energy.joules, a->energy.joules) ?: ORDER(b->wall_s, a->wall_s) ?: ORDER(a, b);
}

static double range_mean(const struct report *report, const struct report_range *range,
                         const char *metric)
{
    int number = texts_find(&report->metric_keys, metric);
    bool recorded = number >= 0 && (size_t)number < range->metrics.count;
    return recorded ? tally_mean(&range->metrics.items[number]) : NAN;
}

static void tree_add_energy(struct tree *tree, const struct report_range *range)
{
    const struct energy_account *energy = &range->energy;
    struct table *table = &tree->table;
    tree->queued |= account_is_widened_by(energy, energy->queued);
    if (energy->covered_s > 0 && !account_is_resolved(energy)) {
        tree->too_short |= !account_note(energy);
        table_addf(table, "<%s", quantity(energy->joules + energy->error, "J").text);
        TABLE_ROW(table, account_note(energy) ? "unresolved" : "too short", NULL, NULL);
        return;
    }

    table_add(table, text_energy(energy).text);
    if (energy->joules > 0)
        table_addf(table, "±%s", quantity(energy->error / energy->joules, "1").text);
    else
        table_add(table, NULL);
    TABLE_ROW(table, quantity(account_joules(energy) / tree->report->energy.joules, "1").text,
              quantity(account_watts(energy), "W").text);
}

static void tree_add_kernels(struct tree *tree, const struct report_range *range)
{
    const struct energy_account *energy = &range->gpu_energy;
    table_add(&tree->table,
              text_at_most(range->traced ? range->gpu_s : NAN, range->gpu_upper_bound).text);
    if (report_range_is_idle(range))
        table_add(&tree->table, quantity(0, "J").text);
    else if (energy->covered_s > 0 && energy->missing_s == 0 && !account_is_resolved(energy))
        table_addf(&tree->table, "<%s", quantity(energy->joules + energy->error, "J").text);
    else if (range->gpu_upper_bound && account_is_complete(energy))
        table_addf(&tree->table, "≤%s", quantity(energy->joules + energy->error, "J").text);
    else if (range->gpu_upper_bound)
        table_add(&tree->table, NULL); /* with time missing too, it is no bound either way */
    else if (energy->joules > 0)
        table_addf(&tree->table, "%s ±%s", text_energy(energy).text,
                   quantity(energy->error / energy->joules, "1").text);
    else
        table_add(&tree->table, text_energy(energy).text);
}

static void tree_add_per(struct tree *tree, const struct report_range *range)
{
    static const char *const places[] = {[PER_INSIDE] = "inside it",
                                         [PER_AROUND] = "in the ranges around it",
                                         [PER_RUN] = "in the whole run",
                                         [PER_MIXED] = "by a rule that differs between runs"};
    const struct report *report = tree->report;
    const struct divisor *divisor = &range->divisor;
    double units = report_range_units(report, range);
    table_add(&tree->table, account_is_resolved(&range->energy)
                                ? quantity(report_range_per(report, range), "J").text
                                : NULL);
    const char *around = divisor->around < 0 ? NULL : report->ranges.items[divisor->around].name;
    if (isnan(divisor->total) && divisor->basis == PER_INSIDE)
        table_add(&tree->table, "unknown: cut by --from or --to");
    else if (isnan(units))
        table_add(&tree->table, NULL);
    else if (around)
        table_addf(&tree->table, "%s in %.*s", quantity(units, "").text,
                   (int)text_cut(around, strlen(around), NAME_BYTES_MAX), around);
    else
        table_addf(&tree->table, "%s %s", quantity(units, "").text, places[divisor->basis]);
}

static void tree_add_row(struct tree *tree, const struct report_range *range)
{
    struct table *table = &tree->table;
    table_addf(table, "%" PRId64 "%s", range->durations.count, range->unfinished ? "*" : "");
    tree->unfinished |= range->unfinished > 0;
    TABLE_ROW(table, quantity(range->wall_s, "s").text,
              quantity(range->durations.sum / NS_PER_S / (double)range->durations.count, "s").text,
              quantity(range->p95_s, "s").text);
    tree_add_energy(tree, range);
    table_add(table, quantity(range_mean(tree->report, range, "busy"), "1").text);
    if (tree->report->kernels.list.count > 0)
        tree_add_kernels(tree, range);
    if (tree->report->per)
        tree_add_per(tree, range);
    if (tree->report->many_hosts)
        table_add(table, text_straggler(report_range_straggler(tree->report, range)).text);
}

static void tree_add_branch(struct tree *tree, const struct report_range **slot, int depth)
{
    const struct report_range *range = TAKE(*slot);
    table_add_name(&tree->table, 2 * depth, tree->names, tree->ranges.count,
                   (size_t)(slot - tree->ranges.items), NAME_BYTES_MAX);
    tree_add_row(tree, range);
    ARRAY_FOREACH(child, &tree->ranges)
        if (*child && (*child)->parent == range - tree->report->ranges.items)
            tree_add_branch(tree, child, depth + 1);
}

static bool tree_holds(const struct tree *tree, int place)
{
    ARRAY_FOREACH(range, &tree->ranges)
        if (*range && *range - tree->report->ranges.items == place)
            return true;
    return false;
}

static void tree_deinit(struct tree *tree)
{
    ARRAY_FREE(&tree->ranges);
    table_deinit(&tree->table);
}

int text_print_ranges(const struct report *report, size_t rows_max, FILE *out)
{
    bool traced = report->kernels.list.count > 0;
    char alignment[] = "lrrrrrrrrrrrrrr";
    size_t columns = COLUMNS_ALWAYS + 2 * traced + 2 * !!report->per;
    alignment[columns - 1] = report->per ? 'l' : 'r';
    alignment[columns + report->many_hosts] = '\0';
    CLEANUP(tree_deinit) struct tree tree = {.report = report, .table.alignment = alignment};
    if (report->ranges.count == 0)
        return 0;
    ARRAY_FOREACH(range, &report->ranges)
        if (ARRAY_PUSH(&tree.ranges, range) < 0)
            return -ENOMEM;
    ARRAY_SORT(&tree.ranges, range_compare_cost);
    tree.ranges.count = MIN(tree.ranges.count, rows_max);
    for (size_t i = 0; i < tree.ranges.count; i++)
        tree.names[i] = tree.ranges.items[i]->name;

    TABLE_ROW(&tree.table, "RANGE", "COUNT", "TIME", "MEAN", "P95", "ENERGY", "ERROR", "SHARE",
              "POWER", "BUSY");
    if (traced)
        TABLE_ROW(&tree.table, "GPU TIME", "GPU ENERGY");
    if (report->per) {
        table_addf(&tree.table, "PER %s", report->per);
        table_add(&tree.table, "DIVIDED BY");
    }
    if (report->many_hosts)
        table_add(&tree.table, "SLOWEST HOST");
    ARRAY_FOREACH(range, &tree.ranges)
        if (*range && !tree_holds(&tree, (*range)->parent))
            tree_add_branch(&tree, range, 0);
    /* What is left calls itself in a circle. */
    ARRAY_FOREACH(range, &tree.ranges)
        if (*range)
            tree_add_branch(&tree, range, 0);

    int r = text_print_table(&tree.table, out);
    text_print_rest(out, report->ranges.count, rows_max, "ranges");
    if (tree.unfinished)
        line_print(out,
                   "* Some had not ended, and count up to the end of their process or the run.");
    if (tree.queued)
        line_print(out, "Some errors are wide because " QUEUED_NOTE ".");
    if (tree.too_short)
        line_print(out,
                   "Too short: the power sensor cannot tell this range from what surrounds it.");
    return r;
}
