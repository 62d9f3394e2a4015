/* One pass over a run's samples, values and counts: tallies and energy, for each channel, GPU and
 * range name, by the run's own numbers. */
#pragma once

#include "ctl/analysis/coverage.h"
#include "ctl/analysis/occupancy.h"
#include "ctl/analysis/relay.h"
#include "ctl/analysis/report.h"
#include "ctl/analysis/shares.h"

struct survey {
    struct report *report; /* takes the values, counts and holes */
    struct run *run;
    const edge_array *edges;
    const struct overlap_filter *filter; /* NULL for all; else only that part's samples are taken */
    size_t gpu_count, channel_count, name_count, metric_count;

    struct tally *channels;
    struct idle_readings *idle; /* by GPU */
    struct meter *meters;       /* by GPU */
    struct account *accounts;   /* by name */
    struct tally *by_name;      /* by name, then metric; NULL if that was too much work */
    struct coverage *coverage;  /* by channel, and then by metric for all GPUs */
    struct shares shares;
    struct occupancy occupancy;
    struct relay relay; /* to `meters`, `accounts` and `occupancy`, which are its until it ends */
};

static inline bool survey_has_channel(const struct survey *survey, const struct channel *channel)
{
    /* A live reel may have been rewritten since it was loaded, and then describes more than it did.
     */
    return channel->number < survey->channel_count &&
           (!survey->filter || survey->filter->channels[channel->number] == survey->filter->part);
}

static inline bool survey_meters_gpu(const struct survey *survey, size_t gpu)
{
    return gpu < survey->gpu_count &&
           (!survey->filter || survey->filter->gpus[gpu] == survey->filter->part);
}

/* `edges` and `filter` outlive the survey. Gives 0 or a negative errno; call survey_deinit either
 * way. */
int survey_take(struct survey *survey, struct report *report, struct run *run,
                const edge_array *edges, const struct overlap_filter *filter);
void survey_deinit(struct survey *survey);
