/* A report as the JSON that docs/reports.md describes. */
#pragma once

#include <stdio.h>

#include "ctl/figures/report.h"
#include "ctl/render/json.h"
#include "ctl/render/report/drops.h"

/* Lists can be long, so only one item at a time exists as a tree. */
struct report_list {
    const char *key;
    size_t count;
    json_t *(*item)(const struct report *report, size_t index);
};

struct report_lists {
    struct report_list all[16]; /* ends at a NULL key */
};

/* The document in parts, for formats that must give the same figures: its lists, and the rest. */
struct report_lists report_lists(const struct report *report);
json_t *report_summary_json(const struct report *report);

json_t *drops_json(struct report_drops drops);

/* Gives 0 or -ENOMEM. A failed write shows in ferror(out). */
int report_print_json(const struct report *report, FILE *out);
