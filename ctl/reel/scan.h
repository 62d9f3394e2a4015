/* One pass through a run's reel. A second thread expands the frames of a large one ahead of the
 * reader. */
#pragma once

#include "ctl/reel/batch_queue.h"
#include "ctl/reel/run.h"

struct scan {
    struct reel_reader reader; /* the record, and what was skipped on the way to it */
    const struct run *run;
    int64_t told_offset;

    bool threaded;
    struct batch_queue queue;
    struct reel_reader ahead; /* the thread's */
};

void scan_init(struct scan *scan, const struct run *run, int64_t offset);
void scan_deinit(struct scan *scan);

/* As reel_reader_next, but not to be called again after the end. */
int scan_next(struct scan *scan);
