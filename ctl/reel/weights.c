#include "ctl/reel/weights.h"

#include <math.h>

#include "ctl/reel/directory.h"
#include "proto/column.h"

/* Weights further apart than these would be lost to rounding. A weight of 0 counts as the least, so
 * that ranges which all have it still share the energy. */
#define WEIGHT_MIN 1e-9
#define WEIGHT_MAX 1e18

bool weights_load(struct run *run, const struct weights_record *record, struct budget *budget)
{
    const struct process *process = directory_process(run, record->process);
    struct column_reader threads = column_read(record->threads), ends = column_read(record->ends);
    ARRAY_FOREACH(weight, &record->weights) {
        int64_t thread, end;
        if (!process || !column_next(&threads, &thread) || !column_next(&ends, &end) ||
            !(*weight >= 0) || run_is_full(run, budget))
            return false;
        const struct stack_level *level = directory_stack_level(run, process, thread, 0, false);
        if (!level)
            return false;
        if (end >= run->from)
            ARRAY_PUSH(&run->weights,
                       (struct weight){end, level->number,
                                       (float)fmin(fmax(*weight, WEIGHT_MIN), WEIGHT_MAX)});
    }
    return true;
}

static int weight_compare(const void *left, const void *right)
{
    const struct weight *a = left, *b = right;
    return ORDER(a->end, b->end) ?: ORDER(a->stack_level, b->stack_level);
}

void weights_finish(struct run *run)
{
    ARRAY_SORT(&run->weights, weight_compare);
}

double range_weight(const struct run *run, const struct range *range)
{
    struct weight key = {.end = range->end, .stack_level = range->stack_level};
    const struct weight *found =
        run->weights.count > 0
            ? bsearch(&key, run->weights.items, run->weights.count, sizeof(key), weight_compare)
            : NULL;
    return found ? found->value : NAN;
}
