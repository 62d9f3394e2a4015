/* One page that needs nothing else: page/, with the data put in as JSON. */
#include <inttypes.h>

#include "ctl/findings/findings.h"
#include "ctl/render/export/formats.h"
#include "ctl/render/html/drawing.h"
#include "ctl/render/report/explanation.h"
#include "ctl/render/report/headline.h"
#include "ctl/render/report/json.h"
#include "proto/base/text.h"

#define DATA_MARKER "{{data}}"
#define LIST_ITEMS_MAX 2000

EMBED_TEXT(html_page);

struct weighted_row {
    size_t index;
    double weight;
};

static int weighted_row_compare(const void *left, const void *right)
{
    const struct weighted_row *a = left, *b = right;
    return ORDER(b->weight, a->weight) ?: ORDER(a->index, b->index);
}

/* A list that is cut keeps the items of the highest weight, and of equals the first. Kernels are
 * already sorted by their total time. */
static double item_weight(const struct report *report, enum table_id id, size_t index)
{
    if (id == TABLE_RANGES) {
        const struct report_range *range = &report->ranges.items[index];
        return range->flood_sample || range->folded ? -1 / (1 + range->durations.sum)
                                                    : range->durations.sum;
    }
    const report_numbers *numbers = id == TABLE_VALUES   ? &report->values
                                    : id == TABLE_COUNTS ? &report->counts
                                                         : NULL;
    return numbers && numbers->items[index].flood_sample ? -1 : 0;
}

/* The row's figures for the page. Under `cells` is how each is shown, if its value and the unit of
 * its column do not say it all. */
static json_t *extras_json(const struct figure_table *table, size_t index)
{
    struct figure_row row, blank;
    table_read(table, index, IN_PAGE | FOR_PAGE_SCRIPT, &row);
    table_read(table, NO_ROW, IN_PAGE | FOR_PAGE_SCRIPT, &blank);
    json_t *extras = row_json(&row), *cells = json_object();
    for (size_t i = 0; i < row.count; i++) {
        const struct figure *figure = &row.columns[i].figure;
        if (figure->type == FIGURE_REAL &&
            (figure->bound || figure->text ||
             !text_equal(row.columns[i].unit, blank.columns[i].unit)))
            json_put(&cells, row.columns[i].key,
                     json_pack("{ss so ss ss*}", "sign", figure_sign(figure), "value",
                               json_figure(figure_shown(figure)), "unit", row.columns[i].unit,
                               "text", figure->text));
    }
    json_put(&extras, "cells", cells);
    return extras;
}

/* Appends each item's extras_json to `extras`. */
static json_t *list_json(const struct figure_table *table, enum table_id id, json_t *extras)
{
    AUTO_FREE struct weighted_row *ranking = calloc(table->count + 1, sizeof(*ranking));
    for (size_t i = 0; i < table->count; i++)
        ranking[i] = (struct weighted_row){i, item_weight(table->report, id, i)};
    qsort(ranking, table->count, sizeof(*ranking), weighted_row_compare);

    /* The timeline refers to runs and GPUs, so all of those are needed. */
    bool whole = id == TABLE_RUNS || id == TABLE_GPUS;
    json_t *items = json_array();
    for (size_t i = 0; i < table->count && (whole || i < LIST_ITEMS_MAX); i++) {
        json_push(&items, table_item_json(table, ranking[i].index));
        json_push(&extras, extras_json(table, ranking[i].index));
    }
    return items;
}

/* Only a column of numbers has a unit. */
static json_t *columns_json(const struct figure_table *table)
{
    json_t *columns = json_array();
    struct figure_row row;
    table_read(table, NO_ROW, IN_PAGE, &row);
    for (const struct figure_column *column = row.columns; column < row.columns + row.count;
         column++)
        json_push(&columns,
                  json_pack("{ss ss ss*}", "key", column->key, "title", column->heading, "unit",
                            column->figure.type <= FIGURE_INTEGER ? column->unit : NULL));
    return columns;
}

/* Adds the GPUs' nested tables to `lists` and `columns`. Each row has its GPU's place as `owner`.
 */
static void nested_add(const struct report *report, json_t *lists, json_t *columns)
{
    struct figure_table gpus = report_table(report, TABLE_GPUS);
    struct figure_row row;
    for (size_t gpu = 0; gpu < gpus.count; gpu++) {
        table_read(&gpus, gpu, AS_PAGE_TABLE, &row);
        for (size_t i = 0; i < row.count; i++) {
            const struct figure_table *nested = &row.columns[i].figure.table;
            if (gpu == 0) {
                json_put(&lists, row.columns[i].key, json_array());
                json_put(&columns, row.columns[i].key, columns_json(nested));
            }
            for (size_t index = 0; index < nested->count; index++) {
                struct figure_row shown;
                table_read(nested, index, IN_PAGE, &shown);
                if (shown.count == 0)
                    continue;
                json_t *item = extras_json(nested, index);
                json_put(&item, "owner", json_integer((json_int_t)gpu));
                json_array_append_new(json_object_get(lists, row.columns[i].key), item);
            }
        }
    }
}

/* Ranges and kernels each get up to LIST_ITEMS_MAX points. */
static json_t *roofline_json(const struct report *report)
{
    struct figure_table table = report_table(report, TABLE_ROOFLINE);
    json_t *points = json_array();
    size_t counts[2] = {0};
    for (size_t i = 0; i < table.count; i++)
        if (!report->roofline.points.items[i].folded &&
            counts[report->roofline.points.items[i].is_kernel]++ < LIST_ITEMS_MAX)
            json_push(&points, table_item_json(&table, i));
    return points;
}

static json_t *headlines_json(const struct report *report)
{
    CLEANUP(buffer_deinit) struct buffer steady = {0};
    json_t *lines = json_object();
    steady_describe(report, &steady);
    json_put(&lines, "Steady", json_text(buffer_text(&steady)));
    for (const struct headline *headline = headlines; headline->title; headline++) {
        CLEANUP(buffer_deinit) struct buffer line = {0};
        headline->describe(report, &line);
        if (line.size > 0)
            json_put(&lines, headline->title, json_text(buffer_text(&line)));
    }
    return lines;
}

/* Where each run starts on the timeline, the part that is exported, and the first and last of
 * its recording time. */
static json_t *spans_json(const struct report *report)
{
    json_t *spans = json_array();
    ARRAY_FOREACH(run, &report->runs) {
        int64_t origin = report_origin(report);
        double start = seconds(run->header->start_unix_ns - origin);
        double from = start + run->from_s, to = start + run->to_s;
        const struct window *first = run->recording.items;
        size_t count = run->recording.count;
        json_push(&spans,
                  json_pack("{sf sf sf sf sf}", "start", start, "from", from, "to", to, "first",
                            count > 0 ? seconds(first->start - origin) : from, "last",
                            count > 0 ? seconds(first[count - 1].end - origin) : to));
    }
    return spans;
}

/* The JSON report with its long lists cut. Beside it are, for each list, `extras` (its items' other
 * figures), `lengths` (its whole length) and `columns` (those to show), and then `nested`,
 * `headlines`, `spans` (each run's place on the timeline) and `lacks_energy` (lost data may have
 * had some at any time). */
static json_t *page_figures(const struct report *report)
{
    struct figure_table table = report_table(report, TABLE_TOTALS);
    json_t *document = table_item_json(&table, 0);
    json_t *lengths = json_object(), *columns = json_object(), *extras = json_object();
    json_put(&extras, table.key, extras_json(&table, 0));
    for (enum table_id id = 0; id < TABLE_COUNT; id++) {
        table = report_table(report, id);
        json_put(&columns, table.key, columns_json(&table));
        if (id == TABLE_ROOFLINE)
            json_put(&document, table.key, roofline_json(report));
        if (!(table.uses & IN_JSON) || id == TABLE_ROOFLINE)
            continue;
        json_t *list_extras = json_array();
        json_put(&document, table.key, list_json(&table, id, list_extras));
        json_put(&extras, table.key, list_extras);
        json_put(&lengths, table.key, json_integer((json_int_t)table.count));
    }
    json_t *nested = json_object();
    nested_add(report, nested, columns);
    return json_pack("{ss so so so so so so so sb}", "release", GPUREEL_RELEASE, "report", document,
                     "extras", extras, "nested", nested, "lengths", lengths, "columns", columns,
                     "headlines", headlines_json(report), "spans", spans_json(report),
                     "lacks_energy", (report->totals.losses & (LOSS_OF_DATA | LOSS_GPUS)) != 0);
}

/* Prints how a running total rises from each time to the next, or with `rises` false the values
 * themselves. Equal numbers in a row are one pair, of the number and how often it comes. */
static void totals_print_member(const struct running_totals *totals, size_t offset, bool rises,
                                FILE *out)
{
    char last[32] = "", text[32] = "";
    double before = 0;
    for (size_t i = 0, count = 0, printed = 0; i <= totals->at.count; i++, count++) {
        if (i < totals->at.count) {
            double value;
            memcpy(&value, (const char *)&totals->at.items[i] + offset, sizeof(value));
            snprintf(text, sizeof(text), "%.6g", isfinite(value) ? value - before : 0);
            before = rises && isfinite(value) ? value : 0;
        }
        if (count > 0 && (i == totals->at.count || strcmp(text, last) != 0)) {
            fputs(printed++ > 0 ? "," : "", out);
            count > 1 ? fprintf(out, "[%s,%zu]", last, count) : fputs(last, out);
            count = 0;
        }
        memcpy(last, text, sizeof(last));
    }
}

/* For page/stretch.js. The oldest run's start comes in two parts, as a double cannot hold it. */
static void totals_print(const struct report *report, FILE *out)
{
#define MEMBER(name)                                                                               \
    {                                                                                              \
#name, offsetof(struct running_total, name)                                                \
    }
    static const struct {
        const char *key;
        size_t offset;
    } members[] = {MEMBER(recorded_s), MEMBER(joules), MEMBER(covered_s),
                   MEMBER(missing_s),  MEMBER(bias_j), MEMBER(variance),
                   MEMBER(edge_j),     MEMBER(busy_s), MEMBER(busy_known_s)};
#undef MEMBER
    const struct running_totals *totals = &report->running_totals;
    fprintf(out, "{\"origin\":[%" PRId64 ",%" PRId64 "],\"first\":%" PRId64 ",\"step\":%" PRId64,
            report_origin(report) / NS_PER_S, report_origin(report) % NS_PER_S, totals->first,
            totals->step);
    for (size_t i = 0; i < COUNT_OF(members); i++) {
        fprintf(out, ",\n\"%s\":[", members[i].key);
        totals_print_member(totals, members[i].offset,
                            members[i].offset != offsetof(struct running_total, edge_j), out);
        fputc(']', out);
    }
    fputc('}', out);
}

struct html_page {
    struct report report;
    struct drawing drawing;
    struct trace trace;
};

static void page_deinit(struct html_page *page)
{
    report_deinit(&page->report);
    drawing_deinit(&page->drawing);
    trace_deinit(&page->trace);
}

/* One load serves all, so that they agree even while the run is live. */
static int page_add_run(void *context, struct run *run)
{
    struct html_page *page = context;
    drawing_begin_run(&page->drawing, run, page->report.runs.count);
    return trace_add(&page->trace, run) ?: report_add(&page->report, run);
}

/* Only '<' can end a script element, and JSON has it only in strings, where it may be escaped. */
static ssize_t script_write(void *out, const char *json, size_t size)
{
    for (size_t i = 0; i < size; i++)
        if (json[i] == '<')
            fputs("\\u003c", out);
        else
            fputc_unlocked(json[i], out);
    return (ssize_t)size;
}

static int page_print_data(struct html_page *page, FILE *out)
{
    FILE *script = fopencookie(out, "w", (cookie_io_functions_t){.write = script_write});
    if (!script)
        return -ENOMEM;

    fputc('{', script);
    int r = json_print_part(script, page_figures(&page->report), JSON_EMBED | JSON_COMPACT);
    fputs(",\n\"totals\":", script);
    totals_print(&page->report, script);
    fputs(",\n\"drawing\":", script);
    drawing_print(&page->drawing, script);
    fputc('}', script);
    fclose(script);
    return r;
}

static int html_write(const opened_reels *reels, struct cut cut, const struct output_file *output)
{
    CLEANUP(page_deinit) struct html_page page = {.report.wants_running_totals = true};
    page.trace = (struct trace){.writer = &drawing_writer, .context = &page.drawing};
    int r = runs_visit(reels, cut, NULL, page_add_run, &page);
    if (r < 0)
        return r;
    report_conclude(&page.report);
    report_note_warnings(&page.report);

    FILE *out = output->stream;
    const char *marker = strstr(html_page, DATA_MARKER);
    fwrite(html_page, 1, (size_t)(marker - html_page), out);
    r = page_print_data(&page, out);
    if (r == 0 && fputs(marker + strlen(DATA_MARKER), out) < 0)
        return output_file_fail(output, -errno);
    return r;
}

const struct format format_html = {.name = "html", .extension = ".html", .write = html_write};
