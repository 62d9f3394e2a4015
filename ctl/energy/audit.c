#include "ctl/energy/audit.h"

/* A counter has stuck once it has missed this many updates, and at least this much time. */
#define FROZEN_PERIODS 3
#define FROZEN_NS (300 * NS_PER_MS)

/* What the counter's own resolution can hide. */
#define FROZEN_JOULES 1.0

/* A counter that gives less than this, while power gives ten times more, has the wrong unit. */
#define WATTS_MIN 1.0

/* The segment after a frozen stretch goes too: it may hold all that the stretch missed. With no
 * power to ask, a counter that stands still is still no proof that a GPU draws nothing. */
static bool counter_drop_frozen(segment_array *counter, const segment_array *power,
                                int64_t period_ns)
{
    size_t kept = 0, at = 0, count = counter->count;
    for (size_t i = 0, end; i < count; i = end) {
        for (end = i + 1;
             end < count && counter->items[end - 1].watts == 0 && counter->items[end].watts == 0;)
            end++;

        int64_t start = counter->items[i].start, until = counter->items[end - 1].end;
        bool frozen = counter->items[i].watts == 0 &&
                      (until - start > MAX(FROZEN_PERIODS * period_ns, FROZEN_NS) ||
                       (end - i == count && until - start > period_ns));
        if (frozen) {
            struct cover cover = segments_cover(power, &at, start, until);
            frozen = cover.length == 0 || cover.joules > FROZEN_JOULES;
        }
        if (frozen)
            end = MIN(end + 1, count);
        for (size_t j = i; !frozen && j < end; j++)
            counter->items[kept++] = counter->items[j];
    }
    counter->count = kept;
    return kept < count;
}

/* What the timing of the counter's reading at `time` can explain. `*at` only moves forward. */
static double reading_slack(const segment_array *power, size_t *at, int64_t time, int64_t period_ns,
                            float blur_s)
{
    int64_t reach = period_ns + (int64_t)((blur_s + READ_JITTER_S) * NS_PER_S);
    struct cover near = segments_cover(power, at, time - reach, time + reach);
    return near.length == 0 ? 0
                            : near.high_watts * (seconds(period_ns) + READ_JITTER_S) +
                                  (near.high_watts - near.low_watts) * blur_s;
}

/* Gathers the counter's segments that power covers into spans. */
static int audit_compare(struct audit *audit, const segment_array *counter,
                         const segment_array *power, int64_t period_ns)
{
    size_t at = 0, stretches = 0;
    struct comparison_span *span = NULL;
    double peak_watts = 0;
    float blur_s = 0;
    ARRAY_FOREACH(segment, counter) {
        struct cover cover = segments_cover(power, &at, segment->start, segment->end);
        int64_t length = segment->end - segment->start;
        if (!cover_is_whole(&cover, segment)) {
            audit->gapped |= length > 0;
            continue;
        }
        bool joined = span && span->end == segment->start;
        if (!joined || span->end - span->start >= COMPARED_NS) {
            if (ARRAY_PUSH(&audit->spans, (struct comparison_span){.start = segment->start}) < 0)
                return -ENOMEM;
            span = &audit->spans.items[audit->spans.count - 1];
        }
        double uncovered = seconds(length - cover.length) * cover.high_watts;
        span->end = segment->end;
        span->counter_joules += segment_joules(segment, segment->start, segment->end);
        span->power_joules += cover.joules * (double)length / (double)cover.length;
        span->slack_joules += uncovered;
        span->variance += cover.variance;
        audit->slack_joules += uncovered;
        peak_watts = MAX(peak_watts, cover.high_watts);
        blur_s = MAX(blur_s, cover.blur_s);
        stretches += !joined;
    }
    audit->slack_joules += sqrt((double)stretches) * peak_watts * (seconds(period_ns) + blur_s);

    at = 0;
    ARRAY_FOREACH(each, &audit->spans) {
        double first = reading_slack(power, &at, each->start, period_ns, blur_s);
        double last = reading_slack(power, &at, each->end, period_ns, blur_s);
        each->slack_joules += fmax(first, last) + 2 * sqrt(each->variance);
    }
    return 0;
}

/* Whether the counter gives what the GPU cannot have drawn, and power does not. */
static bool span_has_false_counter(const struct comparison_span *span, double limit_watts)
{
    double length_s = seconds(span->end - span->start), most = LIMIT_HELD * limit_watts * length_s;
    return span_conflicts(span) &&
           ((span->counter_joules > most + span->slack_joules && span->power_joules <= most) ||
            (span->counter_joules < WATTS_MIN * length_s &&
             span->power_joules - span->slack_joules > 10 * WATTS_MIN * length_s));
}

int audit_counter(struct audit *audit, segment_array *counter, const segment_array *power,
                  int64_t period_ns, double limit_watts)
{
    if (counter_drop_frozen(counter, power, period_ns))
        audit->note = "the energy counter stood still, and was set aside";
    if (audit_compare(audit, counter, power, period_ns) < 0)
        return -ENOMEM;

    ARRAY_FOREACH(span, &audit->spans) {
        if (span_has_false_counter(span, limit_watts)) {
            counter->count = 0;
            audit_deinit(audit);
            audit->note = "the energy counter is far from what the GPU can draw, and was set aside";
            break;
        }
        audit->counter_joules += span->counter_joules;
        audit->power_joules += span->power_joules;
        audit->conflicts |= span_conflicts(span);
    }
    return 0;
}

void audit_deinit(struct audit *audit)
{
    ARRAY_FREE(&audit->spans);
    *audit = (struct audit){0};
}

/* The recording time in the segment that the power segments from `at` on leave out. */
static int64_t gap_recorded(const segment_array *power, size_t at, const struct segment *segment,
                            const windows *recorded)
{
    int64_t length = 0, from = segment->start;
    for (; at < power->count && power->items[at].start < segment->end; at++) {
        length += windows_overlap(recorded, from, power->items[at].start);
        from = power->items[at].end;
    }
    return length + windows_overlap(recorded, from, segment->end);
}

void counter_keep_gaps(segment_array *counter, const segment_array *power, int64_t period_ns,
                       const windows *recorded)
{
    size_t kept = 0, at = 0;
    ARRAY_FOREACH(segment, counter) {
        struct cover cover = segments_cover(power, &at, segment->start, segment->end);
        int64_t length = segment->end - segment->start, gap = length - cover.length;

        /* A short gap would take up all that the two disagree by, and a paused one its energy. */
        if ((cover.length > 0 && gap <= MAX(2 * period_ns, length / 20)) || gap == 0 ||
            gap_recorded(power, at, segment, recorded) < gap - gap / 50)
            continue;
        if (cover.length == 0 && length <= 2 * period_ns) {
            counter->items[kept++] = *segment;
            continue;
        }
        double joules = segment_joules(segment, segment->start, segment->end) - cover.joules;
        double error_bound = cover.high_watts * seconds(period_ns) + MAX(-joules, 0);
        counter->items[kept++] =
            (struct segment){.start = segment->start,
                             .end = segment->end,
                             .watts = MAX(joules, 0) / seconds(gap),
                             .blur_s = (float)seconds(gap) / 2,
                             .kind = SEGMENT_BLIND,
                             .error_watts = (float)(error_bound / seconds(gap))};
    }
    counter->count = kept;
}
