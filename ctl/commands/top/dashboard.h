/* What top shows: the latest reply to "monitor", as tables and as JSON. */
#pragma once

#include "ctl/commands/client/connection.h"
#include "ctl/commands/client/gauges.h"
#include "ctl/render/json.h"
#include "ctl/render/table.h"
#include "proto/catalogue.h"

/* One process on one GPU. What is not known is NAN. */
struct dashboard_process {
    size_t gpu;
    int64_t pid;
    const char *name;
    double busy, memory;
    const struct workload *workload;
};

/* Set `user`, and zero the rest. */
struct dashboard {
    const char *user; /* whose sessions to show; NULL for all that may be seen */

    struct reply *reply; /* NULL before the first */
    struct gauges gauges;
    ARRAY_OF(struct event_record *) events; /* clones: each GPU's gravest, if that is a warning */

    /* These point into the two above. */
    ARRAY_OF(struct dashboard_process) processes;
    ARRAY_OF(const struct run_status *) sessions;
};

/* Gives 0 or -EBADMSG. */
int dashboard_take(struct dashboard *dashboard, const struct reply *reply);

/* For when the daemon has gone: only the GPUs' names remain. */
void dashboard_forget(struct dashboard *dashboard);
void dashboard_deinit(struct dashboard *dashboard);

/* NAN if it is absent or stale. */
double dashboard_value(const struct dashboard *dashboard, const struct gpu_record *gpu,
                       enum metric metric);
bool dashboard_is_throttled(const struct dashboard *dashboard, const struct gpu_record *gpu);

/* Appends what is wrong with the GPU's health to an empty `text`, or nothing. */
void dashboard_describe_trouble(const struct dashboard *dashboard, const struct gpu_record *gpu,
                                struct buffer *text);

/* These need a reply, fill a zeroed table, and begin it with a row of headings. */
void dashboard_list_gpus(const struct dashboard *dashboard, struct table *table);
void dashboard_list_processes(const struct dashboard *dashboard, struct table *table);
void dashboard_list_sessions(const struct dashboard *dashboard, struct table *table);

json_t *dashboard_json(const struct dashboard *dashboard, const struct connection *connection);

/* Appends the host and its GPUs. */
void dashboard_describe(const struct dashboard *dashboard, const struct connection *connection,
                        struct buffer *line);
