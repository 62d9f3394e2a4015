#include "ctl/energy/audit.h"

/* A counter has stuck once it has missed this many updates, and at least this much time. */
#define FROZEN_PERIODS 3
#define FROZEN_NS (300 * NS_PER_MS)

/* What the counter's own resolution can hide. */
#define FROZEN_JOULES 1.0

/* A counter that gives less than this, while power gives ten times more, has the wrong unit. */
#define WATTS_MIN 1.0

/* Power is not scaled by more than this factor, either way. */
#define SCALE_FACTOR_MAX 1.5

/* No sound sensor gives the same reading for this long. */
#define STUCK_NS NS_PER_S

/* How long a card takes at most to come back under its limit. */
#define BRIEF_NS NS_PER_S

#define BISECTIONS 24

/* Removes the stretches in which the counter stood still, unless power shows that next to nothing
 * was drawn. The segment after a stretch goes too: it may hold all that the stretch missed. */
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

/* The joules that the timing of the counter's reading at `time` can explain. `*at` only moves
 * forward. */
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
static void audit_compare(struct audit *audit, const segment_array *counter,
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
            ARRAY_PUSH(&audit->spans, (struct comparison_span){.start = segment->start});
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

void audit_counter(struct audit *audit, segment_array *counter, const segment_array *power,
                   int64_t period_ns, double limit_watts)
{
    if (counter_drop_frozen(counter, power, period_ns))
        audit->note = "the energy counter stood still, and was set aside";
    audit_compare(audit, counter, power, period_ns);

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
        double error_joules = cover.high_watts * seconds(period_ns) + MAX(-joules, 0);
        counter->items[kept++] =
            (struct segment){.start = segment->start,
                             .end = segment->end,
                             .watts = MAX(joules, 0) / seconds(gap),
                             .blur_s = (float)seconds(gap) / 2,
                             .kind = SEGMENT_BLIND,
                             .error_watts = (float)(error_joules / seconds(gap))};
    }
    counter->count = kept;
}

/* Multiplies the power by `gain`. `error_watts` is the error of the result. */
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

/* The level at which segment_levelled adds `difference` joules to the segments. */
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

/* Readings that stand still say nothing of how the energy was spread, so their segments become
 * blind. The farther an edge lies from the first or last of them, the wider is its blur. */
static void segments_mark_stuck(segment_array *segments)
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
static void segments_resolve_conflict(segment_array *segments, const struct comparison_span *span)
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
    segments_mark_stuck(segments);
}

static double span_unexplained_joules(const struct comparison_span *span)
{
    double difference = fabs(span->counter_joules - span->power_joules);
    return difference > span->slack_joules ? difference : 0;
}

/* Takes the segments from `*at` on whose middle lies before `end`. */
static segment_array segments_take(const segment_array *segments, size_t *at, int64_t end)
{
    segment_array taken = {.items = segments->items + *at, .count = segments->count - *at};
    taken.count = ARRAY_BISECT(segment, &taken, segment->start / 2 + segment->end / 2 < end);
    *at += taken.count;
    return taken;
}

static void segments_scale(segment_array segments, double gain, double error_share)
{
    error_share = error_share > MEASURED_BIAS ? error_share : 0;
    for (size_t i = 0; (gain != 1 || error_share > 0) && i < segments.count; i++)
        segment_scale(&segments.items[i], gain, error_share * segments.items[i].watts);
}

void audit_apply(segment_array *booked, const struct audit *audit, bool counter_leads,
                 double *unchecked_share)
{
    /* Spans that agree are pooled, because a longer time shows a smaller difference. */
    double evident = 0, leading = 0, difference = 0, agreed = 0;
    ARRAY_FOREACH(span, &audit->spans) {
        evident += span_unexplained_joules(span);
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
            segments_resolve_conflict(&segments, span);
        else
            segments_scale(segments, gain,
                           fmax(span_unexplained_joules(span) / joules, pooled_share));
    }
    segments_scale(segments_take(booked, &at, TIME_NEVER), gain, *unchecked_share);
}

/* Over the counter's segments in which power passes the limit. */
struct limit_excess {
    double counter_joules, power_joules;
    double excess_joules; /* of power, above the limit */
};

static struct limit_excess excess_measure(const segment_array *power, const segment_array *counter,
                                          double limit_watts)
{
    struct limit_excess excess = {0};
    size_t at = 0;
    ARRAY_FOREACH(step, counter) {
        struct cover cover = segments_cover(power, &at, step->start, step->end);
        if (step->watts <= 0 || cover.high_watts <= LIMIT_HELD * limit_watts ||
            !cover_is_whole(&cover, step))
            continue;
        excess.counter_joules += segment_joules(step, step->start, step->end);
        excess.power_joules += cover.joules;
        for (size_t i = at; i < power->count && power->items[i].start < step->end; i++) {
            const struct segment *segment = &power->items[i];
            excess.excess_joules +=
                fmax(segment->watts - limit_watts, 0) *
                seconds(MIN(segment->end, step->end) - MAX(segment->start, step->start));
        }
    }
    return excess;
}

struct limit_check limit_check(const segment_array *power, const segment_array *counter,
                               double limit_watts)
{
    struct limit_check check = {limit_watts ?: LIMIT_UNKNOWN_WATTS, .false_above = INFINITY};
    double peak_watts = 0;
    int64_t above = 0, length = 0;
    ARRAY_FOREACH(segment, power) {
        peak_watts = MAX(peak_watts, segment_high_watts(segment));
        check.reads_zero |= segment->reads_zero;
        length += segment->end - segment->start;
        above += segment->watts > LIMIT_HELD * check.watts ? segment->end - segment->start : 0;
    }
    if (peak_watts <= LIMIT_HELD * check.watts)
        return check;

    /* The counter supports the readings or the limit, whichever it lies nearer to. If it cannot
     * tell them apart, a limit that is passed most of the time may itself be false. */
    struct limit_excess excess = excess_measure(power, counter, check.watts);
    bool decisive = excess.excess_joules > 2 * SENSORS_AGREE_SHARE * excess.counter_joules;
    if (decisive && excess.power_joules - excess.counter_joules < excess.excess_joules / 2)
        check.exceeded = true;
    else if (decisive)
        check.false_above = LIMIT_HELD * check.watts;
    else if (peak_watts > LIMIT_NEVER * check.watts && above <= length / 2)
        check.false_above = LIMIT_NEVER * check.watts;
    return check;
}

static bool segment_is_false(const struct segment *segment, const struct limit_check *check)
{
    return segment->reads_zero || segment_high_watts(segment) > check->false_above;
}

void limit_drop_false(const struct limit_check *check, const segment_array **power,
                      segment_array *kept, const char **note)
{
    const segment_array *all = *power;
    size_t sound = check->reads_zero || isfinite(check->false_above) ? 0 : all->count;
    while (sound < all->count && !segment_is_false(&all->items[sound], check))
        sound++;
    if (sound == all->count)
        return;

    *note = isfinite(check->false_above)
                ? "power read more than the GPU can have drawn, and those readings were set aside"
                : "power read 0 W, and those readings were set aside";
    *power = kept;
    kept->count = 0;
    ARRAY_FOREACH(segment, all) {
        /* A sharp segment is worked out with the help of the sample before its own. */
        bool spoilt = segment->kind == SEGMENT_SHARP && segment > all->items &&
                      segment_is_false(segment - 1, check);
        if (!spoilt && !segment_is_false(segment, check))
            ARRAY_PUSH(kept, *segment);
    }
}

bool limit_widen_errors(const struct limit_check *check, segment_array *segments)
{
    bool widened = false;
    for (size_t first = 0, end; !check->exceeded && first < segments->count; first = end + 1) {
        /* One late update of a counter doubles a short step, so only power can show a peak. */
        bool peaks = false;
        for (end = first;
             end < segments->count && segments->items[end].watts > LIMIT_HELD * check->watts; end++)
            peaks |= segments->items[end].kind != SEGMENT_COUNTED &&
                     segments->items[end].watts > LIMIT_BRIEF * check->watts;
        if (end == first ||
            (!peaks && segments->items[end - 1].end - segments->items[first].start <= BRIEF_NS))
            continue;
        for (struct segment *segment = &segments->items[first]; segment < segments->items + end;
             segment++)
            segment->error_watts = (float)fmax(segment->error_watts, segment->watts);
        widened = true;
    }
    return widened;
}
