#include "ctl/energy/merge.h"

#include <math.h>

/* However rarely a source is read, its power holds for no longer. */
#define HOLD_MAX_NS (2 * NS_PER_S)

/* Adds what is new of a segment, up to `limit`. */
static int meter_book(struct meter *meter, const struct segment *segment, int64_t limit)
{
    struct segment part = *segment;
    part.start = MAX(segment->start, meter->booked_until);
    part.end = MIN(segment->end, limit);
    meter->last_watts = segment->watts + segment->rise / 2;
    if (part.end <= part.start)
        return 0;
    if (segment->rise != 0) {
        part.watts = segment_watts(segment, part.start, part.end);
        part.rise *= (double)(part.end - part.start) / (double)(segment->end - segment->start);
    }
    meter->booked_until = part.end;
    return ARRAY_PUSH(&meter->booked, part);
}

int meter_hold(struct meter *meter, int64_t end, double next_watts)
{
    const struct reel_series *series = meter->power.series ?: meter->counter.series;
    const struct run *run = meter->run;
    int64_t start = meter->booked_until, middle = start + (end - start) / 2;
    int64_t lacking = windows_overlap(&run->recording, start, end);
    double before = isnan(meter->last_watts) ? next_watts : meter->last_watts;
    if (!series || lacking == 0 || isnan(before) ||
        lacking > MIN(series->timeout + series->delay, HOLD_MAX_NS) ||
        gaps_touch(&run->gaps, meter->gpu, series->channel->metric, start, end))
        return 0;

    struct segment held = {start, middle, before, .blur_s = (float)seconds(lacking),
                           .kind = SEGMENT_HELD};
    int r = meter_book(meter, &held, middle);
    held.start = middle;
    held.end = end;
    held.watts = isnan(next_watts) ? before : next_watts;
    return r ?: meter_book(meter, &held, end);
}

static int meter_reach(struct meter *meter, const struct segment *segment, int64_t limit)
{
    int r = segment->start > meter->booked_until
                ? meter_hold(meter, segment->start, segment->watts - segment->rise / 2)
                : 0;
    return r ?: meter_book(meter, segment, limit);
}

/* Books the segments of `spare`, from `*at` on, that lie before `end`. */
static int meter_fill(struct meter *meter, const segment_array *spare, size_t *at, int64_t end)
{
    int r = 0;
    for (; r == 0 && meter->booked_until < end && *at < spare->count; ++*at) {
        const struct segment *segment = &spare->items[*at];
        if (segment->start >= end)
            break;
        if (segment->end >= meter->booked_until)
            r = meter_reach(meter, segment, end);
        if (segment->end > end)
            break;
    }
    return r;
}

/* Nearly every segment begins where the one before ended. Books those from `*at` on that do. */
static int meter_book_joined(struct meter *meter, const segment_array *segments, size_t *at)
{
    const struct segment *first = &segments->items[*at], *segment = first;
    int64_t until = meter->booked_until;
    while (segment < segments->items + segments->count && segment->start == until &&
           segment->end > until)
        until = segment++->end;

    size_t count = (size_t)(segment - first);
    if (count == 0)
        return 0;
    if (ARRAY_RESERVE(&meter->booked, meter->booked.count + count) < 0)
        return -ENOMEM;
    memcpy(meter->booked.items + meter->booked.count, first, count * sizeof(*first));
    meter->booked.count += count;
    meter->booked_until = until;
    meter->last_watts = segment[-1].watts + segment[-1].rise / 2;
    *at += count;
    return 0;
}

int meter_merge(struct meter *meter, const segment_array *best, const segment_array *spare,
                int64_t end)
{
    size_t at = 0;
    int r = 0;
    for (size_t i = 0; r == 0 && i < best->count;) {
        const struct segment *segment = &best->items[i++];
        r = meter_fill(meter, spare, &at, segment->start)
                ?: meter_reach(meter, segment, segment->end);
        r = r ?: meter_book_joined(meter, best, &i);
    }
    return r ?: meter_fill(meter, spare, &at, end);
}
