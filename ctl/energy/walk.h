/* A walk forward through the instants at which the load may be expected to change: the edges of
 * ranges and of recording time. A copy walks on by itself. */
#pragma once

#include "ctl/reel/edges.h"

struct walk {
    const edge_array *edges;
    const windows *recorded;
    size_t passed;  /* edges */
    size_t turns;   /* starts and ends of recording time */
    int64_t next;   /* the instant ahead, or TIME_NEVER */
    uint64_t phase; /* the same whenever the same names are open, in the same state */
};

static inline bool walk_is_recording(const struct walk *walk)
{
    return walk->turns % 2;
}

static inline int64_t walk_next_turn(const struct walk *walk)
{
    if (walk->turns / 2 == walk->recorded->count)
        return TIME_NEVER;
    const struct window *window = &walk->recorded->items[walk->turns / 2];
    return walk_is_recording(walk) ? window->end : window->start;
}

static inline void walk_look_ahead(struct walk *walk)
{
    int64_t edge = edges_at(walk->edges, walk->passed).time, turn = walk_next_turn(walk);
    walk->next = MIN(edge, turn);
}

static inline struct walk walk_start(const edge_array *edges, const windows *recorded)
{
    struct walk walk = {.edges = edges, .recorded = recorded};
    walk_look_ahead(&walk);
    return walk;
}

/* Passes all that happens at `next`. */
static inline void walk_step(struct walk *walk)
{
    for (; walk->next != TIME_NEVER; walk->passed++) {
        struct edge edge = edges_at(walk->edges, walk->passed);
        if (edge.time != walk->next)
            break;
        uint64_t scattered = (edge.name + UINT64_C(1)) * UINT64_C(0x9e3779b97f4a7c15);
        walk->phase ^= (scattered ^ scattered >> 29) * UINT64_C(0xbf58476d1ce4e5b9);
    }
    if (walk_next_turn(walk) == walk->next) {
        walk->turns++;
        walk->phase ^= 1;
    }
    walk_look_ahead(walk);
}
