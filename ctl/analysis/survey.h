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

/* `edges` outlives the survey. Gives 0 or a negative errno; call survey_deinit either way. */
int survey_take(struct survey *survey, struct report *report, struct run *run,
                const edge_array *edges);
void survey_deinit(struct survey *survey);
