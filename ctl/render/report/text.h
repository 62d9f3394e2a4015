/* A report for people. */
#pragma once

#include <stdio.h>

#include "ctl/figures/report.h"

/* These give 0 or -ENOMEM. A failed write shows in ferror(out). */
int report_print_text(const struct report *report, FILE *out);

/* Only its opening: the totals, what needs attention, and the costliest ranges. */
int report_print_summary(const struct report *report, FILE *out);
