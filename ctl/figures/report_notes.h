/* What a report says of a run in words: its warnings, marks, driver events and gaps. */
#pragma once

#include "ctl/figures/report.h"

/* Adds a gap of the report's latest run, if it touches recording time. */
void report_add_gap(struct report *report, const struct run *run, const struct gap *gap);

/* Adds all that the latest run holds. Call it last, since reading a run adds to its warnings. */
void report_add_notes(struct report *report, const struct run *run);
