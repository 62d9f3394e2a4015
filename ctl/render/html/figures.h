/* The report as the page gets it. */
#pragma once

#include "ctl/figures/report.h"
#include "ctl/render/json.h"

/* The JSON report with its long lists cut. Beside it are, for each list, `extras` (its items' other
 * figures), `lengths` (its whole length) and `columns` (those to show), and then `headlines`,
 * `roofline` and `spans` (each run's place on the timeline). */
json_t *page_figures(const struct report *report);
