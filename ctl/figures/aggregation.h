/* One pass over a run's samples, values and counts: tallies and energy, for each channel, GPU and
 * range name, by the run's own numbers. */
#pragma once

#include "ctl/figures/coverage.h"
#include "ctl/figures/occupancy.h"
#include "ctl/figures/report.h"
#include "ctl/figures/shares.h"

struct aggregation {
    struct report *report; /* takes the values, counts and holes */
    struct run *run;
    const edge_array *edges;
    const struct overlap_filter *filter; /* NULL for all; else only that part's samples are taken */
    size_t gpu_count, channel_count, name_count, metric_count;

    struct tally *channels;
    struct idle_readings *idle;      /* by GPU */
    struct meter *meters;            /* by GPU */
    struct energy_account *accounts; /* by name */
    struct tally *by_name;           /* by name, then metric; NULL if that was too much work */
    struct coverage *coverage;       /* by channel, and then by metric for all GPUs */
    struct shares shares;
    struct occupancy occupancy;
};

static inline bool aggregation_has_channel(const struct aggregation *aggregation,
                                           const struct channel *channel)
{
    /* A live reel may have been rewritten since it was loaded, and then describes more than it did.
     */
    return channel->number < aggregation->channel_count &&
           (!aggregation->filter ||
            aggregation->filter->channels[channel->number] == aggregation->filter->part);
}

static inline bool aggregation_meters_gpu(const struct aggregation *aggregation, size_t gpu)
{
    return gpu < aggregation->gpu_count &&
           (!aggregation->filter || aggregation->filter->gpus[gpu] == aggregation->filter->part);
}

/* `edges` and `filter` outlive the aggregation. Gives 0 or a negative errno; call
 * aggregation_deinit either way. */
int aggregation_take(struct aggregation *aggregation, struct report *report, struct run *run,
                     const edge_array *edges, const struct overlap_filter *filter);
void aggregation_deinit(struct aggregation *aggregation);
