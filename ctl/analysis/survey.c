#include "ctl/analysis/survey.h"

#include "ctl/analysis/report_parts.h"
#include "proto/catalogue.h"

/* Of a meter, for each name. */
#define METER_NAME_BYTES 200

static const edge_array no_edges;

static int survey_tally(struct survey *survey, const struct readings *readings)
{
    const struct channel *channel = readings->series->channel;
    struct shares *shares = &survey->shares;
    if (shares_update(shares, readings) < 0)
        return -ENOMEM;

    bool by_name = channel->pid == 0 && channel->known != METRIC_ENERGY;
    shares_apply(shares, readings, &survey->channels[channel->number],
                 by_name ? &survey->by_name[channel->metric] : NULL, survey->metric_count);
    coverage_add(&survey->coverage[channel->number], survey->run, readings);
    if (by_name)
        coverage_add(&survey->coverage[survey->channel_count + channel->metric], survey->run,
                     readings);

    double flags[READINGS_MAX];
    struct tally *idle =
        idle_flag_readings(&survey->idle[channel->gpu], survey->run, readings, flags);
    struct readings flagged = *readings;
    flagged.values = flags;
    if (idle)
        shares_apply(shares, &flagged, idle, NULL, 0);
    return 0;
}

/* This and survey_meter_leap may run on a second thread; see relay.h. */
static int survey_meter_readings(void *context, const struct readings *readings)
{
    struct survey *survey = context;
    return meter_take_readings(&survey->meters[readings->series->channel->gpu], readings)
               ?: survey->filter ? 0
                                 : occupancy_take_readings(&survey->occupancy, readings);
}

static int survey_meter_leap(void *context, const struct leap *leap)
{
    struct survey *survey = context;
    return meter_take_leap(&survey->meters[leap->series->channel->gpu], leap)
               ?: survey->filter ? 0
                                 : occupancy_take_leap(&survey->occupancy, leap);
}

static int survey_readings(void *context, const struct readings *readings)
{
    struct survey *survey = context;
    const struct channel *channel = readings->series->channel;
    if (!survey_has_channel(survey, channel))
        return 0;
    if (survey->report->wants_noise && !survey->filter)
        report_slice_readings(survey->report, survey->run, readings);

    int r = channel_is_metered(channel) ? relay_readings(&survey->relay, readings) : 0;
    return r ?: survey_tally(survey, readings);
}

static int survey_leap(void *context, const struct leap *leap)
{
    struct survey *survey = context;
    const struct channel *channel = leap->series->channel;
    bool wanted = survey_has_channel(survey, channel) && channel_is_metered(channel);

    /* The silence that a counter bridges may be a pause whose record is damaged. */
    struct leap believed = *leap;
    believed.increase = survey->run->losses & LOSS_DAMAGE ? NAN : leap->increase;
    return wanted ? relay_leap(&survey->relay, &believed) : 0;
}

static int survey_number(void *context, const struct number *number)
{
    struct survey *survey = context;
    return report_add_number(survey->report, survey->run, number);
}

static int survey_hole(void *context, const struct gap *gap)
{
    struct survey *survey = context;
    return report_add_gap(survey->report, survey->run, gap);
}

/* Figures by range take memory for every name on every GPU, and time for every edge on each. */
static bool survey_affords_ranges(const struct survey *survey)
{
    struct allowance allowance = allowance_for(survey->run->size);
    size_t name_bytes =
        survey->gpu_count * METER_NAME_BYTES + 2 * survey->metric_count * sizeof(struct tally);
    return allowance_hold(&allowance, survey->name_count * name_bytes) &&
           allowance_spend(&allowance, survey->edges->count * survey->gpu_count * STEPS_PER_ROW);
}

static int survey_init(struct survey *survey)
{
    struct run *run = survey->run;
    if (survey->edges->count > 0 && !survey_affords_ranges(survey)) {
        survey->edges = &no_edges;
        if (run_warn(run, "too many range names for the reel's size; ranges get only times") < 0)
            return -ENOMEM;
    }

    size_t names = survey->edges->count > 0 ? survey->name_count : 0;
    survey->channels = calloc(survey->channel_count + 1, sizeof(*survey->channels));
    survey->idle = calloc(survey->gpu_count + 1, sizeof(*survey->idle));
    survey->meters = calloc(survey->gpu_count + 1, sizeof(*survey->meters));
    survey->accounts = calloc(survey->name_count + 1, sizeof(*survey->accounts));
    survey->by_name = calloc(names * survey->metric_count + 1, sizeof(*survey->by_name));
    survey->coverage =
        calloc(survey->channel_count + survey->metric_count + 1, sizeof(*survey->coverage));
    if (!survey->coverage || !survey->channels || !survey->idle || !survey->meters ||
        !survey->accounts || !survey->by_name)
        return -ENOMEM;

    int r = shares_init(&survey->shares, run, survey->edges);
    for (size_t gpu = 0; r == 0 && gpu < survey->gpu_count; gpu++)
        if (survey_meters_gpu(survey, gpu))
            r = meter_init(&survey->meters[gpu], run, (int)gpu, survey->edges, survey->accounts);
    return r;
}

static bool channel_is_power(const struct channel *channel)
{
    return channel->pid == 0 && channel->known == METRIC_POWER;
}

/* Tallies each stretch of power readings that the GPU's meter believed. */
static int survey_tally_believed(void *context, const struct readings *readings)
{
    struct survey *survey = context;
    const struct channel *channel = readings->series->channel;
    if (!survey_has_channel(survey, channel) || !channel_is_power(channel))
        return 0;

    int r = 0;
    for (size_t first = 0, end; r == 0 && first < readings->count; first = end + 1) {
        for (end = first;
             end < readings->count && meter_believes(&survey->meters[channel->gpu], readings, end);)
            end++;
        struct readings part = {
            readings->series, readings->times + first,           readings->values + first,
            end - first,      readings->continued && first == 0, readings->rates};
        r = part.count > readings_first(&part) ? survey_tally(survey, &part) : 0;
    }
    return r;
}

/* Only the meters can tell which readings are false, so power is read again if they found any. */
static int survey_retally_power(struct survey *survey)
{
    bool screened = false;
    for (size_t gpu = 0; gpu < survey->gpu_count; gpu++)
        screened |= survey->meters[gpu].screened;
    if (!screened)
        return 0;

    for (size_t i = 0; i < survey->channel_count; i++)
        if (channel_is_power(survey->run->channels.items[i]))
            survey->channels[i] = (struct tally){0};
    int power = texts_find(&survey->run->metrics, catalogue[METRIC_POWER].name);
    for (size_t name = 0; survey->edges->count > 0 && name < survey->name_count; name++)
        survey->by_name[name * survey->metric_count + (size_t)power] = (struct tally){0};
    return run_stream(survey->run, &(struct stream_visitor){.readings = survey_tally_believed},
                      survey);
}

static void survey_check_coverage(struct survey *survey)
{
    const struct coverage *by_metric = survey->coverage + survey->channel_count;
    for (size_t channel = 0; channel < survey->channel_count; channel++)
        coverage_check(&survey->coverage[channel], &survey->channels[channel]);
    for (size_t i = 0; survey->by_name && i < survey->name_count * survey->metric_count; i++)
        coverage_check(&by_metric[i % survey->metric_count], &survey->by_name[i]);
}

int survey_take(struct survey *survey, struct report *report, struct run *run,
                const edge_array *edges, const struct overlap_filter *filter)
{
    static const struct stream_visitor visitor = {survey_readings, survey_leap, survey_number,
                                                  survey_hole, .gathers = true};
    static const struct stream_visitor sampling = {survey_readings, survey_leap, .gathers = true};
    static const struct stream_visitor metering = {.readings = survey_meter_readings,
                                                   .leap = survey_meter_leap};
    *survey = (struct survey){.report = report,
                              .run = run,
                              .edges = edges,
                              .filter = filter,
                              .gpu_count = filter ? filter->gpu_count : run->gpus.count,
                              .channel_count = filter ? filter->channel_count : run->channels.count,
                              .name_count = run->names.all.count,
                              .metric_count = run->metrics.all.count};
    int r = survey_init(survey) ?: filter ? 0 : occupancy_init(&survey->occupancy, run);
    r = r ?: relay_init(&survey->relay, run, &metering, survey);
    r = r ?: run_stream(run, filter ? &sampling : &visitor, survey);
    r = relay_finish(&survey->relay) ?: r;
    r = r ?: occupancy_finish(&survey->occupancy);
    for (size_t gpu = 0; r == 0 && gpu < survey->gpu_count; gpu++)
        r = survey_meters_gpu(survey, gpu) ? meter_finish(&survey->meters[gpu]) : 0;
    r = r ?: survey_retally_power(survey);

    if (r == 0 && survey->shares.gave_up)
        r = run_warn(run, "too many ranges are open at once; ranges get no metrics but energy");
    if (survey->shares.gave_up || survey->edges->count == 0)
        free(TAKE(survey->by_name));
    if (r == 0 && !filter)
        survey_check_coverage(survey);
    return r;
}

void survey_deinit(struct survey *survey)
{
    relay_deinit(&survey->relay);
    for (size_t gpu = 0; survey->meters && gpu < survey->gpu_count; gpu++)
        meter_deinit(&survey->meters[gpu]);
    shares_deinit(&survey->shares);
    occupancy_deinit(&survey->occupancy);
    free(survey->channels);
    free(survey->coverage);
    free(survey->idle);
    free(survey->meters);
    free(survey->accounts);
    free(survey->by_name);
}
