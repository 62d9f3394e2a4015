/* Turns one channel's stored samples into readings, increments and holes for a stream's visitor. */
#pragma once

#include "ctl/reel/stream.h"

/* A zeroed decoder has had no sample. */
struct series_decoder {
    /* Of the latest sample. */
    const struct reel_series *series;
    int64_t timeout;
    double raw;

    /* Readings that wait for the visitor. If `continued`, it has already had the first. */
    size_t count;
    bool continued;
    int64_t times[READINGS_MAX];
    double values[READINGS_MAX];
};

/* Each gives 0, the visitor's negative result, or -EFBIG once the budget is used up. */
int series_decoder_extend(struct series_decoder *decoder, struct stream *stream,
                          const struct reel_series *series, const sample_array *samples);
int series_decoder_flush(struct series_decoder *decoder, struct stream *stream);

/* At the end of the reel. */
int series_decoder_finish(struct series_decoder *decoder, struct stream *stream);
