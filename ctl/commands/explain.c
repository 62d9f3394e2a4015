#include "ctl/commands/reel_options.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/report/explanation.h"

static int explain_run(const struct invocation *invocation)
{
    CLEANUP(report_deinit) struct report report = {0};
    int r = operands_report(invocation, &report);
    if (r == 0)
        report_print_as_asked(invocation, &report, explanation_print);
    return r;
}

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
    .run = explain_run,
};
