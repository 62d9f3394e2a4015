#include "ctl/energy/segment.h"

/* Undoing more smoothing than this would magnify noise past any gain. */
#define SMOOTHING_MAX 0.8

/* Among so many samples in a row, one is stamped on time. */
#define ALIGNING_SAMPLES 5

/* The error from unseen time is taken to keep its sign for so long, and a swing of the readings
 * widens the error of the samples within that time of it. */
#define ALIASING_NS (2 * NS_PER_S)

/* A counter that differs from the readings by more than this share does not vouch for them. */
#define REFUTED_SHARE 0.1

/* Power has settled once it moves by less than this share of its step. */
#define SETTLED_SHARE 0.05

/* The wanted segment is mostly near, so strides that double find it sooner than bisection alone. */
size_t segments_find(const segment_array *segments, size_t from, int64_t time)
{
    for (size_t stride = 1; stride > 0;) {
        bool passed =
            from + stride <= segments->count && segments->items[from + stride - 1].end <= time;
        from += passed ? stride : 0;
        stride = passed ? 2 * stride : stride / 2;
    }
    return from;
}

struct cover segments_cover(const segment_array *segments, size_t *at, int64_t start, int64_t end)
{
    struct cover cover = {.low_watts = INFINITY};
    *at = segments_find(segments, *at, start);
    for (size_t i = *at; i < segments->count && segments->items[i].start < end; i++) {
        const struct segment *segment = &segments->items[i];
        int64_t low = MAX(start, segment->start), high = MIN(end, segment->end);
        double unseen = segment->rise * seconds(high - low) / 2;
        cover.joules += segment_joules(segment, low, high);
        cover.variance += unseen * unseen;
        cover.low_watts = MIN(cover.low_watts, segment->watts);
        cover.high_watts = MAX(cover.high_watts, segment->watts);
        cover.blur_s = MAX(cover.blur_s, segment->blur_s);
        cover.length += high - low;
    }
    return cover;
}

/* Whether each sample is the mean since the one before, so that none of the time is unseen. */
static bool series_is_sharp(const struct reel_series *series)
{
    const struct series_record *record = &series->record;
    if (!record->characterised || record->smoothing > SMOOTHING_MAX)
        return false;

    /* A value that is polled may be as old as the sensor's period. */
    if (!record->buffered && record->period_ns > series->spacing / 10)
        return false;

    int64_t spacing = record->buffered && record->period_ns ? record->period_ns : series->spacing;
    return series->accumulates || window_fills_period(record->window_ns, spacing);
}

static inline void segment_set_counted(struct segment *segment, const struct series_record *record,
                                       double watts, bool sharp)
{
    segment->watts = watts;
    segment->blur_s =
        (float)(seconds(segment->end - segment->start) / 2 + seconds(record->period_ns));
    segment->kind = sharp ? SEGMENT_SHARP : SEGMENT_COUNTED;
}

static inline void segment_set_averaged(struct segment *segment, const struct series_record *record,
                                        double before, double after)
{
    segment->watts = MAX((after - record->smoothing * before) / (1 - record->smoothing), 0);
    segment->blur_s = (float)(seconds(segment->end - segment->start) / 4);
    segment->start += record->window_ns / 2;
    segment->end += record->window_ns / 2;
    segment->kind = SEGMENT_SHARP;
}

static inline void segment_set_sampled(struct segment *segment, const struct series_record *record,
                                       double before, double after)
{
    double length_s = seconds(segment->end - segment->start);
    double stale_s = record->buffered ? 0 : seconds(record->period_ns);
    double memory_s = length_s * record->smoothing / (1 - record->smoothing);
    segment->watts = (MAX(before, 0) + MAX(after, 0)) / 2;
    segment->rise = MAX(after, 0) - MAX(before, 0);
    segment->blur_s = (float)((length_s + seconds(record->window_ns) + stale_s) / 2 + memory_s);
    segment->kind = SEGMENT_SAMPLED;
}

void segments_append_readings(segment_array *segments, const struct readings *readings)
{
    /* No store to a segment can change these copies, so they stay in registers. */
    const struct reel_series series = *readings->series;
    const int64_t *times = readings->times;
    const double *values = readings->values;
    size_t count = readings->count;
    bool sharp = series_is_sharp(readings->series);

    /* A first reading takes no time, but tells the power to hold beside it. */
    struct segment first = {times[0], times[0], MAX(values[0], 0), .kind = SEGMENT_HELD,
                            .reads_zero = values[0] <= 0};
    if (!readings->continued && !series.accumulates)
        segments_append(segments, first);
    ARRAY_RESERVE(segments, segments->count + count);

    struct segment *segment = segments->items + segments->count;
    int64_t reached = segments->count > 0 ? segment[-1].end : -TIME_NEVER;
    for (size_t i = 1; i < count; i++) {
        double before = values[i - 1], after = values[i];
        int64_t start = times[i - 1], end = times[i];
        *segment = (struct segment){start, end,
                                    .reads_zero = !series.accumulates && MIN(before, after) <= 0};
        if (series.accumulates)
            segment_set_counted(segment, &series.record,
                                readings->rates ? after : (after - before) / seconds(end - start),
                                sharp);
        else if (sharp)
            segment_set_averaged(segment, &series.record, before, after);
        else
            segment_set_sampled(segment, &series.record, before, after);

        segment->start = MAX(segment->start, reached);
        if (segment->end >= reached)
            reached = segment++->end;
    }
    segments->count = (size_t)(segment - segments->items);
}

static bool segments_are_joined(const struct segment *segment, const struct segment *next)
{
    return next->kind == SEGMENT_SHARP && next->start == segment->end;
}

/* Where the period puts a segment's end, by the `count` segments from it on. Only later samples are
 * used: across a lost one, earlier samples would mislead. */
static inline int64_t segment_aligned_end(const struct segment *segment, int64_t count,
                                          int64_t period)
{
    int64_t end = segment->end;
#pragma GCC unroll 4
    for (int64_t ahead = 1; ahead < count; ahead++)
        end = MIN(end, segment[ahead].end - ahead * period);
    return end;
}

static double between(double value, double one, double other)
{
    return fmin(fmax(value, fmin(one, other)), fmax(one, other));
}

/* Whether power leaves the level of the segment before, and has settled two segments later. */
static bool segment_is_in_step(const struct segment *segment)
{
    return fabs(segment[3].watts - segment[2].watts) <
           SETTLED_SHARE * fabs(segment[-1].watts - segment[2].watts);
}

/* The segment's mean may be off by so much, whatever others are. */
static void segment_set_mending_error(struct segment *segment, double watts)
{
    segment->unseen_variance = (float)(watts * watts * seconds(segment->end - segment->start) / 4);
}

/* A sample that was stamped late, by `share` of a period, may have been taken late too. It then
 * shows too much of a step in power, and undoing its smoothing leaves an echo in the next segment.
 * The echo tells how much to give back. */
static void segment_mend_late(struct segment *segment, double share, double smoothing)
{
    double most = share * (segment[-1].watts - segment->watts);
    double echo = segment[1].watts - segment[2].watts;
    double back = smoothing > 0 ? between(echo / smoothing, 0, most) : 0;
    segment->watts += back;
    segment[1].watts = MAX(segment[1].watts - smoothing * back, 0);
    segment_set_mending_error(segment, most);
}

/* The segment spans two periods, and its sample shows the second. The first is taken to lie halfway
 * from the segment before. */
static void segment_mend_lost(struct segment *segment, double smoothing)
{
    double before = segment[-1].watts;
    double second = (segment->watts + smoothing * before / 2) / (1 + smoothing / 2);
    segment->watts = (before + 3 * second) / 4;
    segment_set_mending_error(segment, (second - before) / 4);
}

void segments_align(segment_array *segments, size_t count, int64_t period, double smoothing)
{
    if (period == 0 || count == 0)
        return;

    struct segment *joined = segments->items; /* ends the unbroken samples from `segment` on */
    const struct segment *last = segments->items + count,
                         *beyond = segments->items + segments->count;
    for (struct segment *segment = segments->items; segment < last; segment++) {
        if (segment->kind != SEGMENT_SHARP)
            continue;
        for (joined = MAX(joined, segment + 1); joined - segment < ALIGNING_SAMPLES &&
                                                joined < beyond &&
                                                segments_are_joined(joined - 1, joined);)
            joined++;

        int64_t end = joined >= segment + ALIGNING_SAMPLES
                          ? segment_aligned_end(segment, ALIGNING_SAMPLES, period)
                          : segment_aligned_end(segment, joined - segment, period);
        int64_t late = end > segment->start ? segment->end - end : 0;
        if (joined > segment + 1)
            segment[1].start = segment->end -= late;

        int64_t length = segment->end - segment->start;
        bool lost = llabs(length - 2 * period) <= period / 4;
        bool mendable = (lost || late > period / 4) && segment > segments->items &&
                        segment[-1].end == segment->start && joined > segment + 3 &&
                        segment_is_in_step(segment);
        if (mendable && late > period / 4)
            segment_mend_late(segment, fmin((double)late / (double)period, 1), smoothing);
        if (mendable && lost) {
            segment_mend_lost(segment, smoothing);
        } else if (llabs(length - period) > period / 4) {
            segment->kind = SEGMENT_SAMPLED;
            segment->blur_s = (float)seconds(segment->end - segment->start) / 2;
        }
    }
}

void segments_add_unseen_error(segment_array *segments, double share, bool checked,
                               double limit_watts)
{
    size_t at = 0;
    ARRAY_FOREACH(segment, segments) {
        if (segment->kind != SEGMENT_SAMPLED)
            continue;
        struct cover near =
            segments_cover(segments, &at, segment->start - ALIASING_NS, segment->end + ALIASING_NS);
        double watts = segment->watts;
        double swing = share * fmax(watts - near.low_watts, near.high_watts - watts);
        if (checked && segment->error_watts <= REFUTED_SHARE * watts)
            segment->unseen_variance = (float)(swing * swing * seconds(ALIASING_NS) / 4);
        else
            segment->unseen_watts = (float)fmax(swing, share * fmax(watts, limit_watts - watts));
    }
}
