/* Fills the timeline's tables, which schema.sql describes. */
#pragma once

#include "ctl/figures/report.h"
#include "ctl/render/sqlite/database.h"

/* The ids given so far; each kind counts from 1. A zeroed one has given none. */
struct table_ids {
    size_t runs, series;
    struct texts kernel_names;
};

/* Takes the runs in the order of the report. Gives 0 or a negative errno. */
int tables_add_timeline(struct database *database, struct run *run, struct table_ids *ids);
