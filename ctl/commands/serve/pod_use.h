/* One GPU's use, memory and own energy by pod. Energy is divided by the rule of tenancy.h as the
 * GPU's count grows, so the parts always add up to that. */
#pragma once

#include "ctl/commands/client/gauges.h"
#include "ctl/commands/serve/energy_total.h"

/* A load that held from `start` to `end`. */
struct load_span {
    int64_t start, end;
    double load;
    bool presumed; /* no reading covers it yet, so the next reply replaces it */
};

typedef ARRAY_OF(struct load_span) load_spans;

/* A container of a pod, or with no `pod` all processes outside pods. */
struct pod_tenant {
    char *namespace, *pod, *container; /* `pod` is its UID if it has no known name */
    int64_t seen;                      /* the latest reply that listed a process of its own */
    double busy, bytes;                /* in the latest reply, or NAN */
    double joules;
    load_spans loads;
};

/* A zeroed one is ready. */
struct pod_use {
    ARRAY_OF(struct pod_tenant) tenants;
    double idle_joules, unknown_joules;

    load_spans busy; /* of the whole GPU */
    double joules;   /* the count that has been divided */
    int64_t through; /* and its time */

    double lowest_watts;
    double resting_watts; /* 0 until the GPU has been seen without work */
    bool rested_occupied; /* `resting_watts` was seen while a process had the GPU open */
};

/* Takes what the latest reply brought for that GPU. */
void pod_use_take(struct pod_use *use, const struct gauges *gauges, const char *gpu);

/* Divides what `total` has gained since the last call. */
void pod_use_divide(struct pod_use *use, const struct energy_total *total);

/* The pod's container that has the GPU to itself as of the reply of that time, or NULL. */
const struct pod_tenant *pod_use_sole_tenant(const struct pod_use *use, int64_t time);

void pod_use_deinit(struct pod_use *use);
