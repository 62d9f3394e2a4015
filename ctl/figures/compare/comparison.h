/* Two finished reports, item by item. docs/compare.md gives the rules. */
#pragma once

#include "ctl/figures/compare/kinds.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

enum verdict {
    VERDICT_UNKNOWN, /* a side has no such figure */
    VERDICT_UNSURE,  /* a side's figure has a flaw */
    VERDICT_SAME,
    VERDICT_NOISE,
    VERDICT_ERROR,
    VERDICT_CHANGED,
};

/* What is not known is NAN. */
struct difference {
    struct estimate sides[SIDES];
    double change;
    double relative; /* to the size of the figure before; infinite if that was 0 */
    double noise, error;
    double margin; /* the sum of those two that are known */
    enum verdict verdict;
};

#define NO_PLACE SIZE_MAX

/* The items of one name. */
struct match {
    const char *name;
    size_t places[SIDES];
    double rank;
};

/* Fill `reports` of a zeroed one, with `wants_noise`, and then call comparison_match. */
struct comparison {
    struct report reports[SIDES];
    ARRAY_OF(struct match) matches[KINDS]; /* the largest first */
    struct texts warnings;
};

/* Gives 0 or -ENOMEM. */
int comparison_match(struct comparison *comparison);
void comparison_deinit(struct comparison *comparison);

/* Gives a difference for each of the kind's figures. */
void comparison_read(struct comparison *comparison, const struct kind *kind,
                     const struct match *match, struct difference differences[FIGURES_MAX]);

/* For a match of ranges. */
struct straggler comparison_straggler(const struct comparison *comparison,
                                      const struct match *match, enum side side);

/* Whether the run crashed, was killed or exited with an error. */
bool run_has_failed(const struct report_run *run);

const char *side_name(enum side side);
const char *verdict_name(enum verdict verdict);
