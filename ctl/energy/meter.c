#include "ctl/energy/meter.h"

#include <math.h>

#include "ctl/energy/apportion.h"
#include "ctl/energy/audit.h"
#include "ctl/energy/model/placement.h"
#include "proto/catalogue.h"
#include "proto/counters.h"

#define BLOCK_SEGMENTS 16384

/* Rows of hardware counters take far more memory, so with them a block ends after this long. The
 * next block keeps those that a sensor's window may reach back to. */
#define BLOCK_ROWS_NS (60 * NS_PER_S)
#define KEPT_ROWS_NS (2 * NS_PER_S)

/* A block waits until one source is this far past it, by when the other has passed it too. Only a
 * source that is read faster than any can be has to go on without that. */
#define LEAD_NS (STREAM_SKEW_NS + 10 * NS_PER_S)
#define WAITING_SEGMENTS_MAX (4 * BLOCK_SEGMENTS)

#define RISES_MAX 64

/* A counter is set aside if it falls this often. One fall is a reset, which is no fault. */
#define FALLS_MIN 2
#define STEPS_PER_FALL 5

/* However rarely a source is read, its power holds for no longer. */
#define HOLD_MAX_NS (2 * NS_PER_S)

/* On these superchips NVML's counter takes in the CPU and its memory, and power does not. */
static bool gpu_counts_module(const struct reel_gpu *gpu)
{
    const char *name = gpu->name ?: "";
    return strstr(name, "GH200") || strstr(name, "GB200") || strstr(name, "GB300");
}

void meter_init(struct meter *meter, const struct run *run, int gpu, const edge_array *edges,
                struct energy_account *accounts)
{
    *meter = (struct meter){.run = run,
                            .gpu = gpu,
                            .counts_module = gpu_counts_module(&run->gpus.items[gpu]),
                            .from = TIME_LIMIT,
                            .until = -TIME_LIMIT,
                            .cupti_until = -TIME_NEVER,
                            .block_start = -TIME_NEVER,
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

    ledger_init(&meter->ledger, run, edges, accounts);
    backlog_init(&meter->backlog, run, edges);
    ledger_skip(&meter->ledger, meter->from, false);
}

void meter_deinit(struct meter *meter)
{
    ledger_deinit(&meter->ledger);
    backlog_deinit(&meter->backlog);
    ARRAY_FREE(&meter->believed_power);
    ARRAY_FREE(&meter->power.segments);
    ARRAY_FREE(&meter->counter.segments);
    ARRAY_FREE(&meter->rises);
    ARRAY_FREE(&meter->believed_counter);
    ARRAY_FREE(&meter->booked);
    ARRAY_FREE(&meter->placed);
    ARRAY_FREE(&meter->rows);
}

/* Adds to `booked` the part of a segment that is new, up to `limit`. */
static void meter_book(struct meter *meter, const struct segment *segment, int64_t limit)
{
    struct segment part = *segment;
    part.start = MAX(segment->start, meter->booked_until);
    part.end = MIN(segment->end, limit);
    meter->last_watts = segment->watts + segment->rise / 2;
    if (part.end <= part.start)
        return;
    if (segment->rise != 0) {
        part.watts = segment_watts(segment, part.start, part.end);
        part.rise *= (double)(part.end - part.start) / (double)(segment->end - segment->start);
    }
    meter->booked_until = part.end;
    ARRAY_PUSH(&meter->booked, part);
}

/* Recording time reaches a moment past the samples at a start, a stop, a pause or a counter's
 * reset. The nearest power holds for that moment, but never across a gap. */
static void meter_hold(struct meter *meter, int64_t end, double next_watts)
{
    const struct reel_series *series = meter->power.series ?: meter->counter.series;
    const struct run *run = meter->run;
    int64_t start = meter->booked_until, middle = start + (end - start) / 2;
    int64_t lacking = windows_overlap(&run->recording, start, end);
    double before = isnan(meter->last_watts) ? next_watts : meter->last_watts;
    if (!series || lacking == 0 || isnan(before) ||
        lacking > MIN(series->timeout + series->delay, HOLD_MAX_NS) ||
        gaps_touch(&run->gaps, meter->gpu, series->channel->metric, start, end))
        return;

    struct segment held = {start, middle, before, .blur_s = (float)seconds(lacking),
                           .kind = SEGMENT_HELD};
    meter_book(meter, &held, middle);
    held.start = middle;
    held.end = end;
    held.watts = isnan(next_watts) ? before : next_watts;
    meter_book(meter, &held, end);
}

static void meter_hold_and_book(struct meter *meter, const struct segment *segment, int64_t limit)
{
    if (segment->start > meter->booked_until)
        meter_hold(meter, segment->start, segment->watts - segment->rise / 2);
    meter_book(meter, segment, limit);
}

/* Books the segments of `other`, from `*at` on, that lie before `end`. */
static void meter_fill(struct meter *meter, const segment_array *other, size_t *at, int64_t end)
{
    for (; meter->booked_until < end && *at < other->count; ++*at) {
        const struct segment *segment = &other->items[*at];
        if (segment->start >= end)
            break;
        if (segment->end >= meter->booked_until)
            meter_hold_and_book(meter, segment, end);
        if (segment->end > end)
            break;
    }
}

/* Most segments begin where the one before ended. Books all such from `first` on at once, and gives
 * the segment after them. */
static size_t meter_book_joined(struct meter *meter, const segment_array *segments, size_t first)
{
    const struct segment *items = segments->items;
    size_t end = first;
    int64_t until = meter->booked_until;
    while (end < segments->count && items[end].start == until && items[end].end > until)
        until = items[end++].end;
    if (end == first)
        return end;

    ARRAY_RESERVE(&meter->booked, meter->booked.count + (end - first));
    memcpy(meter->booked.items + meter->booked.count, items + first,
           (end - first) * sizeof(*items));
    meter->booked.count += end - first;
    meter->booked_until = until;
    meter->last_watts = items[end - 1].watts + items[end - 1].rise / 2;
    return end;
}

/* Books all of `leading`, and of `other` what that leaves open before `end`. */
static void meter_merge(struct meter *meter, const segment_array *leading,
                        const segment_array *other, int64_t end)
{
    size_t at = 0;
    for (size_t i = 0; i < leading->count; i = meter_book_joined(meter, leading, i + 1)) {
        const struct segment *segment = &leading->items[i];
        if (segment->start > meter->booked_until)
            meter_fill(meter, other, &at, segment->start);
        meter_hold_and_book(meter, segment, segment->end);
    }
    meter_fill(meter, other, &at, end);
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

/* Copies the counter's segments that end by `end` to `believed_counter`, unless it is of no use at
 * all. */
static void meter_gather_counter(struct meter *meter, int64_t end)
{
    struct energy_source *counter = &meter->counter;
    meter->believed_counter.count = 0;
    size_t steps = segments_find(&counter->segments, 0, end), falls = 0;
    for (size_t i = 0; i < steps; i++) {
        const struct segment *segment = &counter->segments.items[i];
        falls += segment->kind == SEGMENT_FALLEN;
        if (segment->kind != SEGMENT_FALLEN && segment->kind != SEGMENT_LOST &&
            (segment->start >= meter->block_start || meter_prefers_counter(meter)))
            ARRAY_PUSH(&meter->believed_counter, *segment);
    }

    const char *fault = NULL;
    if (counter->series && meter->counts_module)
        fault = "the energy counter covers the whole module, and was set aside";
    else if (falls >= FALLS_MIN && falls * STEPS_PER_FALL > steps)
        fault = "the energy counter runs backward or jumps, and was set aside";
    if (fault) {
        meter->believed_counter.count = 0;
        meter->result.fault = fault;
    }
}

/* Books the leading source, and the other where that leaves a gap. */
static void meter_choose(struct meter *meter, const segment_array *power, const struct audit *audit,
                         int64_t end)
{
    segment_array *counter = &meter->believed_counter;
    unsigned by_power = 0;
    if (meter->power.series && power->count > 0)
        by_power = meter->power.series->accumulates ? ENERGY_FROM_COUNTER : ENERGY_FROM_POWER;

    bool counter_leads = counter->count > 0 && meter_prefers_counter(meter);
    if (counter_leads) {
        meter->result.method |= ENERGY_FROM_COUNTER | (audit->note ? by_power : 0);
        meter_merge(meter, counter, power, end);
    } else {
        if (audit->gapped && meter->counter.series)
            counter_keep_gaps(counter, power, meter->counter.series->record.period_ns,
                              &meter->run->recording);
        else
            counter->count = 0;
        bool counted = audit->counter_joules > 0 || counter->count > 0;
        meter->result.method |= by_power | (counted ? ENERGY_FROM_COUNTER : 0);
        meter_merge(meter, power, counter, end);
    }
    if (end == TIME_NEVER && meter->booked_until < meter->until)
        meter_hold(meter, meter->until, NAN);
    audit_apply(&meter->booked, audit, counter_leads, &meter->unchecked_share);
}

static void meter_add_unseen_error(struct meter *meter, bool checked, double limit_watts)
{
    const struct series_record *power = meter->power.series ? &meter->power.series->record : NULL;
    if (!power || !window_leaves_gaps(power->window_ns, power->period_ns))
        return;
    segments_add_unseen_error(&meter->booked,
                              1 - (double)power->window_ns / (double)power->period_ns, checked,
                              limit_watts);
    if (!checked && !meter->result.fault)
        meter->result.fault =
            "the power sensor sees only part of the time, and no energy counter checks it";
}

/* Checks power, the counter and the limit against each other, and books what is believed. */
static void meter_check(struct meter *meter, const segment_array *power, double limit_watts,
                        int64_t end)
{
    meter_gather_counter(meter, end);

    struct metered *result = &meter->result;
    struct limit_check limit = limit_check(power, &meter->believed_counter, limit_watts);
    limit_drop_false(&limit, &power, &meter->believed_power, &result->fault);
    meter->screened |= power == &meter->believed_power;
    meter->false_above = fmin(meter->false_above, limit.false_above);

    CLEANUP(audit_deinit) struct audit audit = {0};
    if (meter->counter.series)
        audit_counter(&audit, &meter->believed_counter, power,
                      meter->counter.series->record.period_ns, limit.watts);
    meter_choose(meter, power, &audit, end);
    result->counter_joules += audit.counter_joules;
    result->power_joules += audit.power_joules;
    result->fault = audit.note ?: result->fault;
    meter_add_unseen_error(meter, audit.counter_joules > 0, limit_watts);
    if (limit_widen_errors(&limit, &meter->booked))
        result->fault = "power lies far above the power limit, and nothing tells which is false";
    if (audit.conflicts)
        result->fault = "power and the energy counter disagree, and the error covers both";
}

/* The highest power limit up to `end`, or 0. */
static double meter_limit(struct meter *meter, int64_t end)
{
    while (meter->rises.count > 1 && meter->rises.items[1].time <= end)
        ARRAY_REMOVE(&meter->rises, 0, 1);
    return meter->rises.count > 0 && meter->rises.items->time <= end ? meter->rises.items->watts
                                                                     : 0;
}

/* Books all segments up to `end`. */
static void meter_close_block(struct meter *meter, int64_t end)
{
    segment_array power = meter->power.segments;
    power.count = segments_find(&power, 0, end);
    while (power.count < meter->power.segments.count && power.items[power.count].start <= end)
        power.count++;
    segments_align(&meter->power.segments, power.count, meter->power.period_ns,
                   meter->power.smoothing);

    ARRAY_RESERVE(&meter->booked, power.count + 1);
    double limit_watts = meter_limit(meter, end);
    meter_check(meter, &power, limit_watts, end);
    backlog_take(&meter->backlog, &meter->booked, limit_watts);
    bool placed = segments_place(&meter->placed, &meter->booked, &meter->rows, meter->power.series,
                                 meter->ledger.walk);
    segments_apportion(placed ? &meter->placed : &meter->booked, &meter->ledger, limit_watts);
    ARRAY_FREE(&meter->booked); /* the next GPU's block gets this memory, which is in the cache */
    ARRAY_REMOVE(&meter->rows, 0, counter_rows_find(&meter->rows, end - KEPT_ROWS_NS));
    ARRAY_REMOVE(&meter->power.segments, 0, segments_find(&meter->power.segments, 0, end));
    ARRAY_REMOVE(&meter->counter.segments, 0, segments_find(&meter->counter.segments, 0, end));
    meter->block_start = end;
}

static int64_t segments_block_end(const segment_array *segments)
{
    return segments->count >= BLOCK_SEGMENTS ? segments->items[BLOCK_SEGMENTS - 1].end : TIME_NEVER;
}

/* A block ends with the source that fills it first, or with the other's last segment before that,
 * unless the other has stalled. */
static void meter_close_full_blocks(struct meter *meter, const segment_array *grown)
{
    const segment_array *power = &meter->power.segments, *counter = &meter->counter.segments;
    while (grown->count > 0) {
        bool power_fills = segments_block_end(power) <= segments_block_end(counter);
        const segment_array *full = power_fills ? power : counter;
        const segment_array *other = power_fills ? counter : power;
        int64_t end = segments_block_end(full);
        int64_t middle = end < TIME_NEVER ? full->items[BLOCK_SEGMENTS / 2].end : end;
        if (meter->rows.count > 0 && meter->rows.items->start + BLOCK_ROWS_NS < end) {
            end = meter->rows.items->start + BLOCK_ROWS_NS;
            middle = end - BLOCK_ROWS_NS / 2;
            other = counter;
        }
        if (grown->items[grown->count - 1].end - LEAD_NS < end &&
            grown->count < WAITING_SEGMENTS_MAX)
            break;

        size_t within = segments_find(other, 0, end);
        if (within > 0 && other->items[within - 1].end > middle)
            end = other->items[within - 1].end;
        meter_close_block(meter, end);
    }
}

static void meter_take_limit(struct meter *meter, const struct readings *readings)
{
    double highest = meter->rises.count > 0 ? meter->rises.items[meter->rises.count - 1].watts : 0;
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        if (!(readings->values[i] > highest))
            continue;
        highest = readings->values[i];
        if (meter->rises.count == RISES_MAX)
            meter->rises.items[RISES_MAX - 1].watts = highest;
        else
            ARRAY_PUSH(&meter->rises, (struct limit_rise){readings->times[i], highest});
    }
}

static struct energy_source *meter_source(struct meter *meter, const struct reel_series *series)
{
    struct energy_source *source =
        series->channel->known == METRIC_POWER ? &meter->power : &meter->counter;
    source->series = series;
    if (series->record.buffered && series->record.characterised) {
        source->period_ns = series->record.period_ns;
        source->smoothing = series->record.smoothing;
    }
    return source;
}

static void meter_take_counters(struct meter *meter, const struct readings *readings)
{
    const struct series_record *record = &readings->series->record;
    if (meter->ledger.walk.edges->count > 0)
        counter_rows_take(&meter->rows, meter->run, readings);
    if (!text_equal(record->source, COUNTER_SOURCE_CUPTI))
        return;
    int64_t start = MAX(readings->times[0] - record->window_ns / 2, meter->cupti_until);
    meter->cupti_until = MAX(readings->times[readings->count - 1] + record->window_ns / 2, start);
    meter->result.cupti_s +=
        seconds(windows_overlap(&meter->run->recording, start, meter->cupti_until));
}

void meter_take_readings(struct meter *meter, const struct readings *readings)
{
    const struct reel_series *series = readings->series;
    const struct channel *channel = series->channel;
    if (channel->known == METRIC_POWER_LIMIT)
        meter_take_limit(meter, readings);
    if (series->record.counter_set)
        meter_take_counters(meter, readings);
    if (!channel_gives_energy(channel) || (channel->known == METRIC_ENERGY && !series->accumulates))
        return;

    segment_array *segments = &meter_source(meter, series)->segments;
    segments_append_readings(segments, readings);
    meter_close_full_blocks(meter, segments);
}

void meter_take_increment(struct meter *meter, const struct increment *increment)
{
    if (!channel_gives_energy(increment->series->channel))
        return;

    /* The silence that a counter bridges may be a pause whose record is damaged. */
    double increase = meter->run->losses & LOSS_DAMAGE ? NAN : increment->increase;
    segment_array *segments = &meter_source(meter, increment->series)->segments;
    int64_t length = increment->end - increment->start;
    struct segment segment = {increment->start, increment->end, increase / seconds(length),
                              .blur_s = (float)seconds(length) / 2, .kind = SEGMENT_BLIND};

    /* What passed in a pause cannot be told from the rest. */
    if (isnan(increase) || windows_overlap(&meter->run->recording, increment->start,
                                           increment->end) < length - length / 50) {
        if (segments != &meter->counter.segments)
            return;
        bool fell = isnan(increase) && length <= increment->series->timeout;
        segment = (struct segment){increment->end, increment->end,
                                   .kind = fell ? SEGMENT_FALLEN : SEGMENT_LOST};
    }
    segments_append(segments, segment);
    meter_close_full_blocks(meter, segments);
}

void meter_finish(struct meter *meter)
{
    meter_close_block(meter, TIME_NEVER);
    ledger_skip(&meter->ledger, meter->until, true);
    ledger_skip(&meter->ledger, 2 * TIME_LIMIT, false);
    backlog_finish(&meter->backlog, meter->ledger.accounts);
    meter->result.account = ledger_total(&meter->ledger);
}
