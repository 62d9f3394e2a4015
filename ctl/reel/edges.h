/* The times at which each range name starts and stops being open, on any thread or process. */
#pragma once

#include "ctl/reel/run.h"

/* Half the size of a range, so that a run's ranges turn into edges where they lie. */
struct __attribute__((packed, aligned(4))) edge {
    int64_t time;
    uint32_t name : 31;
    uint32_t opens : 1;
};

/* By time. A name's edges alternate, because its overlapping ranges are joined. */
typedef ARRAY_OF(struct edge) edge_array;

/* Each name's `ranges` come by end. Takes their memory, and leaves the array empty. Gives 0 or
 * -ENOMEM. */
int edges_from_ranges(edge_array *edges, range_array *ranges, size_t name_count);
