#include "ctl/commands/serve/energy_total.h"

#include <math.h>

#include "ctl/energy/tolerances.h"

/* A power sample holds until the next, if that comes within this many intervals or this time. */
#define HOLD_INTERVALS 3
#define HOLD_MIN_NS (NS_PER_S / 2)

/* How far the counter may lag or lead power. */
#define SKEW_S 0.25

static double energy_total_limit(const struct energy_total *energy_total)
{
    return energy_total->limit_watts ?: LIMIT_UNKNOWN_WATTS;
}

bool energy_total_believes(const struct energy_total *energy_total, double watts)
{
    return watts > 0 &&
           watts <= (energy_total->limit_factor ?: LIMIT_NEVER) * energy_total_limit(energy_total);
}

int energy_total_add(struct energy_total *energy_total, struct energy_total_sample sample)
{
    int r = ARRAY_PUSH(&energy_total->waiting, sample);
    if (r < 0)
        return r;

    struct energy_total_sample *slot =
        &energy_total->waiting.items[energy_total->waiting.count - 1];
    for (; slot > energy_total->waiting.items && slot[-1].time > sample.time; slot--)
        *slot = slot[-1];
    *slot = sample;
    return 0;
}

static void energy_total_hold_power(struct energy_total *energy_total, int64_t until)
{
    int64_t span = MIN(until, energy_total->watts_until) - energy_total->through;
    if (span <= 0)
        return;
    energy_total->joules += energy_total->watts * (double)span / (double)NS_PER_S;
    energy_total->through += span;
}

/* Ends the span with that sample of the counter. Of power, the counter and the limit, two that
 * agree outweigh the third. If only the first two differ, nothing tells which is right. */
static void energy_total_compare(struct energy_total *energy_total,
                                 const struct energy_total_sample *sample)
{
    const struct energy_total_span *span = &energy_total->span;
    double counted = sample->value - span->counter, summed = energy_total->joules - span->joules;
    double held_watts = LIMIT_HELD * energy_total_limit(energy_total);
    double most = held_watts * (double)(sample->time - span->start) / (double)NS_PER_S;
    bool differ = !span->missed &&
                  fabs(counted - summed) > SKEW_S * span->peak_watts + SENSORS_AGREE_SHARE * summed;
    if (counted > most && span->peak_watts > held_watts)
        energy_total->limit_factor = INFINITY;
    else if (differ && summed > most && counted > 0)
        energy_total->limit_factor = LIMIT_HELD;
    if (differ && counted > 0 && (counted <= most || summed > most))
        energy_total->error_joules += fabs(counted - summed);
}

static void energy_total_take_counter(struct energy_total *energy_total,
                                      const struct energy_total_sample *sample)
{
    double counter = sample->value;
    if (energy_total->has_counter && energy_total->missed)
        energy_total->joules = fmax(energy_total->joules, energy_total->joules_at_counter +
                                                              (counter - energy_total->counter));
    energy_total->has_counter = true;
    energy_total->counter = counter;
    energy_total->joules_at_counter = energy_total->joules;
    energy_total->missed = false;

    if (energy_total->span.start && sample->time - energy_total->span.start < COMPARED_NS)
        return;
    if (energy_total->span.start)
        energy_total_compare(energy_total, sample);
    energy_total->span =
        (struct energy_total_span){sample->time, counter, .joules = energy_total->joules};
}

static void energy_total_take(struct energy_total *energy_total,
                              const struct energy_total_sample *sample)
{
    energy_total_hold_power(energy_total, sample->time);
    if (energy_total->through < sample->time) {
        energy_total->missed = energy_total->span.missed = true;
        energy_total->through = sample->time;
    }

    if (sample->of_counter) {
        energy_total_take_counter(energy_total, sample);
        return;
    }
    energy_total->span.peak_watts = fmax(energy_total->span.peak_watts, sample->value);
    if (energy_total_believes(energy_total, sample->value)) {
        energy_total->watts = sample->value;
        energy_total->watts_until =
            sample->time + MAX(HOLD_INTERVALS * sample->interval_ns, HOLD_MIN_NS);
    }
}

double energy_total_advance(struct energy_total *energy_total, int64_t now)
{
    int64_t until = now - ENERGY_TOTAL_DELAY_NS;
    size_t due = 0;
    while (due < energy_total->waiting.count && energy_total->waiting.items[due].time <= until)
        energy_total_take(energy_total, &energy_total->waiting.items[due++]);
    if (due > 0)
        ARRAY_REMOVE(&energy_total->waiting, 0, due);
    energy_total_hold_power(energy_total, until);
    return energy_total->through ? energy_total->joules : NAN;
}

void energy_total_deinit(struct energy_total *energy_total)
{
    ARRAY_FREE(&energy_total->waiting);
}
