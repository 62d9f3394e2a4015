#include "ctl/render/abridge.h"
#include "ctl/render/compare/print.h"
#include "ctl/render/message.h"
#include "ctl/render/report/text_parts.h"
#include "proto/base/text.h"

#define NAME_BYTES_MAX 48

/* What the text has used, and so must explain. */
struct legend {
    bool noise, error, unsure, bound;
};

struct quantity change_text(const struct difference *difference)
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

/* Before, after, the change, and a word for a change that means nothing. */
#define DIFFERENCE_ALIGNMENT "rrrl"

static void difference_add(struct table *table, const struct figure *figure,
                           const struct difference *difference, struct legend *legend)
{
    enum verdict verdict = difference->verdict;
    bool marked = verdict == VERDICT_NOISE || verdict == VERDICT_ERROR || verdict == VERDICT_UNSURE;
    legend->noise |= verdict == VERDICT_NOISE;
    legend->error |= verdict == VERDICT_ERROR;
    legend->unsure |= verdict == VERDICT_UNSURE;
    for (enum side side = BEFORE; side < SIDES; side++) {
        const struct estimate *estimate = &difference->sides[side];
        bool bound = isfinite(estimate->value) && text_equal(estimate->flaw, UPPER_BOUND_FLAW);
        legend->bound |= bound;
        table_addf(table, "%s%s", bound ? "≤" : "", quantity(estimate->value, figure->unit).text);
    }
    TABLE_ROW(table, change_text(difference).text, marked ? verdict_name(verdict) : "");
}

static void name_add(struct table *table, const struct match *matches, size_t rows, size_t row)
{
    const char *names[TEXT_ROWS_MAX];
    for (size_t i = 0; i < rows; i++)
        names[i] = matches[i].name;
    table_add_name(table, 0, names, rows, row, NAME_BYTES_MAX);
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

static void rest_print(FILE *out, size_t count, const char *what)
{
    if (count > TEXT_ROWS_MAX)
        line_print(out, "… and %zu more %s, which --json lists", count - TEXT_ROWS_MAX, what);
}

static void side_print(const struct report *report, enum side side, FILE *out)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    text_describe_run(report->runs.items, &line);
    if (report->runs.count > 1)
        buffer_printf(&line, "; and %zu more", report->runs.count - 1);
    line_print(out, "%s %s", side == BEFORE ? "Before:" : "After: ", buffer_text(&line));
}

static int totals_print(struct comparison *comparison, struct legend *legend, FILE *out)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "l" DIFFERENCE_ALIGNMENT};
    const struct kind *kind = &kinds[KIND_TOTALS];
    struct difference differences[FIGURES_MAX];
    comparison_read(comparison, kind, comparison->matches[KIND_TOTALS].items, differences);
    TABLE_ROW(&table, kind->heading, "BEFORE", "AFTER", "CHANGE", "");
    FIGURE_FOREACH(figure, kind) {
        table_add(&table, figure->heading);
        difference_add(&table, figure, &differences[figure - kind->figures], legend);
    }
    fputc('\n', out);
    return table_print(&table, out);
}

/* The rows of one kind, and the figures that get columns. */
struct section {
    const struct kind *kind;
    size_t rows;
    struct difference differences[TEXT_ROWS_MAX][FIGURES_MAX];
    bool shown[FIGURES_MAX];
};

static void section_add_headings(struct section *section, struct table *table,
                                 struct buffer *alignment)
{
    buffer_printf(alignment, "l");
    table_add(table, section->kind->heading);
    FIGURE_FOREACH(figure, section->kind) {
        size_t place = (size_t)(figure - section->kind->figures);
        for (size_t row = 0; figure->heading && row < section->rows; row++)
            for (enum side side = BEFORE; side < SIDES; side++)
                section->shown[place] |=
                    isfinite(section->differences[row][place].sides[side].value);
        if (!section->shown[place])
            continue;

        bool is_count = text_equal(figure->key, "count");
        buffer_printf(alignment, is_count ? "r" : DIFFERENCE_ALIGNMENT);
        table_add(table, figure->heading);
        if (!is_count)
            TABLE_ROW(table, "AFTER", "CHANGE", "");
    }
}

static void section_add_row(const struct section *section, size_t row, struct table *table,
                            struct legend *legend)
{
    FIGURE_FOREACH(figure, section->kind) {
        size_t place = (size_t)(figure - section->kind->figures);
        if (section->shown[place] && text_equal(figure->key, "count"))
            count_add(table, &section->differences[row][place]);
        else if (section->shown[place])
            difference_add(table, figure, &section->differences[row][place], legend);
    }
}

static int kind_print(struct comparison *comparison, const struct kind *kind, struct legend *legend,
                      FILE *out)
{
    __auto_type matches = &comparison->matches[kind - kinds];
    struct section section = {.kind = kind, .rows = MIN(matches->count, TEXT_ROWS_MAX)};
    if (section.rows == 0)
        return 0;
    for (size_t row = 0; row < section.rows; row++)
        comparison_read(comparison, kind, &matches->items[row], section.differences[row]);

    CLEANUP(buffer_deinit) struct buffer alignment = {0};
    CLEANUP(table_deinit) struct table table = {0};
    section_add_headings(&section, &table, &alignment);
    for (size_t row = 0; row < section.rows; row++) {
        name_add(&table, matches->items, section.rows, row);
        section_add_row(&section, row, &table, legend);
    }
    table.alignment = buffer_text(&alignment);

    fputc('\n', out);
    int r = alignment.failed ? -ENOMEM : table_print(&table, out);
    rest_print(out, matches->count, kind->plural);
    return r;
}

static int hosts_print(struct comparison *comparison, struct legend *legend, FILE *out)
{
    CLEANUP(table_deinit) struct table table = {.alignment = "lll"};
    __auto_type ranges = &comparison->matches[KIND_RANGE];
    if (!comparison->reports[BEFORE].many_hosts && !comparison->reports[AFTER].many_hosts)
        return 0;

    for (size_t row = 0; row < MIN(ranges->count, TEXT_ROWS_MAX); row++) {
        if (row == 0) {
            fputc('\n', out);
            TABLE_ROW(&table, "RANGE", "SLOWEST HOST", "AFTER");
        }
        name_add(&table, ranges->items, MIN(ranges->count, TEXT_ROWS_MAX), row);
        for (enum side side = BEFORE; side < SIDES; side++)
            table_add(
                &table,
                text_straggler(comparison_straggler(comparison, &ranges->items[row], side)).text);
    }
    return table_print(&table, out) ?: kind_print(comparison, &kinds[KIND_HOST], legend, out);
}

int comparison_print_text(struct comparison *comparison, FILE *out)
{
    const struct report *reports = comparison->reports;
    for (enum side side = BEFORE; side < SIDES; side++)
        side_print(&reports[side], side, out);
    if (reports[BEFORE].simulated || reports[AFTER].simulated)
        line_print(out, SIMULATED_NOTICE);
    for (size_t i = 0; i < MIN(comparison->warnings.all.count, TEXT_ROWS_MAX); i++)
        line_print(out, "Warning: %s", texts_get(&comparison->warnings, i));
    rest_print(out, comparison->warnings.all.count, "warnings");

    struct legend legend = {0};
    int r = totals_print(comparison, &legend, out);
    for (size_t kind = KIND_TOTALS + 1; r == 0 && kind < KINDS; kind++)
        r = kind == KIND_HOST ? hosts_print(comparison, &legend, out)
                              : kind_print(comparison, &kinds[kind], &legend, out);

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
    return r;
}
