#include "ctl/figures/own/range_roles.h"

#include "ctl/reel/name_folding.h"

/* By name, the number of its pattern. */
static int *names_number_patterns(const struct run *run)
{
    CLEANUP(texts_deinit) struct texts patterns = {0};
    CLEANUP(buffer_deinit) struct buffer pattern = {0};
    int *numbers = calloc(run->names.all.count + 1, sizeof(*numbers));
    for (size_t name = 0; name < run->names.all.count; name++) {
        name_pattern(&pattern, texts_get(&run->names, name));
        numbers[name] = texts_add(&patterns, buffer_text(&pattern));
    }
    return numbers;
}

/* The Python package of release 0.1.0 gave all its ranges depth 0. That release recorded no host.
 */
static bool process_lacks_depths(const struct process *process, const struct run *run)
{
    return run->components.count == 0 && text_equal(run->header->release, "0.1.0") &&
           strncmp(process->name ?: "", "python", strlen("python")) == 0;
}

/* A run in slices holds a fair sample of its ranges. Backward, a parent comes before its children.
 */
struct range_role *range_roles_find(const struct run *run)
{
    size_t count = run->names.all.count;
    AUTO_FREE int *patterns = names_number_patterns(run);
    AUTO_FREE struct range_role *by_pattern = calloc(count + 1, sizeof(*by_pattern));
    AUTO_FREE const struct range **previous = calloc(count + 1, sizeof(*previous));
    bool any_begun = false;
    ARRAY_FOREACH(range, &run->ranges) {
        const struct stack_level *level = run->stack_levels.items[range->stack_level];
        struct range_role *role = &by_pattern[patterns[range->name]];
        const struct range *like = previous[patterns[range->name]];
        previous[patterns[range->name]] = range;
        if (level->depth == 0 && !role->begun)
            role->begun =
                !process_lacks_depths(level->process, run) ||
                (like && like->stack_level == range->stack_level && like->end > range->start);
        role->off_main |= !stack_level_is_main(level);
        any_begun |= role->begun;
    }

    AUTO_FREE const struct range **latest = calloc(run->stack_levels.count + 1, sizeof(*latest));
    for (size_t i = any_begun ? run->ranges.count : 0; i-- > 0;) {
        const struct range *range = &run->ranges.items[i];
        const struct stack_level *level = run->stack_levels.items[range->stack_level];
        const struct range *above = level->above ? latest[level->above->number] : NULL;
        latest[level->place->number] = range;
        if (!above || above->start > range->start)
            continue;
        struct range_role *outer = &by_pattern[patterns[above->name]];
        struct range_role *inner = &by_pattern[patterns[range->name]];
        if (outer->begun && inner->begun && inner->layer == 0 && inner != outer)
            inner->layer = MIN(outer->layer + 1, LAYERS - 1);
    }

    struct range_role *roles = calloc(count + 1, sizeof(*roles));
    for (size_t name = 0; name < count; name++)
        roles[name] = by_pattern[patterns[name]];
    return roles;
}

bool ranges_may_overlap(const struct run *run)
{
    const struct stack_level *first = NULL;
    AUTO_FREE int64_t *ends = calloc(run->stack_levels.count + 1, sizeof(*ends));
    ARRAY_FOREACH(range, &run->ranges) {
        const struct stack_level *level = run->stack_levels.items[range->stack_level];
        int64_t *end = &ends[level->place->number];
        first = first ?: level;
        if (level->depth == 0 || level->process != first->process ||
            level->thread != first->thread || (*end && range->start < *end))
            return true;
        *end = range->end;
    }

    /* Only the stack levels tell of the ranges that are not held. */
    ARRAY_FOREACH(level, &run->stack_levels)
        if (run->slices.count > 0 &&
            (!first || (*level)->depth == 0 || (*level)->process != first->process ||
             (*level)->thread != first->thread))
            return true;
    return false;
}
