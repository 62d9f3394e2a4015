#include "ctl/figures/frameworks.h"

#include <fnmatch.h>

#include "ctl/figures/report.h"

/* A framework's outermost range stays in sight if it fills this share of the range around it. */
#define SHOWN_SHARE_MIN 0.05

/* Of the program's ranges that are open at once, only so many are searched. */
#define SEARCHED_MAX 64

/* A name begins with its NVTX domain and a colon. PyTorch's emit_nvtx uses none. */
static const struct {
    const char *pattern, *framework;
} frameworks[] = {
    {"TSL:*", "XLA"},           {"XLA:*", "XLA"},
    {"aten::*", "PyTorch"},     {"autograd::*", "PyTorch"},
    {"c10d::*", "PyTorch"},     {"torch::autograd::*", "PyTorch"},
    {"*, seq = *", "PyTorch"},  {"*, op_id = *", "PyTorch"},
    {"NCCL:*", "NCCL"},         {"cuBLAS:*", "cuBLAS"},
    {"cuBLASLt:*", "cuBLAS"},   {"cuDNN:*", "cuDNN"},
    {"CCCL:*", "CCCL"},         {"libcudf:*", "cuDF"},
    {"TensorRT:*", "TensorRT"},
};

const char *framework_of(const char *range)
{
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (fnmatch(frameworks[i].pattern, range, 0) == 0)
            return frameworks[i].framework;
    return NULL;
}

/* What a walk backward through the ranges has seen of one process. All of it ends later. */
struct later_ranges {
    ARRAY_OF(const struct range *) own; /* the program's, the innermost last */
    int64_t framework_start;            /* the earliest of any framework's */
    bool has_framework;
};

/* The program's innermost range around `inner`: on its own thread if there is one. A range in an
 * NVTX domain, or on a framework's worker thread, has no parent to tell that. */
static const struct range *later_find_holder(const struct later_ranges *later,
                                             const struct run *run, const struct range *inner)
{
    const struct range *other = NULL;
    int64_t thread = run->stack_levels.items[inner->stack_level]->thread;
    for (size_t back = 1; back <= MIN(later->own.count, SEARCHED_MAX); back++) {
        const struct range *outer = later->own.items[later->own.count - back];
        if (outer->start > inner->start)
            continue;
        if (run->stack_levels.items[outer->stack_level]->thread == thread)
            return outer;
        other = other ?: outer;
    }
    return other;
}

void frameworks_add(struct report *report, const struct slice_reader *slice, const int *places)
{
    const struct run *run = slice->run;
    if (!report->totals.has_frameworks)
        return;

    AUTO_FREE struct later_ranges *processes = calloc(run->processes.count + 1, sizeof(*processes));
    for (size_t i = slice->ranges->count; i-- > 0;) {
        const struct range *range = &slice->ranges->items[i];
        struct report_range *figures = &report->ranges.items[places[range->name]];
        struct later_ranges *later = &processes[run_process_at(run, range->stack_level)->number];
        while (later->own.count > 0 && later->own.items[later->own.count - 1]->start >= range->end)
            later->own.count--;
        if (!figures->framework) {
            ARRAY_PUSH(&later->own, range);
            continue;
        }

        bool outermost = !later->has_framework || range->start < later->framework_start;
        later->framework_start = outermost ? range->start : later->framework_start;
        later->has_framework = true;
        if (i < slice->ending) {
            const struct range *holder = later_find_holder(later, run, range);
            vote_add(&figures->holder, &figures->holder_lead,
                     holder ? places[holder->name] : NO_PARENT);
            figures->outermost += outermost;
        }
    }
    for (size_t i = 0; i < run->processes.count; i++)
        ARRAY_FREE(&processes[i].own);
}

void frameworks_finish(struct report *report)
{
    ARRAY_FOREACH(range, &report->ranges) {
        double around_s = range->holder == NO_PARENT ? report->totals.recorded_s
                                                     : report->ranges.items[range->holder].wall_s;
        range->folded = range->framework && (2 * range->outermost <= range->durations.count ||
                                             range->wall_s < SHOWN_SHARE_MIN * around_s);
    }
}
