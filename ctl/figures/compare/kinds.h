/* What two reports are compared by: kinds of item, such as ranges, and the figures of each. */
#pragma once

#include "ctl/figures/report.h"

#define FIGURES_MAX 11

#define UPPER_BOUND_FLAW "it is only an upper bound, as the GPU was shared"

/* What is not known is NAN. */
struct estimate {
    double value;
    double noise;     /* half a 95% confidence interval, as docs/compare.md gives it */
    double error;     /* the bound on an energy's sampling error */
    const char *flaw; /* why `value` cannot be relied on, or NULL; a literal */
};

struct figure {
    const char *key; /* as in the JSON report */
    const char *unit;
    const char *heading; /* NULL if text leaves it out */
};

struct kind {
    const char *name; /* in a condition; NULL for the totals, whose one item has an empty name */
    const char *plural;
    const char *heading;
    struct figure figures[FIGURES_MAX + 1]; /* up to one without a key */
    const char *rank;                       /* the figure that puts items in order, or NULL */

    /* NULL past the last item. */
    const char *(*item_name)(const struct report *report, size_t index);

    /* Gives an estimate for each of `figures`. */
    void (*item_read)(struct report *report, size_t index, struct estimate *estimates);
};

enum {
    KIND_TOTALS,
    KIND_RANGE,
    KIND_HOST,
    KIND_KERNEL,
    KIND_COPY,
    KIND_CALL,
    KIND_COUNT,
    KIND_VALUE,
    KINDS,
};

extern const struct kind kinds[KINDS];

#define FIGURE_FOREACH(each, kind)                                                                 \
    for (const struct figure *each = (kind)->figures; /* NOLINT(bugprone-macro-parentheses) */     \
         (each)->key; (each)++)

/* NULL if the kind has no such figure. */
const struct figure *kind_figure(const struct kind *kind, const char *key);
