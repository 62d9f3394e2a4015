#include "ctl/figures/aggregation.h"

#include "ctl/figures/report_parts.h"
#include "proto/catalogue.h"

/* Of a meter, for each name. */
#define METER_NAME_BYTES 200

static const edge_array no_edges;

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

static int aggregation_readings(void *context, const struct readings *readings)
{
    struct aggregation *aggregation = context;
    const struct channel *channel = readings->series->channel;
    if (!aggregation_has_channel(aggregation, channel))
        return 0;
    if (aggregation->report->wants_noise && !aggregation->filter)
        report_slice_readings(aggregation->report, aggregation->run, readings);

    if (channel_is_metered(channel)) {
        meter_take_readings(&aggregation->meters[channel->gpu], readings);
        if (!aggregation->filter)
            occupancy_take_readings(&aggregation->occupancy, readings);
    }
    aggregation_tally(aggregation, readings);
    return 0;
}

static int aggregation_increment(void *context, const struct increment *increment)
{
    struct aggregation *aggregation = context;
    const struct channel *channel = increment->series->channel;
    if (!aggregation_has_channel(aggregation, channel) || !channel_is_metered(channel))
        return 0;

    /* The silence that a counter bridges may be a pause whose record is damaged. */
    struct increment believed = *increment;
    believed.increase = aggregation->run->losses & LOSS_DAMAGE ? NAN : increment->increase;
    meter_take_increment(&aggregation->meters[channel->gpu], &believed);
    if (!aggregation->filter)
        occupancy_take_increment(&aggregation->occupancy, &believed);
    return 0;
}

static int aggregation_number(void *context, const struct number *number)
{
    struct aggregation *aggregation = context;
    report_add_number(aggregation->report, aggregation->run, number);
    return 0;
}

static int aggregation_hole(void *context, const struct gap *gap)
{
    struct aggregation *aggregation = context;
    return report_add_gap(aggregation->report, aggregation->run, gap);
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

    size_t names = aggregation->edges->count > 0 ? aggregation->name_count : 0;
    aggregation->channels = calloc(aggregation->channel_count + 1, sizeof(*aggregation->channels));
    aggregation->idle = calloc(aggregation->gpu_count + 1, sizeof(*aggregation->idle));
    aggregation->meters = calloc(aggregation->gpu_count + 1, sizeof(*aggregation->meters));
    aggregation->accounts = calloc(aggregation->name_count + 1, sizeof(*aggregation->accounts));
    aggregation->by_name =
        calloc(names * aggregation->metric_count + 1, sizeof(*aggregation->by_name));
    aggregation->coverage = calloc(aggregation->channel_count + aggregation->metric_count + 1,
                                   sizeof(*aggregation->coverage));

    shares_init(&aggregation->shares, run, aggregation->edges);
    for (size_t gpu = 0; gpu < aggregation->gpu_count; gpu++)
        if (aggregation_meters_gpu(aggregation, gpu))
            meter_init(&aggregation->meters[gpu], run, (int)gpu, aggregation->edges,
                       aggregation->accounts);
}

static bool channel_is_power(const struct channel *channel)
{
    return channel->pid == 0 && channel->known == METRIC_POWER;
}

/* Tallies each stretch of power readings that the GPU's meter believed. */
static int aggregation_tally_believed(void *context, const struct readings *readings)
{
    struct aggregation *aggregation = context;
    const struct channel *channel = readings->series->channel;
    if (!aggregation_has_channel(aggregation, channel) || !channel_is_power(channel))
        return 0;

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
    return 0;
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
    for (size_t name = 0; aggregation->edges->count > 0 && name < aggregation->name_count; name++)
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

int aggregation_take(struct aggregation *aggregation, struct report *report, struct run *run,
                     const edge_array *edges, const struct overlap_filter *filter)
{
    static const struct stream_visitor visitor = {aggregation_readings, aggregation_increment,
                                                  aggregation_number, aggregation_hole,
                                                  .gathers = true};
    static const struct stream_visitor sampling = {aggregation_readings, aggregation_increment,
                                                   .gathers = true};
    *aggregation =
        (struct aggregation){.report = report,
                             .run = run,
                             .edges = edges,
                             .filter = filter,
                             .gpu_count = filter ? filter->gpu_count : run->gpus.count,
                             .channel_count = filter ? filter->channel_count : run->channels.count,
                             .name_count = run->names.all.count,
                             .metric_count = run->metrics.all.count};
    aggregation_init(aggregation);
    if (!filter)
        occupancy_init(&aggregation->occupancy, run);
    int r = run_stream(run, filter ? &sampling : &visitor, aggregation);
    if (r < 0)
        return r;

    occupancy_finish(&aggregation->occupancy);
    for (size_t gpu = 0; gpu < aggregation->gpu_count; gpu++)
        if (aggregation_meters_gpu(aggregation, gpu))
            meter_finish(&aggregation->meters[gpu]);
    r = aggregation_retally_power(aggregation);

    if (r == 0 && aggregation->shares.gave_up)
        r = run_warn(run, "too many ranges are open at once; ranges get no metrics but energy");
    if (aggregation->shares.gave_up || aggregation->edges->count == 0)
        free(TAKE(aggregation->by_name));
    if (r == 0 && !filter)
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
