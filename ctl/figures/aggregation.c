#include "ctl/figures/aggregation.h"
#include "proto/vendors.h"

static const edge_array no_edges;

/* A mean needs this share of the time, or else windows that add up to this long. */
#define SEEN_SHARE_MIN 0.099
#define SEEN_S_MIN 20

/* The NVIDIA driver's load by process is of its latest period, which older reels do not say. */
#define PROCESS_BUSY_WINDOW_NS (200 * NS_PER_MS)

/* Some sensors measure a short window and are asked rarely, so all that happens between two windows
 * is unknown. These sums over a metric's readings tell whether they saw enough to have a mean. */
struct coverage {
    double readings;
    double seen_s;    /* their windows */
    double spacing_s; /* the time that they stand for */
};

/* How much of the time from one sample to the next a sample measures. */
static int64_t series_seen_ns(const struct reel_series *series, const struct reel_gpu *gpu)
{
    const struct channel *channel = series->channel;
    int64_t window = series->record.window_ns;
    if (window == 0 && channel->known == METRIC_PROCESS_BUSY)
        window = PROCESS_BUSY_WINDOW_NS;

    /* Power has an error of its own. AMD's and Intel's windowed metrics are differences between
     * running totals, and so reach back to the sample before at any interval. */
    bool whole = window == 0 || series->accumulates || series->record.buffered ||
                 channel_is_metered(channel) || vendor_find(gpu->vendor)->means_are_gapless;
    return whole ? series->spacing : MIN(window, series->spacing);
}

static void coverage_add(struct coverage *coverage, const struct run *run,
                         const struct readings *readings)
{
    const struct reel_series *series = readings->series;
    double count = (double)(readings->count - readings_first(readings));
    coverage->readings += count;
    coverage->seen_s +=
        count * seconds(series_seen_ns(series, &run->gpus.items[series->channel->gpu]));
    coverage->spacing_s += count * seconds(series->spacing);
}

/* Sets a tally's mean to NAN if the readings saw too little. The tally may hold only some. */
static void coverage_check(const struct coverage *coverage, struct tally *tally)
{
    if (coverage->seen_s >= coverage->spacing_s || tally_is_empty(tally))
        return;

    /* The first and the last reading each stand for half a spacing more than the tally covers. */
    double seen_s = (double)tally->count * coverage->seen_s / coverage->readings;
    double spacing_s = coverage->spacing_s / coverage->readings;
    bool enough = coverage->seen_s >= SEEN_SHARE_MIN * coverage->spacing_s && tally->count > 0 &&
                  seen_s >= SEEN_SHARE_MIN * (tally->seconds - spacing_s);
    if (!enough && seen_s < SEEN_S_MIN)
        tally->integral = tally->sum = NAN;
}

static void aggregation_tally(struct aggregation *aggregation, const struct readings *readings)
{
    const struct channel *channel = readings->series->channel;
    struct shares *shares = &aggregation->shares;
    shares_update(shares, readings);

    bool by_name = channel->pid == 0 && !channel_is_total(channel);
    shares_apply(shares, readings, &aggregation->channels[channel->number],
                 by_name ? &aggregation->by_name[channel->metric] : NULL,
                 aggregation->metric_count);
    coverage_add(&aggregation->coverage[channel->number], aggregation->run, readings);
    if (by_name)
        coverage_add(&aggregation->coverage[aggregation->channel_count + channel->metric],
                     aggregation->run, readings);

    double flags[READINGS_MAX];
    struct tally *idle =
        idle_flag_readings(&aggregation->idle[channel->gpu], aggregation->run, readings, flags);
    struct readings flagged = *readings;
    flagged.values = flags;
    if (idle)
        shares_apply(shares, &flagged, idle, NULL, 0);
}

static void aggregation_readings(void *context, const struct readings *readings)
{
    struct aggregation *aggregation = context;
    const struct channel *channel = readings->series->channel;
    struct meter *of_kernels = occupancy_meter(&aggregation->occupancy, channel->gpu);
    if (aggregation_meters_gpu(aggregation, (size_t)channel->gpu))
        meter_take_readings(&aggregation->meters[channel->gpu], readings);
    if (of_kernels)
        meter_take_readings(of_kernels, readings);
    if (!aggregation_has_channel(aggregation, channel))
        return;
    if (aggregation->bins)
        bins_add(aggregation->bins, readings);
    if (aggregation->health)
        health_take_readings(aggregation->health, aggregation->run, readings);
    if (aggregation->totals)
        run_totals_take_readings(aggregation->totals, readings);
    if (aggregation->noise)
        noise_add_readings(&aggregation->noise[channel->gpu], aggregation->run, readings);

    aggregation_tally(aggregation, readings);
}

static void aggregation_increment(void *context, const struct increment *increment)
{
    struct aggregation *aggregation = context;
    const struct channel *channel = increment->series->channel;
    if (!aggregation_has_channel(aggregation, channel) || !channel_is_metered(channel))
        return;

    meter_take_increment(&aggregation->meters[channel->gpu], increment);
    struct meter *of_kernels = occupancy_meter(&aggregation->occupancy, channel->gpu);
    if (of_kernels)
        meter_take_increment(of_kernels, increment);
}

/* Figures by range take memory for every name on every GPU, and time for every edge on each. */
static bool aggregation_affords_ranges(const struct aggregation *aggregation)
{
    struct budget budget = budget_for(aggregation->run->size);
    size_t name_bytes = aggregation->gpu_count * METER_NAME_BYTES +
                        2 * aggregation->metric_count * sizeof(struct tally);
    return budget_hold(&budget, aggregation->name_count * name_bytes) &&
           budget_spend(&budget,
                        aggregation->edges->count * aggregation->gpu_count * STEPS_PER_ROW);
}

static void aggregation_init(struct aggregation *aggregation)
{
    struct run *run = aggregation->run;
    if (aggregation->edges->count > 0 && !aggregation_affords_ranges(aggregation)) {
        aggregation->edges = &no_edges;
        run_warn(run, "too many range names for the reel's size; ranges get only times");
    }

    aggregation->channels = calloc(aggregation->channel_count + 1, sizeof(*aggregation->channels));
    aggregation->idle = calloc(aggregation->gpu_count + 1, sizeof(*aggregation->idle));
    aggregation->meters = calloc(aggregation->gpu_count + 1, sizeof(*aggregation->meters));
    aggregation->accounts = calloc(aggregation->name_count + 1, sizeof(*aggregation->accounts));
    aggregation->by_name = calloc(aggregation->edges->name_count * aggregation->metric_count + 1,
                                  sizeof(*aggregation->by_name));
    aggregation->coverage = calloc(aggregation->channel_count + aggregation->metric_count + 1,
                                   sizeof(*aggregation->coverage));

    shares_init(&aggregation->shares, run, aggregation->edges);
    for (size_t gpu = 0; gpu < aggregation->gpu_count; gpu++)
        if (aggregation_meters_gpu(aggregation, gpu))
            meter_init(&aggregation->meters[gpu], run, (int)gpu, aggregation->edges,
                       aggregation->accounts);
    for (size_t gpu = 0; aggregation->totals && gpu < aggregation->gpu_count; gpu++)
        aggregation->meters[gpu].ledger.probes = &aggregation->totals->probes;
    if (aggregation->own)
        own_division_listen(aggregation->own, aggregation->meters, aggregation->gpu_count);
}

static bool channel_is_power(const struct channel *channel)
{
    return channel->pid == 0 && channel->known == METRIC_POWER;
}

/* Tallies each stretch of power readings that the GPU's meter believed. */
static void aggregation_tally_believed(void *context, const struct readings *readings)
{
    struct aggregation *aggregation = context;
    const struct channel *channel = readings->series->channel;
    if (!aggregation_has_channel(aggregation, channel) || !channel_is_power(channel))
        return;

    for (size_t first = 0, end; first < readings->count; first = end + 1) {
        for (end = first; end < readings->count &&
                          meter_believes(&aggregation->meters[channel->gpu], readings, end);)
            end++;
        struct readings part = {
            readings->series, readings->times + first,           readings->values + first,
            end - first,      readings->continued && first == 0, readings->rates};
        if (part.count > readings_first(&part))
            aggregation_tally(aggregation, &part);
    }
}

/* Only the meters can tell which readings are false, so power is read again if they found any. */
static int aggregation_retally_power(struct aggregation *aggregation)
{
    bool screened = false;
    for (size_t gpu = 0; gpu < aggregation->gpu_count; gpu++)
        screened |= aggregation->meters[gpu].screened;
    if (!screened)
        return 0;

    for (size_t i = 0; i < aggregation->channel_count; i++)
        if (channel_is_power(aggregation->run->channels.items[i]))
            aggregation->channels[i] = (struct tally){0};
    int power = texts_find(&aggregation->run->metrics, catalogue[METRIC_POWER].name);
    for (size_t name = 0; name < aggregation->edges->name_count; name++)
        aggregation->by_name[name * aggregation->metric_count + (size_t)power] = (struct tally){0};
    return run_stream(aggregation->run,
                      &(struct stream_visitor){.readings = aggregation_tally_believed},
                      aggregation);
}

static void aggregation_check_coverage(struct aggregation *aggregation)
{
    const struct coverage *by_metric = aggregation->coverage + aggregation->channel_count;
    for (size_t channel = 0; channel < aggregation->channel_count; channel++)
        coverage_check(&aggregation->coverage[channel], &aggregation->channels[channel]);
    for (size_t i = 0;
         aggregation->by_name && i < aggregation->name_count * aggregation->metric_count; i++)
        coverage_check(&by_metric[i % aggregation->metric_count], &aggregation->by_name[i]);
}

int aggregation_take(struct aggregation *aggregation)
{
    struct run *run = aggregation->run;
    const struct overlap_filter *filter = aggregation->filter;
    struct stream_visitor visitor = {
        aggregation_readings, aggregation_increment,
        aggregation->number,  aggregation->hole,
        .gathers = true,      .device_readings = aggregation->device_readings};
    aggregation->gpu_count = filter ? filter->gpu_count : run->gpus.count;
    aggregation->channel_count = filter ? filter->channel_count : run->channels.count;
    aggregation->name_count = aggregation->edges->name_count;
    aggregation->metric_count = run->metrics.all.count;
    aggregation_init(aggregation);
    if (!filter)
        occupancy_init(&aggregation->occupancy, run);
    int r = run_stream(run, &visitor, aggregation);
    if (r < 0)
        return r;

    for (size_t gpu = 0; gpu < aggregation->gpu_count; gpu++) {
        if (occupancy_meter(&aggregation->occupancy, gpu))
            meter_finish(occupancy_meter(&aggregation->occupancy, gpu));
        if (aggregation_meters_gpu(aggregation, gpu))
            meter_finish(&aggregation->meters[gpu]);
    }
    r = aggregation_retally_power(aggregation);

    if (aggregation->shares.gave_up)
        run_warn(run, "too many ranges are open at once; ranges get no metrics but energy");
    if (aggregation->shares.gave_up || aggregation->edges->count == 0)
        free(TAKE(aggregation->by_name));
    if (!filter)
        aggregation_check_coverage(aggregation);
    return r;
}

void aggregation_deinit(struct aggregation *aggregation)
{
    for (size_t gpu = 0; aggregation->meters && gpu < aggregation->gpu_count; gpu++)
        meter_deinit(&aggregation->meters[gpu]);
    shares_deinit(&aggregation->shares);
    occupancy_deinit(&aggregation->occupancy);
    free(aggregation->channels);
    free(aggregation->coverage);
    free(aggregation->idle);
    free(aggregation->meters);
    free(aggregation->accounts);
    free(aggregation->by_name);
}
