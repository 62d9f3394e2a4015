/* One pass through a run's reel, past the parts that its window does not need. */
#pragma once

#include "ctl/reel/run.h"

struct scan {
    struct reel_reader reader; /* the record, and what was damaged on the way to it */
    const struct run *run;
    const struct schema *const *wanted; /* a change to the reader's lasts only for its frame */
    int64_t reported_offset;            /* to the run's watcher */
};

/* `wanted` may be NULL; see reel_reader. */
void scan_init(struct scan *scan, const struct run *run, int64_t offset,
               const struct schema *const *wanted);
void scan_deinit(struct scan *scan);

/* As reel_reader_next. */
int scan_next(struct scan *scan);

/* Whether the record is of the schema's type and well formed. If so, fills `value`. */
static inline bool record_read(struct parsed *record, const struct schema *schema, void *value)
{
    return codec_is(record, schema) && codec_decode(record, schema, value) == 0;
}

/* Sets the run's `skipped` to the parts of the reel that do not bear on the time between its `from`
 * and `to`, by bisecting the file for checkpoints; docs/reel.md gives the rule. Nothing is skipped
 * in a reel of release 0.1.0, in an excerpt, or if the checkpoints are out of order. */
void seek_window(struct run *run);
