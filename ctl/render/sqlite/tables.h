/* What fills the tables of an export. Both give 0 or a negative errno. */
#pragma once

#include "ctl/figures/report.h"
#include "ctl/render/sqlite/database.h"

/* The ids given so far; each kind counts from 1. A zeroed one has given none. */
struct table_ids {
    size_t runs, series;
    struct texts kernel_names;
};

/* Takes the runs in the order of the report. */
int tables_add_timeline(struct database *database, struct run *run, struct table_ids *ids);
int tables_add_figures(struct database *database, const struct report *report);
