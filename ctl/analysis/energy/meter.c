#include "ctl/analysis/energy/meter.h"

#include <math.h>

#include "ctl/analysis/energy/apportion.h"
#include "ctl/analysis/energy/audit.h"
#include "ctl/analysis/energy/merge.h"
#include "proto/catalogue.h"

#define BLOCK_CELLS 16384

/* A block waits until one source is this far past it, by when the other has passed it too. Only a
 * source that is read faster than any can be has to go on without that. */
#define LEAD_NS (STREAM_SKEW_NS + 10 * NS_PER_S)
#define WAITING_CELLS_MAX (4 * BLOCK_CELLS)

#define RISES_MAX 64

/* One fall is a reset, which a sound counter may have. */
#define FALLS_MIN 2
#define STEPS_PER_FALL 5

int meter_init(struct meter *meter, const struct run *run, int gpu, const edge_array *edges,
               struct account *accounts)
{
    *meter = (struct meter){.run = run,
                            .gpu = gpu,
                            .from = TIME_LIMIT,
                            .until = -TIME_LIMIT,
                            .settled = -TIME_NEVER,
                            .last_watts = NAN};
    ARRAY_FOREACH(channel, &run->channels) {
        if ((*channel)->gpu == gpu && channel_gives_energy(*channel)) {
            meter->from = MIN(meter->from, (*channel)->from);
            meter->until = MAX(meter->until, (*channel)->until);
        }
    }
    if (meter->until < meter->from) {
        meter->from = run->start;
        meter->until = run->end;
    }
    meter->from = meter->booked_until = MAX(meter->from, run->start);
    meter->until = MIN(meter->until, run->end);

    int r = ledger_init(&meter->ledger, run, edges, accounts);
    if (r == 0)
        ledger_skip(&meter->ledger, meter->from, false);
    return r;
}

void meter_deinit(struct meter *meter)
{
    ledger_deinit(&meter->ledger);
    ARRAY_FREE(&meter->power.cells);
    ARRAY_FREE(&meter->counter.cells);
    ARRAY_FREE(&meter->rises);
    ARRAY_FREE(&meter->believed);
    ARRAY_FREE(&meter->booked);
}

/* A counter misses nothing between readings, so it leads unless power resolves time better. */
static bool meter_prefers_counter(const struct meter *meter)
{
    const struct series *power = meter->power.series, *counter = meter->counter.series;
    if (!power || !counter)
        return counter;
    if (!power->accumulates && power->record.characterised && !counter->record.characterised)
        return false;
    return counter->spacing <= 2 * power->spacing;
}

/* Copies the counter's cells that end by `end` and pass the audit to `believed`. */
static int meter_audit(struct meter *meter, const cell_array *power, int64_t end,
                       struct audit *audit)
{
    struct source *counter = &meter->counter;
    meter->believed.count = 0;
    size_t steps = cells_find(&counter->cells, 0, end), falls = 0;
    for (size_t i = 0; i < steps; i++) {
        const struct cell *cell = &counter->cells.items[i];
        falls += cell->kind == CELL_FALLEN;
        if (cell->kind != CELL_FALLEN && cell->kind != CELL_LOST &&
            (cell->start >= meter->settled || meter_prefers_counter(meter)) &&
            ARRAY_PUSH(&meter->believed, *cell) < 0)
            return -ENOMEM;
    }

    *audit = (struct audit){0};
    if (falls >= FALLS_MIN && falls * STEPS_PER_FALL > steps) {
        meter->believed.count = 0;
        audit->fault = "the energy counter runs backward or jumps";
    } else if (counter->series) {
        *audit = audit_counter(&meter->believed, power, counter->series->record.period_ns);
    }
    meter->result.fault = audit->fault ?: meter->result.fault;
    meter->result.counter_joules += audit->counter_joules;
    meter->result.power_joules += audit->power_joules;
    return 0;
}

static int meter_choose(struct meter *meter, const cell_array *power, int64_t end)
{
    struct audit audit;
    cell_array *counter = &meter->believed;
    if (meter_audit(meter, power, end, &audit) < 0)
        return -ENOMEM;

    unsigned by_power = 0;
    if (meter->power.series && power->count > 0)
        by_power = meter->power.series->accumulates ? ENERGY_FROM_COUNTER : ENERGY_FROM_POWER;
    if (counter->count > 0 && meter_prefers_counter(meter)) {
        meter->result.method |= ENERGY_FROM_COUNTER | (audit.fault ? by_power : 0);
        return meter_merge(meter, counter, power, end);
    }

    if (audit.gapped && meter->counter.series)
        counter_keep_gaps(counter, power, meter->counter.series->record.period_ns,
                          &meter->run->recording);
    else
        counter->count = 0;
    bool counted = audit.counter_joules > 0 || counter->count > 0;
    meter->result.method |= by_power | (counted ? ENERGY_FROM_COUNTER : 0);
    int r = meter_merge(meter, power, counter, end);

    double gain = audit_gain(&audit);
    for (size_t i = 0; gain != 1 && i < meter->booked.count; i++) {
        struct cell *cell = &meter->booked.items[i];
        cell->watts *= cell->kind == CELL_BLIND ? 1 : gain;
        cell->rise *= gain;
    }
    return r;
}

/* The highest up to `end`, or 0. */
static double meter_limit(struct meter *meter, int64_t end)
{
    while (meter->rises.count > 1 && meter->rises.items[1].time <= end)
        ARRAY_REMOVE(&meter->rises, 0, 1);
    return meter->rises.count > 0 && meter->rises.items->time <= end ? meter->rises.items->watts
                                                                     : 0;
}

/* Books all cells up to `end`. */
static int meter_settle(struct meter *meter, int64_t end)
{
    cell_array power = meter->power.cells;
    power.count = cells_find(&power, 0, end);
    while (power.count < meter->power.cells.count && power.items[power.count].start <= end)
        power.count++;
    if (meter->power.series)
        cells_keep_time(&meter->power.cells, power.count, meter->power.series);

    meter->booked.count = 0;
    int r = meter_choose(meter, &power, end);
    if (r == 0 && end == TIME_NEVER && meter->booked_until < meter->until)
        r = meter_hold(meter, meter->until, NAN);
    if (r < 0)
        return r;

    cells_apportion(&meter->booked, &meter->ledger, meter_limit(meter, end));
    ARRAY_REMOVE(&meter->power.cells, 0, cells_find(&meter->power.cells, 0, end));
    ARRAY_REMOVE(&meter->counter.cells, 0, cells_find(&meter->counter.cells, 0, end));
    meter->settled = end;
    return 0;
}

static int64_t cells_block_end(const cell_array *cells)
{
    return cells->count >= BLOCK_CELLS ? cells->items[BLOCK_CELLS - 1].end : TIME_NEVER;
}

/* A block ends with the source that fills it first, or with the other's last cell before that,
 * unless the other has stalled. */
static int meter_settle_full(struct meter *meter, const cell_array *grown)
{
    const cell_array *power = &meter->power.cells, *counter = &meter->counter.cells;
    int r = 0;
    while (r == 0 && grown->count > 0) {
        bool power_fills = cells_block_end(power) <= cells_block_end(counter);
        const cell_array *full = power_fills ? power : counter;
        const cell_array *other = power_fills ? counter : power;
        int64_t end = cells_block_end(full);
        if (grown->items[grown->count - 1].end - LEAD_NS < end && grown->count < WAITING_CELLS_MAX)
            break;

        size_t within = cells_find(other, 0, end);
        if (within > 0 && other->items[within - 1].end > full->items[BLOCK_CELLS / 2].end)
            end = other->items[within - 1].end;
        r = meter_settle(meter, end);
    }
    return r;
}

static int meter_take_limit(struct meter *meter, const struct readings *readings)
{
    double highest = meter->rises.count > 0 ? meter->rises.items[meter->rises.count - 1].watts : 0;
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        if (!(readings->values[i] > highest))
            continue;
        highest = readings->values[i];
        if (meter->rises.count == RISES_MAX)
            meter->rises.items[RISES_MAX - 1].watts = highest;
        else if (ARRAY_PUSH(&meter->rises, (struct rise){readings->times[i], highest}) < 0)
            return -ENOMEM;
    }
    return 0;
}

static struct source *meter_source(struct meter *meter, const struct series *series)
{
    struct source *source =
        series->channel->known == METRIC_POWER ? &meter->power : &meter->counter;
    source->series = series;
    return source;
}

int meter_take_readings(struct meter *meter, const struct readings *readings)
{
    const struct series *series = readings->series;
    const struct channel *channel = series->channel;
    if (channel->known == METRIC_POWER_LIMIT)
        return meter_take_limit(meter, readings);
    if (!channel_gives_energy(channel) || (channel->known == METRIC_ENERGY && !series->accumulates))
        return 0;

    cell_array *cells = &meter_source(meter, series)->cells;
    return cells_append_readings(cells, readings) ?: meter_settle_full(meter, cells);
}

int meter_take_leap(struct meter *meter, const struct leap *leap)
{
    if (!channel_gives_energy(leap->series->channel))
        return 0;

    cell_array *cells = &meter_source(meter, leap->series)->cells;
    int64_t length = leap->end - leap->start;
    struct cell cell = {
        leap->start, leap->end, leap->increase / seconds(length), 0, (float)seconds(length) / 2,
        CELL_BLIND};

    /* What passed in a pause cannot be told from the rest. */
    if (isnan(leap->increase) ||
        windows_overlap(&meter->run->recording, leap->start, leap->end) < length - length / 50) {
        if (cells != &meter->counter.cells)
            return 0;
        bool fell = isnan(leap->increase) && length <= leap->series->patience;
        cell = (struct cell){leap->end, leap->end, .kind = fell ? CELL_FALLEN : CELL_LOST};
    }
    return cells_append(cells, cell) ?: meter_settle_full(meter, cells);
}

int meter_finish(struct meter *meter)
{
    int r = meter_settle(meter, TIME_NEVER);
    ledger_skip(&meter->ledger, meter->until, true);
    ledger_skip(&meter->ledger, 2 * TIME_LIMIT, false);
    meter->result.account = ledger_total(&meter->ledger);
    return r;
}
