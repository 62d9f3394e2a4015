#include "ctl/render/compare/print.h"
#include "ctl/render/message.h"
#include "ctl/render/report/headline.h"
#include "ctl/render/report/text.h"
#include "ctl/render/table.h"
#include "proto/base/text.h"

#define NAME_BYTES_MAX 48

/* The marks that the tables have used, which the last lines explain. */
struct legend {
    bool noise, error, unsure, bound;
};

static struct quantity change_text(const struct difference *difference)
{
    struct quantity text = {"-"};
    if (difference->verdict == VERDICT_UNKNOWN)
        return text;
    if (difference->change == 0)
        return (struct quantity){"0%"};
    if (isinf(difference->relative))
        return (struct quantity){"from 0"};
    snprintf(text.text, sizeof(text.text), fabs(difference->relative) < 10 ? "%+.1f%%" : "%+.4g%%",
             100 * difference->relative);
    return text;
}

const char *condition_reason(const struct condition *condition, struct buffer *reason)
{
    const struct difference *difference = &condition->difference;
    if (difference->key) {
        double before = difference->sides[BEFORE].value, margin = difference->margin / fabs(before);
        buffer_printf(reason, "from %s to %s is %s", quantity(before, difference->unit).text,
                      quantity(difference->sides[AFTER].value, difference->unit).text,
                      change_text(difference).text);
        if (margin > 0 && isfinite(margin))
            buffer_printf(reason, " ±%s", quantity(margin, "1").text);
    }
    buffer_printf(reason, "%s", buffer_text(&condition->reason));
    return buffer_text(reason);
}

/* Before, after, the change, and the verdict if the change is not significant. */
#define DIFFERENCE_ALIGNMENT "rrrl"

static void difference_add(struct table *table, const struct difference *difference,
                           struct legend *legend)
{
    enum verdict verdict = difference->verdict;
    bool marked = verdict == VERDICT_NOISE || verdict == VERDICT_ERROR || verdict == VERDICT_UNSURE;
    legend->noise |= verdict == VERDICT_NOISE;
    legend->error |= verdict == VERDICT_ERROR;
    legend->unsure |= verdict == VERDICT_UNSURE;
    for (enum side side = BEFORE; side < SIDES; side++) {
        const struct figure *figure = &difference->sides[side];
        bool bound = isfinite(figure->value) && text_equal(figure->flaw, UPPER_BOUND_FLAW);
        legend->bound |= bound;
        table_addf(table, "%s%s", bound ? "≤" : "", quantity(figure->value, difference->unit).text);
    }
    TABLE_ROW(table, change_text(difference).text, marked ? verdict_name(verdict) : "");
}

static void name_add(struct table *table, const struct match *matches, size_t rows, size_t row)
{
    const char *names[TEXT_ROWS_MAX], *short_names[TEXT_ROWS_MAX];
    for (size_t i = 0; i < rows; i++) {
        names[i] = matches[i].name;
        short_names[i] = matches[i].short_name;
    }
    table_add_short_name(table, names, short_names, rows, row, NAME_BYTES_MAX);
}

static void count_add(struct table *table, const struct difference *difference)
{
    struct quantity after = quantity(difference->sides[AFTER].value, "");
    if (difference->change == 0)
        table_add(table, after.text);
    else
        table_addf(table, "%s → %s", quantity(difference->sides[BEFORE].value, "").text,
                   after.text);
}

static void rest_print(FILE *out, size_t count, size_t shown, const char *what)
{
    if (count > shown)
        line_print(out, "… and %zu more %s, which --json lists", count - shown, what);
}

static void side_print(const struct report *report, enum side side, FILE *out)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    text_describe_run(report->runs.items, &line);
    if (report->runs.count > 1)
        buffer_printf(&line, "; and %zu more", report->runs.count - 1);
    line_print(out, "%s %s", side == BEFORE ? "Before:" : "After: ", buffer_text(&line));
}

static void totals_print(const struct comparison *comparison, struct legend *legend, FILE *out)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "l" DIFFERENCE_ALIGNMENT};
    struct differences differences;
    comparison_read(comparison, TABLE_TOTALS, comparison->matches[TABLE_TOTALS].items,
                    &differences);
    TABLE_ROW(&table, "", "BEFORE", "AFTER", "CHANGE", "");
    for (size_t i = 0; i < differences.count; i++) {
        if (!differences.items[i].heading)
            continue;
        table_add(&table, differences.items[i].heading);
        difference_add(&table, &differences.items[i], legend);
    }
    text_print_table(&table, out);
}

/* Folded ranges come last, and are not shown. */
static size_t matches_shown(const struct comparison *comparison, enum table_id id)
{
    size_t rows = MIN(comparison->matches[id].count, TEXT_ROWS_MAX);
    while (rows > 0 && comparison->matches[id].items[rows - 1].folded)
        rows--;
    return rows;
}

/* A figure that no row has on either side gets no column. */
static void matches_print(const struct comparison *comparison, enum table_id id,
                          struct legend *legend, FILE *out)
{
    __auto_type matches = &comparison->matches[id];
    size_t rows = matches_shown(comparison, id);
    if (rows == 0)
        return;
    AUTO_FREE struct differences *all = calloc(rows, sizeof(*all));
    bool shown[COLUMNS_MAX] = {0};
    for (size_t row = 0; row < rows; row++) {
        comparison_read(comparison, id, &matches->items[row], &all[row]);
        for (size_t i = 0; i < all->count; i++)
            for (enum side side = BEFORE; side < SIDES; side++)
                shown[i] |= all->items[i].heading && isfinite(all[row].items[i].sides[side].value);
    }

    struct figure_table described = report_table(NULL, id);
    CLEANUP(buffer_deinit) struct buffer alignment = {0};
    CLEANUP(table_deinit) struct table table = {0};
    buffer_printf(&alignment, "l");
    text_add_heading(&table, described.item, NULL);
    for (size_t i = 0; i < all->count; i++) {
        if (!shown[i])
            continue;
        bool is_count = text_equal(all->items[i].key, "count");
        buffer_printf(&alignment, is_count ? "r" : DIFFERENCE_ALIGNMENT);
        text_add_heading(&table, all->items[i].heading, NULL);
        if (!is_count)
            TABLE_ROW(&table, "AFTER", "CHANGE", "");
    }
    for (size_t row = 0; row < rows; row++) {
        name_add(&table, matches->items, rows, row);
        for (size_t i = 0; i < all->count; i++)
            if (shown[i] && text_equal(all->items[i].key, "count"))
                count_add(&table, &all[row].items[i]);
            else if (shown[i])
                difference_add(&table, &all[row].items[i], legend);
    }
    table.alignment = buffer_text(&alignment);
    text_print_table(&table, out);
    rest_print(out, matches->count, rows, described.key);
}

static void hosts_print(const struct comparison *comparison, struct legend *legend, FILE *out)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "lll"};
    __auto_type ranges = &comparison->matches[TABLE_RANGES];
    if (!comparison->reports[BEFORE].totals.many_hosts &&
        !comparison->reports[AFTER].totals.many_hosts)
        return;

    for (size_t row = 0; row < matches_shown(comparison, TABLE_RANGES); row++) {
        if (row == 0) {
            fputc('\n', out);
            TABLE_ROW(&table, "RANGE", "SLOWEST HOST", "AFTER");
        }
        name_add(&table, ranges->items, matches_shown(comparison, TABLE_RANGES), row);
        for (enum side side = BEFORE; side < SIDES; side++)
            table_add(
                &table,
                text_straggler(comparison_straggler(comparison, &ranges->items[row], side)).text);
    }
    table_print(&table, out);
    matches_print(comparison, TABLE_HOSTS, legend, out);
}

void comparison_print_text(const struct comparison *comparison, FILE *out)
{
    const struct report *reports = comparison->reports;
    for (enum side side = BEFORE; side < SIDES; side++)
        side_print(&reports[side], side, out);
    if (reports[BEFORE].totals.simulated || reports[AFTER].totals.simulated)
        line_print(out, SIMULATED_NOTICE);
    for (size_t i = 0; i < MIN(comparison->warnings.all.count, TEXT_ROWS_MAX); i++)
        line_print(out, "Warning: %s", texts_get(&comparison->warnings, i));
    rest_print(out, comparison->warnings.all.count, TEXT_ROWS_MAX, "warnings");

    struct legend legend = {0};
    totals_print(comparison, &legend, out);
    for (enum table_id id = TABLE_TOTALS + 1; id < TABLE_COUNT; id++)
        if (id == TABLE_HOSTS)
            hosts_print(comparison, &legend, out);
        else if (id != TABLE_CATEGORIES || report_has_categories(&reports[BEFORE]) ||
                 report_has_categories(&reports[AFTER]))
            matches_print(comparison, id, &legend, out);

    if (legend.noise || legend.error || legend.unsure || legend.bound)
        fputc('\n', out);
    if (legend.noise)
        line_print(out, "noise: the figure varies enough to explain this change.");
    if (legend.error)
        line_print(out, "error: the error of the energy figures can explain this change.");
    if (legend.unsure)
        line_print(out,
                   "unsure: the sensors cannot resolve it, or data is missing; --json says which.");
    if (legend.bound)
        line_print(out, "≤: " UPPER_BOUND_FLAW ".");
}
