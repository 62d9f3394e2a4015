/* What the names and threads of a run's ranges say of how those nest across threads and tasks,
 * where the reel has no stack to go by. Names that differ only in their numbers are taken as one.
 */
#pragma once

#include "ctl/reel/run.h"

#define LAYERS 8

struct range_role {
    bool begun;    /* some range of that name nests in nothing */
    bool off_main; /* some is on a thread other than its process's first */

    /* One asyncio task at a time has its thread's stack, and the others' ranges nest in nothing.
     * This is how deep such ranges lie in a `begun` range: as that one task shows, or 1 if they all
     * lie in requests that end with a phase. */
    uint8_t layer;
};

static inline bool stack_level_is_main(const struct stack_level *level)
{
    return level->thread == level->process->pid;
}

/* By name. The caller frees it. */
struct range_role *range_roles_find(const struct run *run);

/* False if all the run's ranges are on one stack, so that no two can overlap without nesting. */
bool ranges_may_overlap(const struct run *run);
