/* A stretch of time over which a GPU's energy is known, but not how it is spread. */
#pragma once

#include <math.h>

#include "ctl/reel/stream.h"

/* The relative error of measured energy that remains however long the range is. */
#define MEASURED_BIAS 0.01

enum segment_kind {
    SEGMENT_SHARP,   /* exactly what a characterised sensor averaged for one sample */
    SEGMENT_SAMPLED, /* between two samples of any other power sensor */
    SEGMENT_COUNTED, /* between two readings of a counter */
    SEGMENT_BLIND,   /* a gap, whose energy only the counter knows */
    SEGMENT_HELD,    /* a moment beside the first or last sample, at that sample's power */

    /* These have no length, and only serve to judge whether a counter is sound. */
    SEGMENT_LOST,   /* a step that tells nothing */
    SEGMENT_FALLEN, /* a step that fell or jumped */
};

struct segment {
    int64_t start, end;
    double watts; /* the mean */
    double rise;  /* from start to end */
    float blur_s; /* how far the sensor can displace a change of power */
    enum segment_kind kind;
    float error_watts; /* its error if the other sensor, or the power limit, is right */
    bool reads_zero;   /* one of its samples of power was 0 W */

    /* For time that the sensor did not see; see segments_add_unseen_error and segments_align. */
    float unseen_watts;    /* an error that lasts */
    float unseen_variance; /* of the joules, for each second */

    /* For energy that counters placed within a sample of power; see ctl/energy/model/. */
    float model_watts;  /* the error of `watts`, and 0 for any other segment */
    float model_joules; /* the error of the running sum in it */
};

static inline bool segment_is_placed(const struct segment *segment)
{
    return segment->model_watts > 0;
}

/* By time, not overlapping. */
typedef ARRAY_OF(struct segment) segment_array;

/* Whether each sample is the mean since the one before, or near enough. */
static inline bool window_fills_period(int64_t window_ns, int64_t period_ns)
{
    return llabs(window_ns - period_ns) <= period_ns / 4;
}

/* Whether some of the time lies in no sample's window. A window of 0 is not known. */
static inline bool window_leaves_gaps(int64_t window_ns, int64_t period_ns)
{
    return window_ns > 0 && window_ns < period_ns && !window_fills_period(window_ns, period_ns);
}

/* The mean power over a part of the segment. */
static inline double segment_watts(const struct segment *segment, int64_t start, int64_t end)
{
    if (segment->rise == 0)
        return segment->watts;
    double offset = (double)((start - segment->start) - (segment->end - end)) / 2;
    return segment->watts + segment->rise * offset / (double)(segment->end - segment->start);
}

static inline double segment_joules(const struct segment *segment, int64_t start, int64_t end)
{
    return segment_watts(segment, start, end) * seconds(end - start);
}

static inline double segment_high_watts(const struct segment *segment)
{
    return segment->watts + fabs(segment->rise) / 2;
}

/* The part of a stretch of time that some segments cover. */
struct cover {
    double joules, low_watts, high_watts;
    double variance; /* of the joules, from what may have passed between point samples */
    float blur_s;
    int64_t length;
};

/* `*at` only moves forward, so stretches are asked for in order. */
struct cover segments_cover(const segment_array *segments, size_t *at, int64_t start, int64_t end);

/* A counter's first and last readings may lie a moment beyond the power samples. */
static inline bool cover_is_whole(const struct cover *cover, const struct segment *step)
{
    int64_t length = step->end - step->start;
    return cover->length > 0 && cover->length >= length - length / 20;
}

/* The index of the first segment from `from` on that ends after `time`, or the count. */
size_t segments_find(const segment_array *segments, size_t from, int64_t time);

/* Where a segment overlaps the last one, it is cut short. */
static inline void segments_append(segment_array *segments, struct segment segment)
{
    if (segments->count > 0)
        segment.start = MAX(segment.start, segments->items[segments->count - 1].end);
    if (segment.end >= segment.start)
        ARRAY_PUSH(segments, segment);
}

/* For readings of `power` or `energy`; undoes the sensor's lag and smoothing. */
void segments_append_readings(segment_array *segments, const struct readings *readings);

/* A sensor that fills a buffer samples at a steady period, but a busy driver stamps some samples
 * late and loses others. Among the first `count` segments, this moves the sharp ones back onto the
 * period, mends what a late or a single lost sample spoils of a step in power, and makes the others
 * that do not fit the period SEGMENT_SAMPLED. `period` is 0 if there is none. */
void segments_align(segment_array *segments, size_t count, int64_t period, double smoothing);

/* Gives the sampled segments the error of a sensor that misses that share of the time. A load that
 * keeps step with it shows as a wrong level, or as a slow swing. Where a counter has `checked` the
 * total, the error is that of the swings nearby. Otherwise the unseen power may be anything up to
 * the limit, which is 0 if it is not known. */
void segments_add_unseen_error(segment_array *segments, double share, bool checked,
                               double limit_watts);
