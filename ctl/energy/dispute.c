#include "ctl/energy/dispute.h"

#include <math.h>

/* Power is not scaled by more than this factor, either way. */
#define SCALE_FACTOR_MAX 1.5

/* No sound sensor gives the same reading for this long. */
#define STUCK_NS NS_PER_S

#define BISECTIONS 24

/* `error_watts` is counted from the scaled power. */
static void segment_scale(struct segment *segment, double gain, double error_watts)
{
    segment->watts *= segment->kind == SEGMENT_BLIND ? 1 : gain;
    segment->rise *= gain;
    segment->error_watts = (float)fmax(segment->error_watts, error_watts);
}

/* The power of a segment if the whole difference is a glitch: too high readings come down to
 * `level`, or too low ones up to it. */
static double segment_levelled(const struct segment *segment, double level, double difference)
{
    return difference < 0 ? fmin(segment->watts, level) : fmax(segment->watts, level);
}

/* The level at which that adds `difference` joules to the segments. */
static double segments_level_for(const segment_array *segments, double difference)
{
    double low = 0, high = 0, length_s = 0;
    ARRAY_FOREACH(segment, segments) {
        high = fmax(high, segment->watts);
        length_s += seconds(segment->end - segment->start);
    }
    high += fabs(difference) / length_s;
    for (int i = 0; i < BISECTIONS; i++) {
        double level = (low + high) / 2, added = 0;
        ARRAY_FOREACH(segment, segments)
            added += (segment_levelled(segment, level, difference) - segment->watts) *
                     seconds(segment->end - segment->start);
        *(added < difference ? &low : &high) = level;
    }
    return high;
}

/* Readings that stand still say nothing of how the energy was spread. An edge among them is known
 * as well as it is near to their first or last. */
static void segments_blind_stuck(segment_array *segments)
{
    for (struct segment *first = segments->items, *end; first < segments->items + segments->count;
         first = end) {
        for (end = first + 1;
             end < segments->items + segments->count && end->watts == first->watts;)
            end++;
        int64_t length = end[-1].end - first->start;
        for (struct segment *segment = first;
             length >= STUCK_NS && end - first > 2 && segment < end; segment++) {
            segment->kind = SEGMENT_BLIND;
            int64_t depth = MIN(segment->start - first->start, end[-1].end - segment->end);
            segment->blur_s = (float)seconds(MIN(2 * depth, length / 2));
        }
    }
}

/* The difference may be one of gain, or lie wholly in the highest or the lowest readings. */
static void segments_settle_conflict(segment_array *segments, const struct comparison_span *span)
{
    double ratio = span->counter_joules / span->power_joules;
    double difference = span->counter_joules - span->power_joules;
    double gain = ratio < SCALE_FACTOR_MAX && ratio > 1 / SCALE_FACTOR_MAX ? ratio : 1;
    double level = segments_level_for(segments, difference);
    ARRAY_FOREACH(segment, segments)
        segment_scale(
            segment, gain,
            fmax(segment->watts * fabs(ratio - 1),
                 fabs(segment_levelled(segment, level, difference) - gain * segment->watts)));
    segments_blind_stuck(segments);
}

static double span_evident_joules(const struct comparison_span *span)
{
    double difference = fabs(span->counter_joules - span->power_joules);
    return difference > span->slack_joules ? difference : 0;
}

/* Takes the segments from `*at` on whose middle lies before `end`. */
static segment_array segments_take(const segment_array *segments, size_t *at, int64_t end)
{
    segment_array taken = {.items = segments->items + *at};
    for (; *at < segments->count &&
           segments->items[*at].start / 2 + segments->items[*at].end / 2 < end;
         ++*at)
        taken.count++;
    return taken;
}

static void segments_scale(segment_array segments, double gain, double error_bound_share)
{
    error_bound_share = error_bound_share > MEASURED_BIAS ? error_bound_share : 0;
    for (size_t i = 0; (gain != 1 || error_bound_share > 0) && i < segments.count; i++)
        segment_scale(&segments.items[i], gain, error_bound_share * segments.items[i].watts);
}

void dispute_settle(segment_array *booked, const struct audit *audit, bool counter_leads,
                    double *unchecked_share)
{
    /* Spans that agree are pooled, because a longer time shows a smaller difference. */
    double evident = 0, leading = 0, difference = 0, agreed = 0;
    ARRAY_FOREACH(span, &audit->spans) {
        evident += span_evident_joules(span);
        leading += counter_leads ? span->counter_joules : span->power_joules;
        difference += span_conflicts(span) ? 0 : span->counter_joules - span->power_joules;
        agreed += span_conflicts(span) ? 0 : span->power_joules;
    }
    double unexplained = agreed > 0 ? fmax(fabs(difference) - audit->slack_joules, 0) / agreed : 0;
    double gain = counter_leads ? 1 : 1 + copysign(unexplained, difference);
    double pooled_share = unexplained > 0 ? fabs(difference) / agreed : 0;
    if (leading > 0)
        *unchecked_share = fmax(evident / leading, pooled_share);
    if (booked->count == 0)
        return;

    size_t at = 0;
    ARRAY_FOREACH(span, &audit->spans) {
        segments_scale(segments_take(booked, &at, span->start), gain, *unchecked_share);
        segment_array segments = segments_take(booked, &at, span->end);
        double joules = counter_leads ? span->counter_joules : span->power_joules;
        if (joules <= 0)
            continue;
        if (span_conflicts(span) && !counter_leads)
            segments_settle_conflict(&segments, span);
        else
            segments_scale(segments, gain, fmax(span_evident_joules(span) / joules, pooled_share));
    }
    segments_scale(segments_take(booked, &at, TIME_NEVER), gain, *unchecked_share);
}
