#include "ctl/render/report/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

#include "ctl/render/report/explanation.h"
#include "ctl/render/report/headline.h"
#include "ctl/render/table.h"
#include "proto/base/text.h"
#include "proto/health/symptoms.h"

#define SUMMARY_ROWS_MAX 12
#define RUNS_SHOWN_MAX 8
#define RANK_COLUMNS_MAX 8
#define RANK_HEADING_BYTES_MAX 20
#define RANGE_NAME_BYTES_MAX 48
#define KERNEL_NAME_BYTES_MAX 72

struct quantity text_straggler(struct straggler slowest)
{
    struct quantity text = {"-"};
    double lag = straggler_lag(&slowest);
    if (slowest.host && isfinite(lag))
        snprintf(text.text, sizeof(text.text), "%.*s +%.1f%%",
                 (int)text_cut(slowest.host, strlen(slowest.host), HOST_NAME_MAX), slowest.host,
                 100 * lag);
    return text;
}

void text_add_heading(struct table *table, const char *heading, const char *name)
{
    size_t start = table->cells.size;
    table_addf(table, "%s%s%s", heading, name ? " " : "", name ?: "");
    for (size_t i = start; i < start + strlen(heading); i++)
        table->cells.data[i] = (uint8_t)toupper(table->cells.data[i]);
}

void text_print_table(const struct table *table, FILE *out)
{
    fputc('\n', out);
    table_print(table, out);
}

/* Ends a list of which only `shown` rows were printed. */
static void rest_print(FILE *out, size_t count, size_t shown, const char *what)
{
    if (count > shown)
        line_print(out, "… and %zu more %s, which report --json lists", count - shown, what);
}

static void count_cell(struct table *table, const struct figure_row *row,
                       const struct figure *count)
{
    const struct report_range *range = row->item;
    table_addf(table, "%" PRId64 "%s", count->integer, range->unfinished ? "*" : "");
}

static void gpu_energy_cell(struct table *table, const struct figure_row *row,
                            const struct figure *joules)
{
    (void)row;
    if (joules->value > 0 && (joules->bound == BOUND_NONE || joules->bound == BOUND_AT_LEAST))
        table_addf(table, "%s ±%s", text_figure(*joules, "J").text,
                   quantity(joules->error / joules->value, "1").text);
    else
        table_add(table, text_figure(*joules, "J").text);
}

static void divisor_cell(struct table *table, const struct figure_row *row,
                         const struct figure *units)
{
    static const char *const places[] = {[PER_INSIDE] = "inside it",
                                         [PER_AROUND] = "in the ranges around it",
                                         [PER_RUN] = "in the whole run",
                                         [PER_MIXED] = "by a rule that differs between runs"};
    const struct report *report = row->table->report;
    const struct divisor *divisor = &((const struct report_range *)row->item)->divisor;
    const char *around = divisor->around < 0 ? NULL : report->ranges.items[divisor->around].name;
    if (isnan(divisor->total) && divisor->basis == PER_INSIDE)
        table_add(table, "unknown: cut by --from or --to");
    else if (isnan(units->value))
        table_add(table, NULL);
    else if (around)
        table_addf(table, "%s in %.*s", quantity(units->value, "").text,
                   (int)text_cut(around, strlen(around), RANGE_NAME_BYTES_MAX), around);
    else
        table_addf(table, "%s %s", quantity(units->value, "").text, places[divisor->basis]);
}

static void straggler_cell(struct table *table, const struct figure_row *row,
                           const struct figure *lag)
{
    (void)lag;
    table_add(table, text_straggler(((const struct report_range *)row->item)->slowest).text);
}

static void ranges_cell(struct table *table, const struct figure_row *row,
                        const struct figure *count)
{
    (void)row;
    table_addf(table, "%" PRId64 " range%s", count->integer, plural((size_t)count->integer));
}

static void results_cell(struct table *table, const struct figure_row *row,
                         const struct figure *all)
{
    (void)all;
    const struct report_activity *call = row->item;
    CLEANUP(buffer_deinit) struct buffer results = {0};
    int64_t failures = call->durations.count;
    ARRAY_FOREACH(result, &call->results)
        if (result->code == 0)
            failures -= result->count;
        else
            buffer_printf(&results, "%s%" PRId64 " × %" PRId64, results.size ? ", " : "",
                          result->count, result->code);
    table_add(table, failures > 0 ? buffer_text(&results) : NULL);
}

static void last_cell(struct table *table, const struct figure_row *row, const struct figure *last)
{
    (void)row;
    table_add(table, isfinite(last->value) ? quantity(last->value, "").text
                                           : not_finite_word(last->value));
}

static void moment_cell(struct table *table, const struct figure_row *row,
                        const struct figure *time)
{
    const struct report *report = row->table->report;
    const struct report_note *note = row->item;
    bool several = report->runs.count > 1;
    table_addf(table, "%s%s%s", several ? report->runs.items[note->run].label : "",
               several ? " " : "", quantity(time->value, "s").text);
}

static void event_cell(struct table *table, const struct figure_row *row, const struct figure *text)
{
    const struct report_note *event = row->item;
    table_addf(table, "%s %" PRId64 ": %s", event->name, event->code, text->text);
}

static void flops_cell(struct table *table, const struct figure_row *row,
                       const struct figure *flops)
{
    const struct roofline_point *point = row->item;
    bool assumed = isfinite(flops->value) && point->caveat == FLOPS_IF_16_BITS;
    table_addf(table, "%s%s", text_figure(*flops, "FLOP/s").text, assumed ? " if 16-bit" : "");
}

/* The columns whose cells say more than their figure and its unit. */
static const struct wording {
    const char *table, *key; /* the table is NULL for any */
    char alignment;
    void (*add)(struct table *table, const struct figure_row *row, const struct figure *figure);
} wordings[] = {
    {"ranges", "count", 'r', count_cell},       {"ranges", "gpu_energy_j", 'r', gpu_energy_cell},
    {"ranges", "per_total", 'l', divisor_cell}, {"ranges", "slowest_host_lag", 'r', straggler_cell},
    {"hosts", "slowest_in", 'r', ranges_cell},  {"calls", "results", 'l', results_cell},
    {"values", "last", 'r', last_cell},         {"events", "text", 'l', event_cell},
    {NULL, "job_time_s", 'r', moment_cell},     {"roofline", "flops_per_s", 'r', flops_cell},
};

static const struct wording *wording_find(const struct figure_table *figures, const char *key)
{
    for (const struct wording *each = wordings; each < wordings + COUNT_OF(wordings); each++)
        if (text_equal(each->key, key) && (!each->table || text_equal(each->table, figures->key)))
            return each;
    return NULL;
}

/* Some rows of one of the report's tables, on their way into text. */
struct figure_list {
    struct figure_table figures;
    struct table table;
    char alignment[COLUMNS_MAX + 1];
};

static void list_begin(struct figure_list *list, struct figure_table figures)
{
    *list = (struct figure_list){.figures = figures, .table.alignment = list->alignment};
    struct figure_row row;
    table_read(&figures, NO_ROW, IN_TEXT, &row);
    for (size_t i = 0; i < row.count; i++) {
        const struct figure_column *column = &row.columns[i];
        const struct wording *wording = wording_find(&figures, column->key);
        list->alignment[i] = column->figure.type == FIGURE_TEXT ? 'l' : 'r';
        if (wording)
            list->alignment[i] = wording->alignment;
        text_add_heading(&list->table, column->heading,
                         text_equal(column->heading, "Per") ? figures.report->per : NULL);
    }
}

/* `first` is 1 if the caller has added the name. */
static void list_add(struct figure_list *list, size_t index, size_t first)
{
    struct figure_row row;
    table_read(&list->figures, index, IN_TEXT, &row);
    for (size_t i = first; i < row.count; i++) {
        const struct figure *figure = &row.columns[i].figure;
        const struct wording *wording = wording_find(&list->figures, row.columns[i].key);
        if (wording && (figure->type == FIGURE_TEXT || !figure->text))
            wording->add(&list->table, &row, figure);
        else if (figure->type == FIGURE_TEXT || figure->text)
            table_add(&list->table, figure->text);
        else if (figure->type == FIGURE_INTEGER && isfinite(figure->value) && !*row.columns[i].unit)
            table_addf(&list->table, "%" PRId64, figure->integer);
        else
            table_add(&list->table, text_figure(*figure, row.columns[i].unit).text);
    }
}

/* Prints the list, unless it has no rows, and frees it. */
static void list_end(struct figure_list *list, size_t rows_max, FILE *out)
{
    if (list->figures.count > 0)
        text_print_table(&list->table, out);
    rest_print(out, list->figures.count, rows_max, list->figures.key);
    table_deinit(&list->table);
}

void text_print_runs(const struct report *report, FILE *out)
{
    for (size_t i = 0; i < MIN(report->runs.count, RUNS_SHOWN_MAX); i++) {
        CLEANUP(buffer_deinit) struct buffer line = {0};
        text_describe_run(&report->runs.items[i], &line);
        line_print(out, "%s", buffer_text(&line));
    }
    rest_print(out, report->runs.count, RUNS_SHOWN_MAX, "runs");
    if (report->totals.simulated)
        line_print(out, "The GPUs are simulated: these figures come from no hardware.");
    ARRAY_FOREACH(warning, &report->warnings)
        line_print(out, "Warning: %s", *warning);
}

static void headline_print(const struct report *report, FILE *out)
{
    text_print_runs(report, out);
    explanation_print_opening(report, out);

    CLEANUP(table_deinit) struct table table = {.alignment = "ll"};
    for (size_t i = 0; headlines[i].title && (i == 0 || report->totals.recorded_s > 0); i++) {
        CLEANUP(buffer_deinit) struct buffer line = {0};
        headlines[i].describe(report, &line);
        if (line.size > 0)
            TABLE_ROW(&table, headlines[i].title, buffer_text(&line));
    }
    text_print_table(&table, out);
}

typedef ARRAY_OF(const struct report_range *) range_pointers;

/* The costliest ranges, and the list that they go into as a tree. */
struct range_tree {
    const struct report_range *all;   /* of the report */
    range_pointers ranges;            /* NULL once listed */
    const char *names[TEXT_ROWS_MAX]; /* theirs */
    struct figure_list list;
};

static int range_compare_cost(const void *left, const void *right)
{
    const struct report_range *a = *(const struct report_range *const *)left;
    const struct report_range *b = *(const struct report_range *const *)right;
    return ORDER(a->flood_sample, b->flood_sample) ?: ORDER(b->energy.joules, a->energy.joules) ?: ORDER(b->wall_s, a->wall_s) ?: ORDER(a, b);
}

/* The range that it is listed under, or NO_PARENT. */
static int range_listed_under(const struct report_range *range)
{
    return range->framework ? range->holder : range->parent;
}

static void tree_add_branch(struct range_tree *tree, const struct report_range **slot, int depth)
{
    ptrdiff_t place = TAKE(*slot) - tree->all;
    table_add_name(&tree->list.table, 2 * depth, tree->names, tree->ranges.count,
                   (size_t)(slot - tree->ranges.items), RANGE_NAME_BYTES_MAX);
    list_add(&tree->list, (size_t)place, 1);
    ARRAY_FOREACH(child, &tree->ranges)
        if (*child && range_listed_under(*child) == place)
            tree_add_branch(tree, child, depth + 1);
}

static bool tree_holds(const struct range_tree *tree, int place)
{
    ARRAY_FOREACH(range, &tree->ranges)
        if (*range && *range - tree->all == place)
            return true;
    return false;
}

/* Those that are not folded, the costliest first. The caller frees the array. */
static range_pointers ranges_by_cost(const struct report *report)
{
    range_pointers ranges = {0};
    ARRAY_FOREACH(range, &report->ranges)
        if (!range->folded)
            ARRAY_PUSH(&ranges, range);
    ARRAY_SORT(&ranges, range_compare_cost);
    return ranges;
}

static void folded_print(const struct report *report, FILE *out)
{
    CLEANUP(buffer_deinit) struct buffer frameworks = {0};
    size_t count = 0;
    ARRAY_FOREACH(range, &report->ranges) {
        count += range->folded;
        if (range->folded && !text_list_has(buffer_text(&frameworks), range->framework))
            buffer_printf(&frameworks, "%s%s", frameworks.size ? ", " : "", range->framework);
    }
    if (count > 0)
        line_print(out, "… and %zu folded range%s made by %s, which report --json lists", count,
                   plural(count), buffer_text(&frameworks));
}

static void ranges_print(const struct report *report, size_t rows_max, FILE *out)
{
    struct range_tree tree = {.all = report->ranges.items, .ranges = ranges_by_cost(report)};
    size_t unfolded = tree.ranges.count;
    tree.ranges.count = MIN(tree.ranges.count, rows_max);

    bool unfinished = false, queued = false, too_short = false;
    for (size_t i = 0; i < tree.ranges.count; i++) {
        const struct energy_account *energy = &tree.ranges.items[i]->energy;
        tree.names[i] = tree.ranges.items[i]->name;
        unfinished |= tree.ranges.items[i]->unfinished > 0;
        queued |= account_is_widened_by(energy, energy->queued);
        too_short |= energy->covered_s > 0 && !account_is_resolved(energy) && !account_note(energy);
    }

    list_begin(&tree.list, report_table(report, TABLE_RANGES));
    ARRAY_FOREACH(range, &tree.ranges)
        if (*range && !tree_holds(&tree, range_listed_under(*range)))
            tree_add_branch(&tree, range, 0);
    /* The ranges that are left are each other's parents. */
    ARRAY_FOREACH(range, &tree.ranges)
        if (*range)
            tree_add_branch(&tree, range, 0);
    tree.list.figures.count = unfolded;
    list_end(&tree.list, rows_max, out);
    folded_print(report, out);
    ARRAY_FREE(&tree.ranges);

    if (unfinished)
        line_print(out,
                   "* Some had not ended, and count up to the end of their process or the run.");
    if (report->totals.spanned)
        line_print(out, "A range with a GPU span has the energy of that span, on its own GPU.");
    if (queued)
        line_print(out, "Some errors are wide because " QUEUED_NOTE ".");
    if (too_short)
        line_print(out,
                   "Too short: the power sensor cannot tell this range from what surrounds it.");
}

/* The longest instance and the peak memory of the ranges that ranges_print lists. */
static void peaks_print(const struct report *report, FILE *out)
{
    CLEANUP(array_cleanup) range_pointers ranges = ranges_by_cost(report);
    const char *names[TEXT_ROWS_MAX];
    size_t rows = MIN(ranges.count, TEXT_ROWS_MAX);
    for (size_t i = 0; i < rows; i++)
        names[i] = ranges.items[i]->name;

    struct figure_list list;
    list_begin(&list, report_table(report, TABLE_RANGE_PEAKS));
    list.alignment[strlen(list.alignment)] = 'l';
    text_add_heading(&list.table, "Range", NULL);
    for (size_t i = 0; i < rows; i++) {
        list_add(&list, (size_t)(ranges.items[i] - report->ranges.items), 0);
        table_add_name(&list.table, 0, names, rows, i, RANGE_NAME_BYTES_MAX);
    }
    list.figures.count = rows;
    list_end(&list, rows, out);
}

/* One line of the table by rank. */
struct rank_line {
    int64_t rank;
    double means_s[RANK_COLUMNS_MAX];
    double longest; /* the most by which one of those exceeds its range's mean, in seconds */
};

static int rank_line_compare_slowest(const void *left, const void *right)
{
    const struct rank_line *a = left, *b = right;
    return ORDER(b->longest, a->longest) ?: ORDER(a->rank, b->rank);
}

static int rank_line_compare_rank(const void *left, const void *right)
{
    return ORDER(((const struct rank_line *)left)->rank, ((const struct rank_line *)right)->rank);
}

typedef ARRAY_OF(struct rank_line) rank_lines;

/* Puts the range's means in one column. False if no rank has the range. */
static bool rank_lines_fill(rank_lines *lines, struct map *places, const struct report *report,
                            const struct report_range *range, size_t column)
{
    struct figure_table table = report_table(report, TABLE_RANGE_RANKS);
    size_t index = (size_t)(range - report->ranges.items);
    double mean_s = table_figure(report_table(report, TABLE_RANGES), index, "mean_s").value;
    bool any = false;
    ARRAY_FOREACH(own, &report->range_ranks) {
        if (own->range != index)
            continue;
        size_t *place = map_get(places, (uint64_t)own->rank);
        if (!place) {
            place = map_add_new(places, (uint64_t)own->rank, sizeof(*place));
            *place = lines->count;
            ARRAY_PUSH(lines,
                       (struct rank_line){own->rank, {[0 ... RANK_COLUMNS_MAX - 1] = NAN}, 0});
        }
        struct rank_line *line = &lines->items[*place];
        line->means_s[column] =
            table_figure(table, (size_t)(own - report->range_ranks.items), "mean_s").value;
        line->longest = fmax(line->longest, line->means_s[column] - mean_s);
        any = true;
    }
    return any;
}

/* The mean of the costliest ranges on each rank. If not all ranks fit, the slowest are shown. */
static void ranks_print(const struct report *report, FILE *out)
{
    CLEANUP(array_cleanup) range_pointers ranges = ranges_by_cost(report);
    CLEANUP(array_cleanup) rank_lines lines = {0};
    CLEANUP(map_free_all) struct map places = {0};
    const char *names[RANK_COLUMNS_MAX];
    size_t columns = 0;
    for (size_t i = 0; i < MIN(ranges.count, TEXT_ROWS_MAX) && columns < RANK_COLUMNS_MAX; i++)
        if (rank_lines_fill(&lines, &places, report, ranges.items[i], columns))
            names[columns++] = ranges.items[i]->name;
    size_t count = lines.count;
    if (count < 2)
        return;
    ARRAY_SORT(&lines, rank_line_compare_slowest);
    lines.count = MIN(count, TEXT_ROWS_MAX);
    ARRAY_SORT(&lines, rank_line_compare_rank);

    char alignment[RANK_COLUMNS_MAX + 2] = "l";
    memset(alignment + 1, 'r', columns);
    CLEANUP(table_deinit) struct table table = {.alignment = alignment};
    table_add(&table, "MEAN BY RANK");
    for (size_t i = 0; i < columns; i++)
        table_add_name(&table, 0, names, columns, i, RANK_HEADING_BYTES_MAX);
    ARRAY_FOREACH(line, &lines) {
        table_addf(&table, "%" PRId64, line->rank);
        for (size_t i = 0; i < columns; i++)
            table_add(&table, quantity(line->means_s[i], "s").text);
    }
    text_print_table(&table, out);
    rest_print(out, count, lines.count, "ranks");
}

static void activities_print(struct figure_table figures, size_t rows_max, FILE *out)
{
    const struct report_activity *activities = figures.items;
    const char *names[TEXT_ROWS_MAX], *short_names[TEXT_ROWS_MAX];
    size_t rows = MIN(figures.count, rows_max);
    for (size_t i = 0; i < rows; i++) {
        names[i] = activities[i].name;
        short_names[i] = activities[i].short_name;
    }

    struct figure_list list;
    list_begin(&list, figures);
    for (size_t i = 0; i < rows; i++) {
        table_add_short_name(&list.table, names, short_names, rows, i, KERNEL_NAME_BYTES_MAX);
        list_add(&list, i, 1);
    }
    list_end(&list, rows_max, out);
}

/* The ranges or the kernels with the most time, of those that have a place. */
static void roofline_points_print(const struct report *report, bool kernels, FILE *out)
{
    const struct roofline_point *points = report->roofline.points.items;
    const char *names[SUMMARY_ROWS_MAX], *short_names[SUMMARY_ROWS_MAX];
    size_t places[SUMMARY_ROWS_MAX], rows = 0, count = 0;
    for (size_t i = 0; i < report->roofline.points.count; i++) {
        count += points[i].is_kernel == kernels;
        if (points[i].is_kernel != kernels || points[i].folded || rows == SUMMARY_ROWS_MAX ||
            text_equal(points[i].bound, BOUND_UNRESOLVED))
            continue;
        names[rows] = points[i].name;
        short_names[rows] = points[i].short_name;
        places[rows++] = i;
    }
    if (rows == 0)
        return;

    struct figure_table figures = report_table(report, TABLE_ROOFLINE);
    struct figure_list list;
    list_begin(&list, figures);
    for (size_t i = 0; i < rows; i++) {
        table_add_short_name(&list.table, names, short_names, rows, i, RANGE_NAME_BYTES_MAX);
        list_add(&list, places[i], 1);
    }
    list.figures.count = count;
    list.figures.key = kernels ? "kernels" : "ranges";
    list_end(&list, rows, out);
}

static void unresolved_kernels_print(const struct report *report, FILE *out)
{
    size_t count = 0, rare = 0;
    double time_s = 0, all_s = 0;
    ARRAY_FOREACH(point, &report->roofline.points) {
        all_s += point->is_kernel ? point->time_s : 0;
        if (!point->is_kernel || !text_equal(point->bound, BOUND_UNRESOLVED))
            continue;
        count++;
        rare += point->has_few_samples;
        time_s += point->time_s;
    }
    if (count > 0)
        line_print(out,
                   "Kernels with no place in the roofline, in %s of kernel time: %zu in too few "
                   "samples, %zu not told apart from their neighbours. Try a shorter "
                   "--counter-interval.",
                   quantity(time_s / all_s, "1").text, rare, count - rare);
}

static void roofline_print(const struct report *report, FILE *out)
{
    roofline_points_print(report, false, out);
    roofline_points_print(report, true, out);
    unresolved_kernels_print(report, out);
    if (report->roofline.points.count > 0)
        text_print_rows(report_table(report, TABLE_ROOFS), TEXT_ROWS_MAX, out);
}

/* The hosts that hold the job up come first, so that a list that is cut has them. */
static int host_compare(const void *left, const void *right)
{
    const struct report_host *a = *(const struct report_host *const *)left;
    const struct report_host *b = *(const struct report_host *const *)right;
    return ORDER(b->slowest_in, a->slowest_in) ?: strverscmp(a->name, b->name);
}

static void hosts_print(const struct report *report, FILE *out)
{
    CLEANUP(array_cleanup) ARRAY_OF(const struct report_host *) hosts = {0};
    ARRAY_FOREACH(host, &report->hosts)
        ARRAY_PUSH(&hosts, host);
    ARRAY_SORT(&hosts, host_compare);

    struct figure_list list;
    list_begin(&list, report_table(report, TABLE_HOSTS));
    for (size_t i = 0; i < MIN(hosts.count, TEXT_ROWS_MAX); i++)
        list_add(&list, (size_t)(hosts.items[i] - report->hosts.items), 0);
    list_end(&list, TEXT_ROWS_MAX, out);
}

/* Rows that only sample a flood of names come last; see name_folding_is_sample. */
void text_print_rows(struct figure_table figures, size_t rows_max, FILE *out)
{
    struct figure_list list;
    size_t rows = 0;
    list_begin(&list, figures);
    for (int samples = 0; samples <= 1; samples++) {
        for (size_t i = 0; i < figures.count && rows < rows_max; i++) {
            struct figure_row row;
            table_read(&figures, i, 0, &row);
            if (row.flood_sample == samples) {
                list_add(&list, i, 0);
                rows++;
            }
        }
    }
    list_end(&list, rows_max, out);
}

static void gpus_print(const struct report *report, FILE *out)
{
    struct figure_table gpus = report_table(report, TABLE_GPUS);
    gpus.key = "GPUs";
    text_print_rows(gpus, TEXT_ROWS_MAX, out);
    for (size_t i = 0; i < MIN(report->gpus.count, TEXT_ROWS_MAX); i++)
        if (report->gpus.items[i].energy.fault)
            line_print(out, "%s: %s.", report->gpus.items[i].label,
                       report->gpus.items[i].energy.fault);
}

static bool report_has_chosen_metrics(const struct report *report)
{
    ARRAY_FOREACH(run, &report->runs)
        if (run->options && run->options->options.metrics)
            return true;
    return false;
}

static void absences_print(const struct report *report, FILE *out)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "lll"};
    ARRAY_FOREACH(metric, &report->metrics) {
        if (metric->lacking == 0 || (metric_is_of_health(catalogue_find(metric->name)) &&
                                     !report_has_chosen_metrics(report)))
            continue;
        if (table.cells.size == 0)
            TABLE_ROW(&table, "ABSENT", "GPUS", "REASON");
        table_add(&table, metric->name);
        table_addf(&table, "%zu of %zu", metric->lacking, report->gpus.count);
        table_add(&table, metric->reason);
    }
    if (table.cells.size > 0)
        text_print_table(&table, out);
}

/* Lists all GPUs' processes together. */
static void processes_print(const struct report *report, FILE *out)
{
    struct figure_list list;
    size_t count = 0;
    list_begin(&list, gpu_process_table(report, report->gpus.items));
    ARRAY_FOREACH(gpu, &report->gpus) {
        list.figures = gpu_process_table(report, gpu);
        for (size_t i = 0; i < gpu->processes.count; i++)
            if (count++ < TEXT_ROWS_MAX)
                list_add(&list, i, 0);
    }
    list.figures.count = count;
    list_end(&list, TEXT_ROWS_MAX, out);
}

static void components_print(const struct report *report, FILE *out)
{
    text_print_rows(report_table(report, TABLE_COMPONENTS), SUMMARY_ROWS_MAX, out);
    for (size_t i = 0; i < MIN(report->components.count, SUMMARY_ROWS_MAX); i++) {
        const struct report_component *component = &report->components.items[i];
        if (component->note)
            line_print(out, "Not all of %s was recorded: %s.",
                       text_equal(component->kind, DEVICE_HOST) ? component->host : component->id,
                       component->note);
    }
    struct figure_table processes = report_table(report, TABLE_PROCESSES);
    processes.key = "processes";
    text_print_rows(processes, SUMMARY_ROWS_MAX, out);
}

static void opening_print(const struct report *report, size_t rows_max, FILE *out)
{
    headline_print(report, out);
    ranges_print(report, rows_max, out);
    activities_print(report_table(report, TABLE_KERNELS), rows_max, out);
    activities_print(report_table(report, TABLE_COPIES), rows_max, out);
    ARRAY_FOREACH(device, &report->devices)
        if (!device->sampled)
            line_print(out, "This run does not sample %s, so the work on it has no energy.",
                       device->name ?: device->id);
    activities_print(report_table(report, TABLE_CALLS), rows_max, out);
}

void report_print_summary(const struct report *report, FILE *out)
{
    opening_print(report, SUMMARY_ROWS_MAX, out);
}

void report_print_text(const struct report *report, FILE *out)
{
    opening_print(report, TEXT_ROWS_MAX, out);
    peaks_print(report, out);
    ranks_print(report, out);
    roofline_print(report, out);
    if (report->gpus.count > 0 && report->totals.recorded_s > 0) {
        if (report->totals.many_hosts)
            hosts_print(report, out);
        gpus_print(report, out);
        text_print_rows(report_table(report, TABLE_METRICS), SIZE_MAX, out);
        absences_print(report, out);
        processes_print(report, out);
    }
    if (report->totals.recorded_s > 0)
        components_print(report, out);
    text_print_rows(report_table(report, TABLE_COUNTS), TEXT_ROWS_MAX, out);
    if (report->counts.count > 0 && report->ranges.count > 0)
        line_print(out, "Energy each divides all of the energy by each count; --per gives a "
                        "range's own.");
    for (enum table_id id = TABLE_VALUES; id <= TABLE_GAPS; id++)
        text_print_rows(report_table(report, id), TEXT_ROWS_MAX, out);
}
