#include "ctl/figures/own/range_roles.h"

#include "ctl/reel/names/name_folding.h"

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

/* What the ranges of one pattern show. */
struct pattern_use {
    struct range_role role;
    const struct range *latest;
    size_t count;
    size_t closed;         /* so many end as another range that lies in them does */
    bool concurrent;       /* some overlap each other on one thread */
    bool outside_requests; /* some lie in no request */
};

/* A task's range ends this soon after its last phase. */
#define CLOSING_NS NS_PER_MS

static bool uses_note_ranges(struct pattern_use *uses, const int *patterns, const struct run *run)
{
    bool any_begun = false;
    ARRAY_FOREACH(range, &run->ranges) {
        const struct stack_level *level = run->stack_levels.items[range->stack_level];
        struct pattern_use *use = &uses[patterns[range->name]];
        const struct range *like = use->latest, *before = range - (range > run->ranges.items);
        use->latest = range;
        use->count++;
        use->concurrent |=
            like && like->stack_level == range->stack_level && like->end > range->start;
        use->closed += before->stack_level == range->stack_level && before->start > range->start &&
                       range->end - before->end < CLOSING_NS &&
                       patterns[before->name] != patterns[range->name];
        if (level->depth == 0 && !use->role.begun)
            use->role.begun = use->concurrent || !process_lacks_depths(level->process, run);
        use->role.off_main |= !stack_level_is_main(level);
        any_begun |= use->role.begun;
    }
    return any_begun;
}

/* Whether they run side by side, and most end with a phase of their own. */
static bool use_is_of_requests(const struct pattern_use *use)
{
    return use->role.begun && use->concurrent && 2 * use->closed > use->count;
}

/* Backward, a parent comes before its children. */
static void uses_find_layers(struct pattern_use *uses, const int *patterns, const struct run *run)
{
    AUTO_FREE const struct range **latest = calloc(run->stack_levels.count + 1, sizeof(*latest));
    int64_t requests_from = TIME_NEVER;
    for (size_t i = run->ranges.count; i-- > 0;) {
        const struct range *range = &run->ranges.items[i];
        const struct stack_level *level = run->stack_levels.items[range->stack_level];
        const struct range *above = level->above ? latest[level->above->number] : NULL;
        struct pattern_use *use = &uses[patterns[range->name]];
        latest[level->place->number] = range;
        use->outside_requests |= range->start <= requests_from;
        if (use_is_of_requests(use))
            requests_from = MIN(requests_from, range->start);
        if (!above || above->start > range->start)
            continue;
        const struct range_role *outer = &uses[patterns[above->name]].role;
        if (outer->begun && use->role.begun && use->role.layer == 0 && &use->role != outer)
            use->role.layer = MIN(outer->layer + 1, LAYERS - 1);
    }
}

/* A run in slices holds a fair sample of its ranges. */
struct range_role *range_roles_find(const struct run *run)
{
    size_t count = run->names.all.count;
    AUTO_FREE int *patterns = names_number_patterns(run);
    AUTO_FREE struct pattern_use *uses = calloc(count + 1, sizeof(*uses));
    if (uses_note_ranges(uses, patterns, run))
        uses_find_layers(uses, patterns, run);

    struct range_role *roles = calloc(count + 1, sizeof(*roles));
    for (size_t name = 0; name < count; name++) {
        const struct pattern_use *use = &uses[patterns[name]];
        roles[name] = use->role;
        if (use->role.begun && !use->outside_requests)
            roles[name].layer = MAX(use->role.layer, 1);
    }
    return roles;
}

static bool levels_share_stack(const struct stack_level *level, const struct stack_level *other)
{
    return level->depth > 0 && level->process == other->process && level->thread == other->thread;
}

bool ranges_may_overlap(const struct run *run)
{
    const struct stack_level *first = NULL;
    AUTO_FREE int64_t *ends = calloc(run->stack_levels.count + 1, sizeof(*ends));
    ARRAY_FOREACH(range, &run->ranges) {
        const struct stack_level *level = run->stack_levels.items[range->stack_level];
        int64_t *end = &ends[level->place->number];
        first = first ?: level;
        if (!levels_share_stack(level, first) || (*end && range->start < *end))
            return true;
        *end = range->end;
    }

    /* Only the stack levels tell of the ranges that are not held. */
    ARRAY_FOREACH(level, &run->stack_levels)
        if (run->slices.count > 0 && (!first || !levels_share_stack(*level, first)))
            return true;
    return false;
}
