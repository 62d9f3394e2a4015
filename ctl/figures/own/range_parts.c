#include "ctl/figures/own/range_parts.h"

#include <math.h>

#include "ctl/energy/tenancy.h"
#include "ctl/reel/weights.h"
#include "ctl/stats/wide_sum.h"

#define BLOCK_RANGES 1024

/* A deeper range gets what the range around it does, which bounds the work for each. */
#define DEPTH_MAX 32

/* The first nodes are the roots of the layers. No other is a root, so 0 also stands for none. */
#define NO_NODE 0

/* An open range. */
struct node {
    int64_t start;
    uint32_t name, stack_level;
    int parent, depth;
    bool begun;    /* it may end in any order, and counts in its thread's `begun` */
    bool too_deep; /* it takes no share from the others in its parent */
    bool repeats;  /* it lies in a range of its own name, which has its energy already */
    double weight;
    struct wide_sum mark; /* its parent's `per_weight` when it opened */

    /* As a parent. Weights may be many powers of ten apart. */
    struct wide_sum per_weight; /* the joules that a child of weight 1 would have had */
    double handed;              /* what it had received when that was last brought up to date */
    double passed;              /* the session's joules that had been read by then */
    struct wide_sum weights;
    int children; /* that count in `weights` */
};

struct closing {
    int64_t start;
    int depth, node;
};

struct level_state {
    int node; /* open at that place of the stack */
    int thread, process;
};

struct thread_state {
    int top;              /* its innermost range on the stack */
    int begun, begun_xor; /* how many of its begun ranges are open, and the XOR of their nodes */
};

struct process_state {
    const struct thread_state *main;   /* or NULL */
    int64_t begun_from, weighted_from; /* the first start of any such range that has opened */
};

static void parts_init(struct range_parts *parts)
{
    const struct run *run = parts->run;
    size_t count = run->stack_levels.count;
    parts->names = calloc(parts->name_count + 1, sizeof(*parts->names));
    parts->roles = range_roles_find(run);
    parts->levels = calloc(count + 1, sizeof(*parts->levels));
    parts->threads = calloc(count + 1, sizeof(*parts->threads));
    parts->processes = calloc(count + 1, sizeof(*parts->processes));
    parts->slice.run = parts->run;
    parts->step_name = run_phase_name(run, PHASE_STEP);
    ARRAY_EXTEND(&parts->nodes, LAYERS);

    CLEANUP(map_free_all) struct map threads = {0};
    CLEANUP(map_free_all) struct map processes = {0};
    for (size_t i = 0; i < count; i++) {
        const struct stack_level *level = run->stack_levels.items[i];
        struct level_state *state = &parts->levels[i];
        state->process = (int)map_number(&processes, level->process->number, processes.count);
        state->thread = (int)map_number(
            &threads, (uint64_t)state->process << 32 | (uint64_t)level->thread, threads.count);
        if (stack_level_is_main(level))
            parts->processes[state->process].main = &parts->threads[state->thread];
    }
    parts->process_count = processes.count;
}

/* Brings a node's `per_weight` up to the time that has been read, and gives it. */
static struct wide_sum parts_update(struct range_parts *parts, int number)
{
    struct node *node = &parts->nodes.items[number];
    if (node->passed == parts->power->passed.own)
        return node->per_weight;
    node->passed = parts->power->passed.own;
    double received =
        number < LAYERS
            ? parts->power->passed.own
            : node->weight * wide_sum_since(parts_update(parts, node->parent), node->mark);
    if (node->children > 0)
        wide_sum_add(&node->per_weight, (received - node->handed) / node->weights.high);
    node->handed = received;
    return node->per_weight;
}

static bool parts_node_holds(const struct range_parts *parts, int node, const struct range *range)
{
    return node != NO_NODE && parts->nodes.items[node].start <= range->start;
}

/* The node around that one on the same stack, or NO_NODE. */
static int parts_node_below(const struct range_parts *parts, int number)
{
    const struct node *node = &parts->nodes.items[number];
    const struct stack_level *above = parts->run->stack_levels.items[node->stack_level]->above;
    if (above)
        return parts->levels[above->number].node;
    const struct node *parent = &parts->nodes.items[node->parent];
    bool same = node->parent >= LAYERS && parts->levels[parent->stack_level].thread ==
                                              parts->levels[node->stack_level].thread;
    return same && !parent->begun ? node->parent : NO_NODE;
}

/* The innermost range on a thread's stack that holds a range from elsewhere. Ranges of a name that
 * runs several times at once, as requests do, hold none, and nor do the ranges inside them. */
static int parts_find_holder(const struct range_parts *parts, const struct thread_state *thread,
                             const struct range *range, bool foreign)
{
    int holder = NO_NODE;
    for (int node = thread->top, steps = 0; node != NO_NODE && steps < DEPTH_MAX;
         node = parts_node_below(parts, node), steps++) {
        const struct range_role *role = &parts->roles[parts->nodes.items[node].name];
        if (role->begun || (foreign && role->off_main))
            holder = NO_NODE;
        else if (holder == NO_NODE && parts_node_holds(parts, node, range))
            holder = node;
    }
    return holder;
}

static int parts_find_parent(const struct range_parts *parts, const struct range *range,
                             bool weighted)
{
    const struct stack_level *level = parts->run->stack_levels.items[range->stack_level];
    const struct level_state *state = &parts->levels[range->stack_level];
    const struct thread_state *thread = &parts->threads[state->thread];
    const struct process_state *process = &parts->processes[state->process];
    const struct range_role *role = &parts->roles[range->name];
    if (role->layer > 0 && !weighted)
        return role->layer;
    int above = level->above ? parts->levels[level->above->number].node : NO_NODE;
    if (parts_node_holds(parts, above, range))
        return above;

    /* The steps that --trace python finds may cross the program's ranges, and take none of theirs.
     */
    if ((int)range->name == parts->step_name && level->depth == 0)
        return LAYERS - 1;
    if (!weighted && (process->weighted_from <= range->start ||
                      (!role->begun && process->begun_from <= range->start)))
        return thread->begun == 1 && parts_node_holds(parts, thread->begun_xor, range)
                   ? thread->begun_xor
                   : 1;
    int holder = parts_find_holder(parts, thread, range, false);
    if (holder == NO_NODE && process->main && process->main != thread)
        holder = parts_find_holder(parts, process->main, range, true);
    return holder;
}

/* A name's first range opens, or its last one closes. */
static void parts_cross_name(struct range_parts *parts, struct name_part *name, bool opens)
{
    const struct own_power *power = parts->power;
    double movable = power->passed.movable - name->at_edge.movable;
    if (opens) {
        name->movable_outside += fmin(movable, power->edge_joules + name->edge_joules);
    } else {
        name->whole += power->passed.own - name->at_edge.own;
        name->error += power->passed.error - name->at_edge.error;
        name->variance += power->passed.variance - name->at_edge.variance;
        name->movable_inside += movable;
    }
    name->at_edge = power->passed;
    name->edge_joules = power->edge_joules;
}

static bool closing_precedes(struct closing a, struct closing b)
{
    return a.start != b.start ? a.start > b.start : a.depth > b.depth;
}

static void parts_push_closing(struct range_parts *parts, struct closing closing)
{
    size_t at = parts->closings.count;
    ARRAY_PUSH(&parts->closings, closing);
    struct closing *heap = parts->closings.items;
    for (; at > 0 && closing_precedes(closing, heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = closing;
}

static int parts_pop_closing(struct range_parts *parts)
{
    struct closing *heap = parts->closings.items, last = heap[--parts->closings.count];
    int node = heap->node;
    size_t at = 0;
    for (size_t child; (child = 2 * at + 1) < parts->closings.count; at = child) {
        child +=
            child + 1 < parts->closings.count && closing_precedes(heap[child + 1], heap[child]);
        if (!closing_precedes(heap[child], last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
    return node;
}

static void parts_open(struct range_parts *parts, const struct range *range)
{
    const struct stack_level *level = parts->run->stack_levels.items[range->stack_level];
    double weight = range_weight(parts->run, range);
    bool weighted = !isnan(weight);
    if (parts->spare.count == 0) {
        ARRAY_PUSH(&parts->spare, (int)parts->nodes.count);
        ARRAY_EXTEND(&parts->nodes, parts->nodes.count + 1);
    }
    int number = parts->spare.items[--parts->spare.count];
    struct node *nodes = parts->nodes.items, *node = &nodes[number];
    int around = parts_find_parent(parts, range, weighted);
    *node = (struct node){range->start,
                          range->name,
                          range->stack_level,
                          around,
                          nodes[around].depth + 1,
                          .too_deep = nodes[around].depth >= DEPTH_MAX,
                          .weight = weighted ? weight : 1};
    if (node->too_deep) {
        node->parent = nodes[around].parent;
        node->weight = nodes[around].weight;
    }
    struct name_part *name = &parts->names[range->name];
    for (int outer = around; name->open > 0 && outer >= LAYERS; outer = nodes[outer].parent)
        node->repeats |= nodes[outer].name == range->name;

    node->mark = parts_update(parts, node->parent);
    if (!node->too_deep) {
        wide_sum_add(&nodes[node->parent].weights, node->weight);
        nodes[node->parent].children++;
    }
    if (name->open++ == 0)
        parts_cross_name(parts, name, true);
    parts_push_closing(parts, (struct closing){range->start, node->depth, number});

    struct level_state *state = &parts->levels[range->stack_level];
    struct thread_state *thread = &parts->threads[state->thread];
    struct process_state *process = &parts->processes[state->process];
    bool stacked = level->depth > 0 || !parts->roles[range->name].begun;
    node->begun = !stacked && (weighted || process->weighted_from > range->start);
    if (stacked)
        thread->top = parts->levels[level->place->number].node = number;
    thread->begun += node->begun;
    thread->begun_xor ^= node->begun ? number : 0;
    if (node->begun && (int)range->name != parts->step_name)
        process->begun_from = MIN(process->begun_from, range->start);
    if (weighted)
        process->weighted_from = MIN(process->weighted_from, range->start);
}

static void parts_close(struct range_parts *parts, int number)
{
    const struct node *node = &parts->nodes.items[number];
    struct node *parent = &parts->nodes.items[node->parent];
    struct name_part *name = &parts->names[node->name];
    double received = node->weight * wide_sum_since(parts_update(parts, node->parent), node->mark);
    name->joules += node->repeats ? 0 : received;
    if (--name->open == 0)
        parts_cross_name(parts, name, false);
    if (!node->too_deep) {
        wide_sum_add(&parent->weights, -node->weight);
        if (--parent->children == 0)
            parent->weights = parent->per_weight = (struct wide_sum){0};
    }

    const struct stack_level *level = parts->run->stack_levels.items[node->stack_level];
    struct thread_state *thread = &parts->threads[parts->levels[node->stack_level].thread];
    if (parts->levels[level->place->number].node == number)
        parts->levels[level->place->number].node = NO_NODE;
    if (thread->top == number)
        thread->top = parts_node_below(parts, number);
    thread->begun -= node->begun;
    thread->begun_xor ^= node->begun ? number : 0;
    ARRAY_PUSH(&parts->spare, number);
}

/* Closes the ranges that start at `time` or later, and reads the power back to then. */
static void parts_go_back(struct range_parts *parts, int64_t time, struct window span)
{
    while (parts->closings.count > 0 && parts->closings.items->start >= time) {
        own_power_read(parts->power, MAX(parts->closings.items->start, span.start));
        parts_close(parts, parts_pop_closing(parts));
    }
    own_power_read(parts->power, MAX(MIN(time, span.end), span.start));
}

static int range_compare_outer_last(const void *left, const void *right, void *context)
{
    const struct range *a = left, *b = right;
    const struct run *run = context;
    const struct stack_level *of_a = run->stack_levels.items[a->stack_level];
    const struct stack_level *of_b = run->stack_levels.items[b->stack_level];
    return ORDER(b->start, a->start)
               ?: ORDER(stack_level_is_main(of_a), stack_level_is_main(of_b))
                      ?: ORDER(of_b->depth, of_a->depth);
}

/* Opens the `count` ranges that have one end, the outer ones first. */
static void parts_open_tied(struct range_parts *parts, const struct range *ranges, size_t count,
                            struct window span)
{
    if (count > 1) {
        ARRAY_RESERVE(&parts->tied, count);
        ranges = memcpy(parts->tied.items, ranges, count * sizeof(*ranges));
        qsort_r(parts->tied.items, count, sizeof(*ranges), range_compare_outer_last, parts->run);
    }
    while (count-- > 0) {
        const struct range *range = &ranges[count];
        if (range->start < MIN(range->end, span.end) && range->name < parts->name_count) {
            parts_go_back(parts, range->end, span);
            parts_open(parts, range);
        }
    }
}

/* Divides the energy in `span`, which lies in the slice at hand. */
static void parts_sweep(struct range_parts *parts, struct window span)
{
    const range_array *ranges = parts->slice.ranges;
    for (size_t i = 0; i < parts->process_count; i++)
        parts->processes[i].begun_from = parts->processes[i].weighted_from = TIME_NEVER;
    size_t first = ARRAY_BISECT(range, ranges, range->end <= span.start);
    for (size_t end = ranges->count, begin; end > first; end = begin) {
        begin = MAX((end - 1) / BLOCK_RANGES * BLOCK_RANGES, first);
        if (parts->earliest.items[(end - 1) / BLOCK_RANGES] >= span.end)
            continue;
        for (begin = end - 1;
             begin > first && ranges->items[begin - 1].end == ranges->items[begin].end;)
            begin--;
        parts_open_tied(parts, ranges->items + begin, end - begin, span);
    }
    parts_go_back(parts, -TIME_NEVER, span);
}

static void parts_load_slice(struct range_parts *parts, size_t number)
{
    if (parts->slice.ranges && parts->slice.next == number + 1)
        return;
    parts->slice.next = number;
    slice_reader_next(&parts->slice);
    const range_array *ranges = parts->slice.ranges;
    parts->earliest.count = 0;
    for (size_t i = 0; i < ranges->count; i++) {
        if (i % BLOCK_RANGES == 0)
            ARRAY_PUSH(&parts->earliest, TIME_NEVER);
        int64_t *earliest = &parts->earliest.items[i / BLOCK_RANGES];
        *earliest = MIN(*earliest, ranges->items[i].start);
    }
}

void range_parts_take(struct range_parts *parts, struct own_power *power)
{
    const struct run *run = parts->run;
    if (power->piece_count == 0)
        return;
    if (!parts->names)
        parts_init(parts);
    parts->power = power;
    struct window span = own_power_begin(power);
    for (size_t number = MAX(ARRAY_BISECT(slice, &run->slices, slice->after < span.end), 1);
         number-- > 0 && span.end > span.start;) {
        int64_t after = number > 0 ? run->slices.items[number].after : -TIME_NEVER;
        parts_load_slice(parts, number);
        parts_sweep(parts, (struct window){MAX(span.start, after), span.end, 0});
        span.end = MIN(span.end, after);
    }
    own_power_clear(power);
}

/* Work can be misplaced across a name's edges only as far as there is any on both sides. */
double name_part_error(const struct name_part *part, const struct own_power *power)
{
    double last = fmin(power->passed.movable - part->at_edge.movable, part->edge_joules);
    double error = allocation_error(part->error, part->variance) +
                   fmin(part->movable_inside, part->movable_outside + last);
    return part->whole > 0 ? error * fmin(part->joules / part->whole, 1) : error;
}

void range_parts_deinit(struct range_parts *parts)
{
    slice_reader_deinit(&parts->slice);
    ARRAY_FREE(&parts->earliest);
    ARRAY_FREE(&parts->nodes);
    ARRAY_FREE(&parts->spare);
    ARRAY_FREE(&parts->closings);
    ARRAY_FREE(&parts->tied);
    free(parts->names);
    free(parts->roles);
    free(parts->levels);
    free(parts->threads);
    free(parts->processes);
}
