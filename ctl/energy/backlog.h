/* How far queued work could move the energy of ranges that do not synchronise.
 *
 * The work that such a range launches may run after it, and work from before may run in it. Power
 * tells where: nothing is queued once the GPU rests, or where power steps at the range's edge. */
#pragma once

#include "ctl/energy/ledger.h"
#include "ctl/energy/segment.h"

/* For one GPU. */
struct backlog {
    const struct run *run;
    const edge_array *edges;
    size_t passed;              /* how many edges */
    struct backlog_name *names; /* NULL if all ranges synchronise */
    double low_watts, high_watts;
    int64_t filled_until;                      /* by the ranges that have ended */
    double joules;                             /* before the block at hand */
    ARRAY_OF(struct backlog_segment) segments; /* of that block */
};

void backlog_init(struct backlog *backlog, const struct run *run, const edge_array *edges);

/* Blocks of segments come in order. `limit_watts` is 0 if it is not known. */
void backlog_take(struct backlog *backlog, const segment_array *segments, double limit_watts);

/* Widens the errors of the range names' accounts. */
void backlog_finish(struct backlog *backlog, struct energy_account *accounts);
void backlog_deinit(struct backlog *backlog);
