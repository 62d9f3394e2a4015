/* The report as the page gets it. */
#pragma once

#include "ctl/render/export/roofline_json.h"

/* The JSON report with its long lists cut, and beside it `lengths` (each list's whole length),
 * `mean_power_w`, `headlines`, `roofline` and `spans` (each run's place on the timeline). NULL if
 * memory ran out.
 */
json_t *page_figures(const struct report *report, const struct roofline *roofline);
