#include "ctl/figures/running_totals.h"

#include "proto/catalogue.h"

#define STEP_MIN_NS NS_PER_MS
#define STEPS_MAX 10000

/* The least of 1, 2 and 5 times a power of ten that is a multiple of `unit`, and cuts that length
 * into few enough steps. */
static int64_t step_for(int64_t length, int64_t unit)
{
    static const int64_t factors[] = {1, 2, 5};
    for (int64_t power = STEP_MIN_NS;; power *= 10)
        for (size_t i = 0; i < COUNT_OF(factors); i++)
            if (factors[i] * power % unit == 0 && length / (factors[i] * power) < STEPS_MAX)
                return factors[i] * power;
}

/* Widens the totals to hold that time too. Nothing was recorded before their first time or after
 * their last, so new times out there repeat the nearest total. */
static void running_totals_cover(struct running_totals *totals, int64_t start, int64_t end)
{
    struct running_totals old = *totals;
    int64_t old_last = (int64_t)old.at.count - 1;
    if (old.at.count > 0) {
        start = MIN(start, old.first * old.step);
        end = MAX(end, (old.first + old_last) * old.step);
    }
    *totals = (struct running_totals){.step = step_for(end - start, old.step ?: 1)};
    totals->first = start / totals->step;
    ARRAY_EXTEND(&totals->at,
                 (size_t)((end + totals->step - 1) / totals->step - totals->first) + 1);
    for (size_t i = 0; old.at.count > 0 && i < totals->at.count; i++) {
        int64_t place = (totals->first + (int64_t)i) * (totals->step / old.step) - old.first;
        totals->at.items[i] = old.at.items[MIN(MAX(place, 0), old_last)];
    }
    ARRAY_FREE(&old.at);
}

void run_totals_init(struct run_totals *pass, struct running_totals *totals, const struct run *run,
                     int64_t offset)
{
    int64_t origin = run->start - offset;
    int64_t start = MAX(MIN(run->from, run->to) - origin - 1, 0),
            end = MAX(run->to - origin, start);
    running_totals_cover(totals, start, end + 1);

    int64_t first = start / totals->step;
    size_t count = (size_t)(end / totals->step - first) + 2;
    *pass = (struct run_totals){run,
                                (size_t)(first - totals->first),
                                {origin + first * totals->step, totals->step, count,
                                 calloc(count, sizeof(struct running_total))}};
}

void run_totals_deinit(struct run_totals *pass)
{
    free(pass->probes.items);
}

/* Adds a stretch that lies in recording time, between reading `i` and the one before. */
static void run_totals_add_busy(struct run_totals *pass, const struct readings *readings, size_t i,
                                int64_t start, int64_t end)
{
    const struct ledger_probes *times = &pass->probes;
    for (size_t at = (size_t)((start - times->first) / times->step) + 1; start < end; at++) {
        int64_t until = MIN(ledger_probe_time(times, at), end);
        double back = (double)(readings->times[i] - until) + (double)(until - start) / 2;
        times->items[at].busy_known_s += seconds(until - start);
        times->items[at].busy_s += seconds(until - start) * readings_level(readings, i, back);
        start = until;
    }
}

void run_totals_take_readings(struct run_totals *pass, const struct readings *readings)
{
    const struct channel *channel = readings->series->channel;
    const windows *recording = &pass->run->recording;
    if (channel->known != METRIC_BUSY || channel->pid != 0)
        return;
    for (size_t i = 1; i < readings->count; i++)
        for (size_t at = windows_find(recording, readings->times[i - 1]);
             at < recording->count && recording->items[at].start < readings->times[i]; at++)
            run_totals_add_busy(pass, readings, i,
                                MAX(readings->times[i - 1], recording->items[at].start),
                                MIN(readings->times[i], recording->items[at].end));
}

void running_totals_add(struct running_totals *totals, const struct run_totals *pass)
{
    const struct ledger_probes *probes = &pass->probes;
    double busy_s = 0, busy_known_s = 0;
    for (size_t i = 0; pass->first + i < totals->at.count; i++) {
        struct running_total *total = &totals->at.items[pass->first + i];
        const struct running_total *probe = &probes->items[MIN(i, probes->count - 1)];
        busy_s += i < probes->count ? probe->busy_s : 0;
        busy_known_s += i < probes->count ? probe->busy_known_s : 0;
        total->joules += probe->joules;
        total->covered_s += probe->covered_s;
        total->missing_s += probe->missing_s;
        total->bias_j += probe->bias_j;
        total->variance += probe->variance;
        total->edge_j += probe->edge_j;
        total->busy_s += busy_s;
        total->busy_known_s += busy_known_s;
    }
}

void running_totals_finish(struct running_totals *totals, const windows *recording, int64_t origin)
{
    for (size_t i = 0; i < totals->at.count; i++)
        totals->at.items[i].recorded_s = seconds(windows_overlap(
            recording, origin, origin + (totals->first + (int64_t)i) * totals->step));
}
