#include "ctl/commands/reel_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/message.h"
#include "ctl/render/report/text.h"
#include "proto/base/text.h"

static const struct option_info option_per = {
    "--per", NULL, "COUNT", "give energy for each unit of this count, or instance of this range"};

static int report_check_per(const struct report *report)
{
    const char *name = report->per;
    if (!name || report->totals.per_runs)
        return 0;

    struct nearest nearest = {.word = name};
    ARRAY_FOREACH(count, &report->counts)
        nearest_offer(&nearest, count->name);
    ARRAY_FOREACH(range, &report->ranges)
        nearest_offer(&nearest, range->name);
    if (nearest.best)
        return fail(-ENOENT, "--per: no count or range is named '%s'; the nearest is '%s'", name,
                    nearest.best);
    return fail(-ENOENT,
                "--per: no count is named '%s', and none was recorded; add it with "
                "gpureel_count()",
                name);
}

static int report_run(const struct invocation *invocation)
{
    CLEANUP(report_deinit)
    struct report report = {.per = invocation_value(invocation, &option_per)};
    int r = operands_report(invocation, &report) ?: report_check_per(&report);
    if (r == 0)
        report_print_as_asked(invocation, &report, report_print_text);
    return r;
}

const struct verb verb_report = {
    .name = "report",
    .operands = "REF...",
    .instead_of_operands = &option_from,
    .summary = "Show what the GPUs did, and what each range cost",
    .example = "gpureel report train\n"
               "gpureel report train@all --per tokens\n"
               "gpureel report --json --from 10s --to 1m ./train.reel\n"
               "gpureel report --from -10m    # of the whole host, if that is recorded",
    .options = OPTIONS(WINDOW_OPTIONS, &option_per),
    .run = report_run,
};
