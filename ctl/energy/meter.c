#include "ctl/energy/meter.h"

#include <math.h>

#include "ctl/energy/apportion.h"
#include "ctl/energy/dispute.h"
#include "ctl/energy/limit.h"
#include "ctl/energy/merge.h"
#include "proto/catalogue.h"

#define BLOCK_SEGMENTS 16384

/* A block waits until one source is this far past it, by when the other has passed it too. Only a
 * source that is read faster than any can be has to go on without that. */
#define LEAD_NS (STREAM_SKEW_NS + 10 * NS_PER_S)
#define WAITING_SEGMENTS_MAX (4 * BLOCK_SEGMENTS)

#define RISES_MAX 64

/* One fall is a reset, which a sound counter may have. */
#define FALLS_MIN 2
#define STEPS_PER_FALL 5

/* On these superchips NVML's counter takes in the CPU and its memory, and power does not. */
static bool gpu_counts_module(const struct reel_gpu *gpu)
{
    const char *name = gpu->name ?: "";
    return strstr(name, "GH200") || strstr(name, "GB200") || strstr(name, "GB300");
}

int meter_init(struct meter *meter, const struct run *run, int gpu, const edge_array *edges,
               struct energy_account *accounts)
{
    *meter = (struct meter){.run = run,
                            .gpu = gpu,
                            .counts_module = gpu_counts_module(&run->gpus.items[gpu]),
                            .from = TIME_LIMIT,
                            .until = -TIME_LIMIT,
                            .settled = -TIME_NEVER,
                            .false_above = INFINITY,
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

    int r =
        ledger_init(&meter->ledger, run, edges, accounts) ?: queue_init(&meter->queue, run, edges);
    if (r == 0)
        ledger_skip(&meter->ledger, meter->from, false);
    return r;
}

void meter_deinit(struct meter *meter)
{
    ledger_deinit(&meter->ledger);
    queue_deinit(&meter->queue);
    ARRAY_FREE(&meter->sound);
    ARRAY_FREE(&meter->power.segments);
    ARRAY_FREE(&meter->counter.segments);
    ARRAY_FREE(&meter->rises);
    ARRAY_FREE(&meter->believed);
    ARRAY_FREE(&meter->booked);
}

/* A counter misses nothing between readings, so it leads unless power resolves time better. */
static bool meter_prefers_counter(const struct meter *meter)
{
    const struct reel_series *power = meter->power.series, *counter = meter->counter.series;
    if (!power || !counter)
        return counter;
    if (!power->accumulates && power->record.characterised && !counter->record.characterised)
        return false;
    return counter->spacing <= 2 * power->spacing;
}

/* Copies the counter's segments that end by `end` to `believed`, unless it is of no use at all. */
static int meter_gather_counter(struct meter *meter, int64_t end)
{
    struct energy_source *counter = &meter->counter;
    meter->believed.count = 0;
    size_t steps = segments_find(&counter->segments, 0, end), falls = 0;
    for (size_t i = 0; i < steps; i++) {
        const struct segment *segment = &counter->segments.items[i];
        falls += segment->kind == SEGMENT_FALLEN;
        if (segment->kind != SEGMENT_FALLEN && segment->kind != SEGMENT_LOST &&
            (segment->start >= meter->settled || meter_prefers_counter(meter)) &&
            ARRAY_PUSH(&meter->believed, *segment) < 0)
            return -ENOMEM;
    }

    const char *fault = NULL;
    if (counter->series && meter->counts_module)
        fault = "the energy counter covers the whole module, and was set aside";
    else if (falls >= FALLS_MIN && falls * STEPS_PER_FALL > steps)
        fault = "the energy counter runs backward or jumps, and was set aside";
    if (fault) {
        meter->believed.count = 0;
        meter->result.fault = fault;
    }
    return 0;
}

/* Books the leading source, and the other where that leaves a gap. */
static int meter_choose(struct meter *meter, const segment_array *power, const struct audit *audit,
                        int64_t end)
{
    segment_array *counter = &meter->believed;
    unsigned by_power = 0;
    if (meter->power.series && power->count > 0)
        by_power = meter->power.series->accumulates ? ENERGY_FROM_COUNTER : ENERGY_FROM_POWER;

    int r;
    bool counter_leads = counter->count > 0 && meter_prefers_counter(meter);
    if (counter_leads) {
        meter->result.method |= ENERGY_FROM_COUNTER | (audit->note ? by_power : 0);
        r = meter_merge(meter, counter, power, end);
    } else {
        if (audit->gapped && meter->counter.series)
            counter_keep_gaps(counter, power, meter->counter.series->record.period_ns,
                              &meter->run->recording);
        else
            counter->count = 0;
        bool counted = audit->counter_joules > 0 || counter->count > 0;
        meter->result.method |= by_power | (counted ? ENERGY_FROM_COUNTER : 0);
        r = meter_merge(meter, power, counter, end);
    }
    if (r == 0 && end == TIME_NEVER && meter->booked_until < meter->until)
        r = meter_hold(meter, meter->until, NAN);
    dispute_settle(&meter->booked, audit, counter_leads, &meter->unchecked_share);
    return r;
}

/* Weighs power, the counter and the limit against each other, and books what stands. */
static int meter_weigh(struct meter *meter, const segment_array *power, double limit_watts,
                       int64_t end)
{
    if (meter_gather_counter(meter, end) < 0)
        return -ENOMEM;

    struct metered *result = &meter->result;
    struct limit_check limit = limit_check(power, &meter->believed, limit_watts);
    if (limit_screen(&limit, &power, &meter->sound, &result->fault) < 0)
        return -ENOMEM;
    meter->screened |= power == &meter->sound;
    meter->false_above = fmin(meter->false_above, limit.false_above);

    CLEANUP(audit_deinit) struct audit audit = {0};
    int r = meter->counter.series
                ? audit_counter(&audit, &meter->believed, power,
                                meter->counter.series->record.period_ns, limit.watts)
                : 0;
    r = r ?: meter_choose(meter, power, &audit, end);
    result->counter_joules += audit.counter_joules;
    result->power_joules += audit.power_joules;
    result->fault = audit.note ?: result->fault;
    if (limit_error_bound(&limit, &meter->booked))
        result->fault = "power lies far above the power limit, and nothing tells which is false";
    if (audit.conflicts)
        result->fault = "power and the energy counter disagree, and the error covers both";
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

/* Books all segments up to `end`. */
static int meter_settle(struct meter *meter, int64_t end)
{
    segment_array power = meter->power.segments;
    power.count = segments_find(&power, 0, end);
    while (power.count < meter->power.segments.count && power.items[power.count].start <= end)
        power.count++;
    segments_keep_time(&meter->power.segments, power.count, meter->power.beat_ns);

    meter->booked.count = 0;
    double limit_watts = meter_limit(meter, end);
    int r = meter_weigh(meter, &power, limit_watts, end)
                ?: queue_take(&meter->queue, &meter->booked, limit_watts);
    if (r < 0)
        return r;

    segments_apportion(&meter->booked, &meter->ledger, limit_watts);
    ARRAY_REMOVE(&meter->power.segments, 0, segments_find(&meter->power.segments, 0, end));
    ARRAY_REMOVE(&meter->counter.segments, 0, segments_find(&meter->counter.segments, 0, end));
    meter->settled = end;
    return 0;
}

static int64_t segments_block_end(const segment_array *segments)
{
    return segments->count >= BLOCK_SEGMENTS ? segments->items[BLOCK_SEGMENTS - 1].end : TIME_NEVER;
}

/* A block ends with the source that fills it first, or with the other's last segment before that,
 * unless the other has stalled. */
static int meter_settle_full(struct meter *meter, const segment_array *grown)
{
    const segment_array *power = &meter->power.segments, *counter = &meter->counter.segments;
    int r = 0;
    while (r == 0 && grown->count > 0) {
        bool power_fills = segments_block_end(power) <= segments_block_end(counter);
        const segment_array *full = power_fills ? power : counter;
        const segment_array *other = power_fills ? counter : power;
        int64_t end = segments_block_end(full);
        if (grown->items[grown->count - 1].end - LEAD_NS < end &&
            grown->count < WAITING_SEGMENTS_MAX)
            break;

        size_t within = segments_find(other, 0, end);
        if (within > 0 && other->items[within - 1].end > full->items[BLOCK_SEGMENTS / 2].end)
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

static struct energy_source *meter_source(struct meter *meter, const struct reel_series *series)
{
    struct energy_source *source =
        series->channel->known == METRIC_POWER ? &meter->power : &meter->counter;
    source->series = series;
    if (series->record.buffered && series->record.characterised)
        source->beat_ns = series->record.period_ns;
    return source;
}

int meter_take_readings(struct meter *meter, const struct readings *readings)
{
    const struct reel_series *series = readings->series;
    const struct channel *channel = series->channel;
    if (channel->known == METRIC_POWER_LIMIT)
        return meter_take_limit(meter, readings);
    if (!channel_gives_energy(channel) || (channel->known == METRIC_ENERGY && !series->accumulates))
        return 0;

    segment_array *segments = &meter_source(meter, series)->segments;
    return segments_append_readings(segments, readings) ?: meter_settle_full(meter, segments);
}

int meter_take_increment(struct meter *meter, const struct increment *increment)
{
    if (!channel_gives_energy(increment->series->channel))
        return 0;

    segment_array *segments = &meter_source(meter, increment->series)->segments;
    int64_t length = increment->end - increment->start;
    struct segment segment = {increment->start, increment->end,
                              increment->increase / seconds(length),
                              .blur_s = (float)seconds(length) / 2, .kind = SEGMENT_BLIND};

    /* What passed in a pause cannot be told from the rest. */
    if (isnan(increment->increase) || windows_overlap(&meter->run->recording, increment->start,
                                                      increment->end) < length - length / 50) {
        if (segments != &meter->counter.segments)
            return 0;
        bool fell = isnan(increment->increase) && length <= increment->series->timeout;
        segment = (struct segment){increment->end, increment->end,
                                   .kind = fell ? SEGMENT_FALLEN : SEGMENT_LOST};
    }
    return segments_append(segments, segment) ?: meter_settle_full(meter, segments);
}

int meter_finish(struct meter *meter)
{
    int r = meter_settle(meter, TIME_NEVER);
    ledger_skip(&meter->ledger, meter->until, true);
    ledger_skip(&meter->ledger, 2 * TIME_LIMIT, false);
    queue_finish(&meter->queue, meter->ledger.accounts);
    meter->result.account = ledger_total(&meter->ledger);
    return r;
}
