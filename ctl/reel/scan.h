/* One pass through a run's reel, past the parts that its window does not need. */
#pragma once

#include "ctl/reel/run.h"

struct scan {
    struct reel_reader reader; /* the record, and what was damaged on the way to it */
    const struct run *run;
    int64_t told_offset; /* to the run's watcher */
};

/* `wanted` may be NULL; see reel_reader. */
void scan_init(struct scan *scan, const struct run *run, int64_t offset,
               const struct schema *const *wanted);
void scan_deinit(struct scan *scan);

/* As reel_reader_next. */
int scan_next(struct scan *scan);
