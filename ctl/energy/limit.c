#include "ctl/energy/limit.h"

#include <math.h>

/* How long a card takes at most to come back under its limit. */
#define BRIEF_NS NS_PER_S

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
    struct limit_check check = {limit_watts ?: LIMIT_UNKNOWN_WATTS, INFINITY, false};
    double peak_watts = 0;
    int64_t above = 0, length = 0;
    ARRAY_FOREACH(segment, power) {
        peak_watts = MAX(peak_watts, segment_high_watts(segment));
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
    size_t sound = 0;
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
