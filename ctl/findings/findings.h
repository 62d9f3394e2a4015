/* Why a job was no faster. docs/explain.md tells what each rule looks for. */
#pragma once

#include "ctl/figures/report.h"

/* Finishes a report that has all its runs, and fills its `findings`. */
void report_conclude(struct report *report);
