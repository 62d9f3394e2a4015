/* Turns a counter set into a plan for one AMD GPU, and a formula for each of the plan's inputs. */
#pragma once

#include "daemon/sampler/amd/counters/formulas.h"
#include "daemon/sampler/counters/counters.h"

struct counter_choice {
    const struct counting_sdk *sdk;
    bool checks_fit; /* the SDK has started, and can tell which counters fit together */
    struct formulas formulas;

    const char *gpu;
    ARRAY_OF(int) roots; /* in the order of the plan's inputs */
};

/* The caller sets `sdk`, `checks_fit` and the formulas' `agent`. Gives what plan_fill does. */
int choice_fill(struct counter_choice *choice, const struct stream_order *order, struct plan *plan,
                struct buffer *why);

/* Has the SDK make a configuration of the hardware counters, and gives its status. */
int choice_configure(const struct counter_choice *choice, uint64_t *config);

void choice_deinit(struct counter_choice *choice);
