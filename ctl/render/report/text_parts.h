/* The sections of a text report. Those with a result give 0 or -ENOMEM. */
#pragma once

#include "ctl/figures/report.h"
#include "ctl/render/quantity.h"
#include "ctl/render/table.h"

/* A list is cut to this many rows; --json has them all. */
#define TEXT_ROWS_MAX 40

/* A line of the report's opening. One that comes out empty is left out. */
struct headline {
    const char *title;
    void (*describe)(const struct report *report, struct buffer *line);
};

/* Ends with a NULL title. */
extern const struct headline headlines[];

int text_print_headline(const struct report *report, FILE *out);
int text_print_hosts(const struct report *report, FILE *out);

/* `rows_max` is at most TEXT_ROWS_MAX. */
int text_print_ranges(const struct report *report, size_t rows_max, FILE *out);
int text_print_work(const struct report *report, size_t rows_max, FILE *out);

/* Appends its name, host, start, end and labels. */
void text_describe_run(const struct report_run *run, struct buffer *line);

/* If there are several, appends their number, and the one that loses most time. */
void text_describe_hosts(const struct report *report, struct buffer *line);

/* Such as "node7 +12.0%". */
struct quantity text_straggler(struct straggler slowest);

/* Joules, marked as a lower bound if some time has no figure. */
struct quantity text_energy(const struct energy_account *account);

/* Seconds, with a mark if they are an upper bound. */
struct quantity text_at_most(double time_s, bool upper_bound);

/* Seconds, marked as a lower bound if `busy` shows that there were more. */
struct quantity text_idle(const struct idle *idle, const struct tally *busy);

/* Its label, after its host if hosts differ. */
struct quantity text_gpu(const struct report *report, const struct report_gpu *gpu);

/* After an empty line. */
int text_print_table(const struct table *table, FILE *out);

/* Ends a list of which only `shown` rows were printed. */
void text_print_rest(FILE *out, size_t count, size_t shown, const char *what);
