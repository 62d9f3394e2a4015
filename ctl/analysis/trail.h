/* Turns one channel's stored samples into readings, leaps and holes for a stream's visitor. */
#pragma once

#include "ctl/analysis/stream.h"

/* A zeroed trail has had no sample. */
struct trail {
    /* Of the latest sample. */
    const struct series *series;
    int64_t patience;
    double raw;

    /* Readings not yet handed on; but if `continued`, the first has been. The last is the
     * latest. */
    size_t count;
    bool continued;
    int64_t times[READINGS_MAX];
    double values[READINGS_MAX];
};

/* Each gives 0, the visitor's negative result, or -EFBIG once the allowance is used up. */
int trail_extend(struct trail *trail, struct stream *stream, const struct series *series,
                 const sample_array *samples);
int trail_flush(struct trail *trail, struct stream *stream);

/* At the end of the reel. */
int trail_finish(struct trail *trail, struct stream *stream);
