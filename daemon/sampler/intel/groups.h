/* The metric groups that a GPU or tile can stream, and which one serves a counter set. */
#pragma once

#include "daemon/sampler/counters/plan.h"
#include "daemon/sampler/intel/loader.h"

struct metric_group {
    void *handle;
    zet_metric_group_properties_t properties;
    ARRAY_OF(zet_metric_properties_t) metrics; /* in the order of a report's values */
};

typedef ARRAY_OF(struct metric_group) group_array;

/* The metric that holds the end of a report's window, in nanoseconds of the metric clock. */
#define GROUP_TIME "QueryBeginTime"

/* Fills a zeroed array. Gives 0, or a negative errno with `why`, also if there is none. */
int groups_list(const struct ze_functions *ze, void *device, group_array *groups,
                struct buffer *why);
void groups_deinit(group_array *groups);

/* The hardware counts one group at a time: one that the set names, or else the one that has most of
 * its names. */
const struct metric_group *groups_choose(const group_array *groups, const char *set);

/* As plan_fill, from the `chosen` group. */
int groups_plan(const group_array *groups, const struct metric_group *chosen, const char *set,
                struct plan *plan, struct buffer *why);

/* The metric's place in a report, or -ENOENT. */
int group_find(const struct metric_group *group, const char *name);
