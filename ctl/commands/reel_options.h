/* What the verbs that read reels share: their REF operands and WINDOW options. */
#pragma once

#include "ctl/commands/client/refs.h"
#include "ctl/render/report/runs.h"

extern const struct option_info option_from, option_to, option_steady;

#define WINDOW_OPTIONS &option_from, &option_to, &option_steady

int cut_parse(const struct invocation *invocation, struct cut *cut);

/* Opens the invocation's operands as REFs. */
int operands_open(const struct invocation *invocation, struct cut *cut, opened_reels *reels);

/* Fills an empty report from the invocation's REFs and WINDOW. */
int operands_report(const struct invocation *invocation, struct report *report);

/* Prints the report to stdout: as JSON if the invocation asks for that, else with `print_text`. */
void report_print_as_asked(const struct invocation *invocation, const struct report *report,
                           void (*print_text)(const struct report *report, FILE *out));
