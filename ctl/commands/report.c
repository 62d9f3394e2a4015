/* report and explain: the same figures, printed in two ways. */
#include "ctl/commands/reel_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/message.h"
#include "ctl/render/report/explanation.h"
#include "ctl/render/report/json.h"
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
    CLEANUP(opened_reels_deinit) opened_reels reels = {0};
    CLEANUP(report_deinit)
    struct report report = {.per = invocation_value(invocation, &option_per)};
    struct cut cut;
    int r = cut_parse(invocation, &cut);
    r = r ?: operands_open(invocation, &cut, &reels);
    r = r ?: report_from_reels(&report, &reels, cut);
    r = r ?: report_check_per(&report);
    if (r < 0)
        return r;

    if (invocation_has(invocation, &option_json)) {
        report_note_warnings(&report);
        report_print_json(&report, stdout);
    } else if (invocation->verb == &verb_explain) {
        explanation_print(&report, stdout);
    } else {
        report_print_text(&report, stdout);
    }
    return 0;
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

const struct verb verb_explain = {
    .name = "explain",
    .operands = "REF...",
    .instead_of_operands = &option_from,
    .summary = "Tell why a job is slow",
    .example = "gpureel explain -- python3 train.py\n"
               "gpureel explain train\n"
               "gpureel explain --json --from -10m ./train.reel",
    .options = OPTIONS(WINDOW_OPTIONS),
    .with_command = &verb_explain_command,
    .run = report_run,
};
