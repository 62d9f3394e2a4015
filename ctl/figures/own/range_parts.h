/* Divides a session's energy among the ranges that are open.
 *
 * The open ranges form trees. The outermost share the session's energy by weight, and those
 * directly inside a range share that range's. A range that lies in several at once is outermost in
 * a further layer, which shares the same energy again. Time is swept backward, since ranges are in
 * the order of their ends. The division is linear, so the energy may come in any portions. */
#pragma once

#include "ctl/figures/own/own_power.h"
#include "ctl/figures/own/range_roles.h"
#include "ctl/reel/slices.h"

/* What falls to the ranges of one name. */
struct name_part {
    double joules;
    double whole, error, variance; /* the session's while any of them was open */

    /* The rest is the sweep's own. */
    int64_t open;
    struct own_sums at_edge;
    double movable_inside, movable_outside;
    double edge_joules;
};

/* Set `run` and `name_count`, and zero the rest. */
struct range_parts {
    struct run *run;
    size_t name_count;
    struct name_part *names; /* NULL before any energy */

    struct range_role *roles;
    struct own_power *power;
    struct slice_reader slice;
    ARRAY_OF(int64_t) earliest; /* the first start in each block of the slice's ranges */
    ARRAY_OF(struct node) nodes;
    ARRAY_OF(int) spare;
    ARRAY_OF(struct closing) closings; /* a heap of the open nodes, the latest start first */
    range_array tied;
    struct level_state *levels;
    struct thread_state *threads;
    struct process_state *processes;
    size_t process_count;
    int step_name;
};

/* Divides all of that power, and clears it. */
void range_parts_take(struct range_parts *parts, struct own_power *power);
void range_parts_deinit(struct range_parts *parts);

/* The error of a name's `joules`, but for that of measuring them. */
double name_part_error(const struct name_part *part, const struct own_power *power);
