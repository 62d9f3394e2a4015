/* The sentences that open a report, in the text and on the page. */
#pragma once

#include "ctl/figures/tables.h"
#include "ctl/render/table.h"
#include "ctl/stats/quantity.h"

/* A line of the report's opening. One that comes out empty is left out. */
struct headline {
    const char *title;
    void (*describe)(const struct report *report, struct buffer *line);
};

/* Ends with a NULL title. */
extern const struct headline headlines[];

/* Appends its name, host, start, end and labels. */
void text_describe_run(const struct report_run *run, struct buffer *line);

/* One of the figures that the row has in the JSON report. */
struct figure table_figure(struct figure_table table, size_t index, const char *key);

/* A number with its unit, after a sign such as ≥ if it is a bound. */
struct quantity text_figure(struct figure figure, const char *unit);
