/* The options that say what a session records, shared by run, start and set. */
#pragma once

#include "ctl/commands/cli/invocation.h"
#include "proto/visibility.h"

extern const struct option_info option_interval, option_gpus, option_metrics, option_label,
    option_counters, option_counter_set, option_counter_interval, option_keep, option_stall,
    option_start_paused, option_join;

#define RECORDING_OPTIONS                                                                          \
    &option_interval, &option_gpus, &option_metrics, &option_label, &option_counters,              \
        &option_counter_set, &option_counter_interval, &option_keep, &option_stall
#define OPENING_OPTIONS RECORDING_OPTIONS, &option_start_paused, &option_join

/* Owns what a request points to. A zeroed one is empty. */
struct session_options {
    ARRAY_OF(struct pair) labels;
    struct visibility visibility;
};

/* Sets in `request` the options that were given, and leaves the others. */
int session_options_apply(struct session_options *options, const struct invocation *invocation,
                          struct request *request);
void session_options_deinit(struct session_options *options);
