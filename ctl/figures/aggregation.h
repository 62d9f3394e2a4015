/* One pass over a run's samples, values and counts: tallies and energy, for each channel, GPU and
 * range name, by the run's own numbers. */
#pragma once

#include "ctl/figures/health.h"
#include "ctl/figures/idle.h"
#include "ctl/figures/kernels/occupancy.h"
#include "ctl/figures/overlap.h"
#include "ctl/figures/own/own_energy.h"
#include "ctl/figures/report_noise.h"
#include "ctl/figures/running_totals.h"
#include "ctl/figures/shares.h"
#include "ctl/figures/structure/bins.h"

struct aggregation {
    /* The caller sets these, and zeroes the rest. All are borrowed, and from `filter` on optional.
     */
    struct run *run;
    const edge_array *edges;
    const struct overlap_filter *filter; /* only the samples of its current part are taken */
    struct gpu_slices *noise;            /* by GPU; takes the readings too */
    struct bins *bins;                   /* likewise */
    struct health *health;               /* likewise */
    struct run_totals *totals;           /* likewise, and the energy */
    struct own_division *own;            /* takes the energy as it is booked */
    void (*number)(void *aggregation, const struct number *number);
    void (*hole)(void *aggregation, const struct gap *gap);
    void (*device_readings)(void *aggregation, const struct readings *readings);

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
    /* A live reel that was rewritten since it was loaded may describe more channels. */
    return channel->number < aggregation->channel_count &&
           (!aggregation->filter ||
            aggregation->filter->channels[channel->number] == aggregation->filter->part);
}

static inline bool aggregation_meters_gpu(const struct aggregation *aggregation, size_t gpu)
{
    return gpu < aggregation->gpu_count &&
           (!aggregation->filter || aggregation->filter->gpus[gpu] == aggregation->filter->part);
}

/* Gives 0 or a negative errno; call aggregation_deinit either way. */
int aggregation_take(struct aggregation *aggregation);
void aggregation_deinit(struct aggregation *aggregation);
