/* The steady part of a job and its findings, for people. */
#pragma once

#include <stdio.h>

#include "ctl/figures/report.h"

/* Appends the sentence on the steady part and its steps, if the report has one. */
void steady_describe(const struct report *report, struct buffer *line);

/* Prints an empty line, that sentence, and the first warnings or else what bounds the job. */
void explanation_print_opening(const struct report *report, FILE *out);

/* All findings, where the idle time went, and what could not be checked. */
void explanation_print(const struct report *report, FILE *out);
