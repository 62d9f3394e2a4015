/* A --fail-if, such as range:step.mean_s>+5%. */
#pragma once

#include "ctl/figures/compare/comparison.h"

/* Of several conditions, the highest decides. */
enum outcome {
    OUTCOME_PASSES,
    OUTCOME_UNJUDGED,
    OUTCOME_HOLDS,
};

struct condition {
    const char *text; /* borrowed */
    const struct kind *kind;
    struct buffer name;
    const struct figure *figure;
    bool above, or_equal;
    bool relative;
    double limit; /* of the change: a share of the figure before if `relative`, else in its unit */

    /* From condition_judge. */
    enum outcome outcome;
    struct buffer reason;
};

typedef ARRAY_OF(struct condition) condition_array;

/* Appends one. A fault in `text` is printed, as bad usage. */
int conditions_add(condition_array *conditions, const char *text);
void conditions_deinit(condition_array *conditions);

/* Gives 0 or -ENOMEM. */
int condition_judge(struct condition *condition, struct comparison *comparison);
