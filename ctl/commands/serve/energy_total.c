#include "ctl/commands/serve/energy_total.h"

#include <math.h>

#include "ctl/energy/tolerances.h"

/* A power sample holds until the next, if that comes within this many intervals or this time. */
#define HOLD_INTERVALS 3
#define HOLD_MIN_NS (NS_PER_S / 2)

/* How far the counter may lag or lead power. */
#define SKEW_S 0.25

static double energy_total_limit(const struct energy_total *total)
{
    return total->limit_watts ?: LIMIT_UNKNOWN_WATTS;
}

bool energy_total_believes(const struct energy_total *total, double watts)
{
    return watts > 0 && watts <= (total->limit_factor ?: LIMIT_NEVER) * energy_total_limit(total);
}

void energy_total_add(struct energy_total *total, struct energy_total_sample sample)
{
    ARRAY_PUSH(&total->waiting, sample);
    struct energy_total_sample *slot = &total->waiting.items[total->waiting.count - 1];
    for (; slot > total->waiting.items && slot[-1].time > sample.time; slot--)
        *slot = slot[-1];
    *slot = sample;
}

static void energy_total_hold_power(struct energy_total *total, int64_t until)
{
    int64_t span = MIN(until, total->watts_until) - total->through;
    if (span <= 0)
        return;
    total->joules += total->watts * (double)span / (double)NS_PER_S;
    total->through += span;
}

/* Ends the span with that sample of the counter. Power, the counter and the limit check each other,
 * and two that agree outweigh the third. If power and the counter differ and both lie within the
 * limit, the difference counts as error. */
static void energy_total_compare(struct energy_total *total,
                                 const struct energy_total_sample *sample)
{
    const struct energy_total_span *span = &total->span;
    double counted = sample->value - span->counter, summed = total->joules - span->joules;
    double held_watts = LIMIT_HELD * energy_total_limit(total);
    double most = held_watts * (double)(sample->time - span->start) / (double)NS_PER_S;
    bool differ = !span->missed &&
                  fabs(counted - summed) > SKEW_S * span->peak_watts + SENSORS_AGREE_SHARE * summed;
    if (counted > most && span->peak_watts > held_watts)
        total->limit_factor = INFINITY;
    else if (differ && summed > most && counted > 0)
        total->limit_factor = LIMIT_HELD;
    if (differ && counted > 0 && (counted <= most || summed > most))
        total->error_joules += fabs(counted - summed);
}

static void energy_total_take_counter(struct energy_total *total,
                                      const struct energy_total_sample *sample)
{
    double counter = sample->value;
    if (total->has_counter && total->missed)
        total->joules = fmax(total->joules, total->joules_at_counter + (counter - total->counter));
    total->has_counter = true;
    total->counter = counter;
    total->joules_at_counter = total->joules;
    total->missed = false;

    if (total->span.start && sample->time - total->span.start < COMPARED_NS)
        return;
    if (total->span.start)
        energy_total_compare(total, sample);
    total->span = (struct energy_total_span){sample->time, counter, .joules = total->joules};
}

static void energy_total_take(struct energy_total *total, const struct energy_total_sample *sample)
{
    energy_total_hold_power(total, sample->time);
    if (total->through < sample->time) {
        total->missed = total->span.missed = true;
        total->through = sample->time;
    }

    if (sample->of_counter) {
        energy_total_take_counter(total, sample);
        return;
    }
    total->span.peak_watts = fmax(total->span.peak_watts, sample->value);
    if (energy_total_believes(total, sample->value)) {
        total->watts = sample->value;
        total->watts_until = sample->time + MAX(HOLD_INTERVALS * sample->interval_ns, HOLD_MIN_NS);
    }
}

double energy_total_advance(struct energy_total *total, int64_t now)
{
    int64_t until = now - ENERGY_TOTAL_DELAY_NS;
    size_t due = 0;
    while (due < total->waiting.count && total->waiting.items[due].time <= until)
        energy_total_take(total, &total->waiting.items[due++]);
    ARRAY_REMOVE(&total->waiting, 0, due);
    energy_total_hold_power(total, until);
    return total->through ? total->joules : NAN;
}

void energy_total_deinit(struct energy_total *total)
{
    ARRAY_FREE(&total->waiting);
}
