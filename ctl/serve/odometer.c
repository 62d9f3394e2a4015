#include "ctl/serve/odometer.h"

#include <math.h>

#include "ctl/analysis/energy/tolerances.h"

/* A power sample holds until the next, if that comes within this many intervals or this time. */
#define HOLD_INTERVALS 3
#define HOLD_MIN_NS (NS_PER_S / 2)

/* How far the counter may lag or lead power. */
#define SKEW_S 0.25

static double odometer_limit(const struct odometer *odometer)
{
    return odometer->limit_watts ?: LIMIT_UNKNOWN_WATTS;
}

bool odometer_believes(const struct odometer *odometer, double watts)
{
    return watts > 0 && watts <= (odometer->limit_factor ?: LIMIT_NEVER) * odometer_limit(odometer);
}

int odometer_add(struct odometer *odometer, struct odometer_sample sample)
{
    int r = ARRAY_PUSH(&odometer->waiting, sample);
    if (r < 0)
        return r;

    struct odometer_sample *slot = &odometer->waiting.items[odometer->waiting.count - 1];
    for (; slot > odometer->waiting.items && slot[-1].time > sample.time; slot--)
        *slot = slot[-1];
    *slot = sample;
    return 0;
}

static void odometer_hold_power(struct odometer *odometer, int64_t until)
{
    int64_t span = MIN(until, odometer->watts_until) - odometer->through;
    if (span <= 0)
        return;
    odometer->joules += odometer->watts * (double)span / (double)NS_PER_S;
    odometer->through += span;
}

/* Ends the span with that sample of the counter. Of power, the counter and the limit, two that
 * agree outweigh the third. If only the first two differ, nothing tells which is right. */
static void odometer_compare(struct odometer *odometer, const struct odometer_sample *sample)
{
    const struct odometer_span *span = &odometer->span;
    double counted = sample->value - span->counter, summed = odometer->joules - span->joules;
    double held_watts = LIMIT_HELD * odometer_limit(odometer);
    double most = held_watts * (double)(sample->time - span->start) / (double)NS_PER_S;
    bool differ = !span->missed &&
                  fabs(counted - summed) > SKEW_S * span->peak_watts + SENSORS_AGREE_SHARE * summed;
    if (counted > most && span->peak_watts > held_watts)
        odometer->limit_factor = INFINITY;
    else if (differ && summed > most && counted > 0)
        odometer->limit_factor = LIMIT_HELD;
    if (differ && counted > 0 && (counted <= most || summed > most))
        odometer->error_joules += fabs(counted - summed);
}

static void odometer_take_counter(struct odometer *odometer, const struct odometer_sample *sample)
{
    double counter = sample->value;
    if (odometer->has_counter && odometer->missed)
        odometer->joules =
            fmax(odometer->joules, odometer->joules_at_counter + (counter - odometer->counter));
    odometer->has_counter = true;
    odometer->counter = counter;
    odometer->joules_at_counter = odometer->joules;
    odometer->missed = false;

    if (odometer->span.start && sample->time - odometer->span.start < COMPARED_NS)
        return;
    if (odometer->span.start)
        odometer_compare(odometer, sample);
    odometer->span = (struct odometer_span){sample->time, counter, .joules = odometer->joules};
}

static void odometer_take(struct odometer *odometer, const struct odometer_sample *sample)
{
    odometer_hold_power(odometer, sample->time);
    if (odometer->through < sample->time) {
        odometer->missed = odometer->span.missed = true;
        odometer->through = sample->time;
    }

    if (sample->of_counter) {
        odometer_take_counter(odometer, sample);
        return;
    }
    odometer->span.peak_watts = fmax(odometer->span.peak_watts, sample->value);
    if (odometer_believes(odometer, sample->value)) {
        odometer->watts = sample->value;
        odometer->watts_until =
            sample->time + MAX(HOLD_INTERVALS * sample->interval_ns, HOLD_MIN_NS);
    }
}

double odometer_advance(struct odometer *odometer, int64_t now)
{
    int64_t until = now - ODOMETER_DELAY_NS;
    size_t due = 0;
    while (due < odometer->waiting.count && odometer->waiting.items[due].time <= until)
        odometer_take(odometer, &odometer->waiting.items[due++]);
    if (due > 0)
        ARRAY_REMOVE(&odometer->waiting, 0, due);
    odometer_hold_power(odometer, until);
    return odometer->through ? odometer->joules : NAN;
}

void odometer_deinit(struct odometer *odometer)
{
    ARRAY_FREE(&odometer->waiting);
}
