#include "ctl/render/report/explanation.h"

#include "ctl/render/report/text.h"
#include "proto/base/text.h"

/* A shorter start-up is not mentioned, and a smaller share of waiting gets no table. */
#define NOTABLE_S 0.5
#define NOTABLE_WAITING 0.1

#define ENDINGS_SHOWN_MAX 3
#define OPENING_FINDINGS_MAX 3

void steady_describe(const struct report *report, struct buffer *line)
{
    const struct structure *structure = &report->structure;
    if (structure->steady.count == 0)
        return;

    buffer_printf(line, "Steady for %s", quantity(structure_steady_s(structure), "s").text);
    if (structure->startup_s >= NOTABLE_S)
        buffer_printf(line, " after %s of start-up", quantity(structure->startup_s, "s").text);
    double joules = structure->steps.count > 0 ? structure_step_j(structure) : structure->steady_j;
    if (structure->steps.count > 0)
        buffer_printf(line, ": %s%.0f steps of %s",
                      structure->step_count > (double)structure->steps.count ? "about " : "",
                      structure->step_count, quantity(structure_step_s(structure), "s").text);
    if (!isnan(joules))
        buffer_printf(line, "%s %s", structure->steps.count > 0 ? " and" : ", with",
                      quantity(joules, "J").text);
    buffer_printf(line, ".");
}

static void endings_print(const struct structure *structure, FILE *out)
{
    for (size_t i = 0; i < MIN(structure->endings.count, ENDINGS_SHOWN_MAX); i++)
        line_print(out, "%s", structure->endings.items[i].text);
    if (structure->endings.count > ENDINGS_SHOWN_MAX)
        line_print(out, "… and %zu more died later", structure->endings.count - ENDINGS_SHOWN_MAX);
}

/* Prints any deaths, the steady part and up to `most` warnings. Gives the number of warnings. */
static size_t warnings_print(const struct report *report, size_t most, FILE *out)
{
    CLEANUP(buffer_deinit) struct buffer steady = {0};
    size_t warnings = 0;
    steady_describe(report, &steady);
    fputc('\n', out);
    endings_print(&report->structure, out);
    if (steady.size > 0)
        line_print(out, "%s", buffer_text(&steady));
    if (report->findings.bound)
        line_print(out, "%s", report->findings.bound);
    ARRAY_FOREACH(finding, &report->findings.list)
        if (finding->severity > SEVERITY_INFO && warnings++ < most) {
            line_print(out, "%s", finding->text);
            line_print(out, "  %s", finding->advice);
        }
    return warnings;
}

static bool report_is_explained(const struct report *report)
{
    return report->structure.steady.count > 0 || report->findings.list.count > 0 ||
           report->structure.endings.count > 0;
}

void explanation_print_opening(const struct report *report, FILE *out)
{
    size_t warnings =
        report_is_explained(report) ? warnings_print(report, OPENING_FINDINGS_MAX, out) : 0;
    if (warnings > OPENING_FINDINGS_MAX)
        line_print(out, "… and %zu more, which 'gpureel explain' tells",
                   warnings - OPENING_FINDINGS_MAX);
}

/* Rules that lack the same data are listed on one line. */
static void unchecked_print(const struct findings *findings, FILE *out)
{
    const struct unchecked *all = findings->unchecked.items;
    for (size_t i = 0; i < findings->unchecked.count; i++) {
        CLEANUP(buffer_deinit) struct buffer kinds = {0};
        bool told = false;
        for (size_t j = 0; j < findings->unchecked.count; j++)
            if (text_equal(all[i].needs, all[j].needs)) {
                told |= j < i;
                buffer_printf(&kinds, "%s%s", kinds.size > 0 ? ", " : "", all[j].kind);
            }
        if (i == 0)
            fputc('\n', out);
        if (!told)
            line_print(out, "Not checked: %s. That needs %s.", buffer_text(&kinds), all[i].needs);
    }
}

void explanation_print(const struct report *report, FILE *out)
{
    const struct structure *structure = &report->structure;
    double waiting_s = 0;
    for (enum cause cause = 0; cause < CAUSE_IDLE_COUNT; cause++)
        waiting_s += structure->causes[cause].seconds;

    text_print_runs(report, out);
    if (!report_is_explained(report))
        fputs("\nThe recording shows no steady work on a GPU, and no steps.\n", out);
    else if (warnings_print(report, SIZE_MAX, out) > 0 &&
             waiting_s > NOTABLE_WAITING * structure_steady_s(structure))
        text_print_rows(report_table(report, TABLE_WAITS), SIZE_MAX, out);
    unchecked_print(&report->findings, out);
}
