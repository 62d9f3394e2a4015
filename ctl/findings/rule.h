/* What the rules share. A rule is one file with one function, and a row of `rules` in findings.c.
 */
#pragma once

#include "ctl/figures/report.h"
#include "ctl/stats/quantity.h"

/* The shares of the steady time from which a cause is a warning, and critical. */
#define WARNING_SHARE 0.1
#define CRITICAL_SHARE 0.3

#define NEEDS_STEADY "a stretch of steady work on a GPU"
#define NEEDS_KERNELS "traced kernels (gpureel explain -- COMMAND, or --trace cuda and the like)"
#define NEEDS_HOST_TRACE "traced kernels or Python (gpureel explain -- COMMAND)"

/* One rule's finding as it is written. It counts once it has a text. */
struct draft {
    const struct report *report;
    const struct structure *structure;
    struct texts *texts;       /* the report's */
    struct findings *findings; /* likewise */
    struct finding finding;
    struct buffer text, advice;
    const char *gpu_label; /* of the finding's GPU, whose id other hosts' may have too */
    double worst_share;    /* of the GPU that lost most; see draft_charge */

    /* A copy of the structure's GPUs. A rule that charges time which has a cause takes it from
     * here, so that no later rule charges it again. */
    struct gpu_time *gpus;
    size_t gpu_count;
};

/* Each gives what it lacks to judge, or NULL. */
typedef const char *rule_check(struct draft *draft);

rule_check check_straggler, check_input_wait, check_stall, check_pageable_copy, check_host_wait,
    check_launch_bound, check_no_matrix_units, check_throttled, check_unused_gpu,
    check_memory_growth, check_hang, check_fault, check_startup;

static inline struct finding finding_blank(const char *kind)
{
    return (struct finding){kind, .share = NAN, .cost_s = NAN, .cost_j = NAN, .rank = NO_RANK};
}

/* Adds the finding to the report, and begins another. Only a rule with several need call it. */
void draft_publish(struct draft *draft);

/* Appends what bounds a job that has no warning. */
void bound_describe(const struct report *report, struct buffer *text);

#define DRAFT_FOREACH_GPU(time, draft)                                                             \
    for (struct gpu_time *time = (draft)->gpus; /* NOLINT(bugprone-macro-parentheses) */           \
         (time) < (draft)->gpus + (draft)->gpu_count; (time)++)

/* Sets the finding's cost and severity from the time that each GPU lost, which `lost` gives. If
 * that is worth a warning, it gives the GPU that lost most, and else NULL. */
const struct gpu_time *draft_charge(struct draft *draft,
                                    struct cause_time (*lost)(const struct gpu_time *time));

/* Sets the finding's GPU, by its place in the report or NOT_SAMPLED. */
void draft_name_gpu(struct draft *draft, int gpu);

/* Sets the cost, and the severity that goes with it. */
void draft_set_cost(struct draft *draft, double cost_s, double cost_j);

/* Begins the text, as in "37% of the steady time the GPU waits (1.8 s, 310 J), at train.py:22",
 * where `what` is "the GPU waits". */
void draft_open(struct draft *draft, const char *what, struct code_line where);

/* Neither adds a value that is not known. */
void draft_add_number(struct draft *draft, const char *key, double value);
void draft_add_text(struct draft *draft, const char *key, const char *text);

/* Whether any GPU's time was split by a trace of its kernels. */
bool draft_has_kernels(const struct draft *draft);

/* Such as "37%". */
struct quantity share_text(double share);

/* The GPU's label, or "the GPU" if the report has only one. */
struct quantity gpu_text(const struct report *report, int gpu);
