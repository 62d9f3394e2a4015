#include "ctl/findings/findings.h"

#include "ctl/findings/rule.h"
#include "proto/base/cleanup.h"

/* Less steady time than this shows no fault worth mending. */
#define STEADY_S_MIN 0.05

/* A straggler makes the others wait in any way, so its time is charged first. */
static const struct {
    const char *kind;
    rule_check *check;
    bool needs_steady;
} rules[] = {
    {"straggler", check_straggler, true},
    {"input_wait", check_input_wait, true},
    {"stall", check_stall, true},
    {"pageable_copy", check_pageable_copy, true},
    {"host_wait", check_host_wait, true},
    {"launch_bound", check_launch_bound, true},
    {"no_matrix_units", check_no_matrix_units, true},
    {"throttled", check_throttled, true},
    {"memory_growth", check_memory_growth, true},
    {"fault", check_fault, false},
    {"unused_gpu", check_unused_gpu, false},
    {"hang", check_hang, false},
    {"startup", check_startup, true},
};

/* A critical finding without a cost is about to end the job, and so comes before the others. */
static double finding_weight(const struct finding *finding)
{
    return !isnan(finding->cost_s)                  ? finding->cost_s
           : finding->severity == SEVERITY_CRITICAL ? INFINITY
                                                    : 0;
}

static int finding_compare(const void *left, const void *right)
{
    const struct finding *a = left, *b = right;
    return ORDER(b->severity, a->severity)
               ?: ORDER(finding_weight(b), finding_weight(a)) ?: strcmp(a->kind, b->kind) ?: ORDER(a->number, b->number);
}

static void findings_judge(struct report *report)
{
    const struct structure *structure = &report->structure;
    struct findings *findings = &report->findings;
    AUTO_FREE struct gpu_time *gpus = calloc(structure->gpus.count + 1, sizeof(*gpus));
    for (size_t i = 0; i < structure->gpus.count; i++)
        gpus[i] = structure->gpus.items[i];

    bool is_steady = structure->gpus.count > 0 && structure_steady_s(structure) >= STEADY_S_MIN;
    for (size_t i = 0; i < COUNT_OF(rules); i++) {
        struct draft draft = {report,
                              structure,
                              &report->texts,
                              findings,
                              .finding = finding_blank(rules[i].kind),
                              .gpus = gpus,
                              .gpu_count = structure->gpus.count};
        const char *needs =
            rules[i].needs_steady && !is_steady ? NEEDS_STEADY : rules[i].check(&draft);
        if (draft.text.size > 0)
            draft_publish(&draft);
        else if (needs)
            ARRAY_PUSH(&findings->unchecked, (struct unchecked){rules[i].kind, needs});
        buffer_deinit(&draft.text);
        buffer_deinit(&draft.advice);
    }
    ARRAY_SORT(&findings->list, finding_compare);

    CLEANUP(buffer_deinit) struct buffer bound = {0};
    if (is_steady && (findings->list.count == 0 || findings->list.items->severity == SEVERITY_INFO))
        bound_describe(report, &bound);
    findings->bound = bound.size > 0 ? texts_keep(&report->texts, buffer_text(&bound)) : NULL;
}

void report_conclude(struct report *report)
{
    report_finish(report);
    findings_judge(report);
}
