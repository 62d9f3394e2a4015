#include "ctl/reel/weights.h"

#include <math.h>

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
