/* What top shows: the latest reply to "monitor", as tables and as JSON. */
#pragma once

#include "ctl/cli/json.h"
#include "ctl/cli/table.h"
#include "ctl/client/connection.h"
#include "ctl/client/gauges.h"
#include "proto/catalogue.h"

#define MONITOR_REQUEST (&(const struct request){.type = "monitor", .proves = true})

/* One process on one GPU. What is not known is NAN. */
struct board_process {
    size_t gpu;
    int64_t pid;
    const char *name;
    double busy, memory;
};

/* Set `user`, and zero the rest. */
struct board {
    const char *user; /* whose sessions to show; NULL for all that may be seen */

    struct reply *reply; /* NULL before the first */
    struct gauges gauges;

    /* These point into the two above. */
    ARRAY_OF(struct board_process) processes;
    ARRAY_OF(const struct run_status *) sessions;
};

/* Gives 0, -EBADMSG or -ENOMEM. */
int board_take(struct board *board, const struct reply *reply);

/* For when the daemon has gone: only the GPUs' names remain. */
void board_forget(struct board *board);
void board_deinit(struct board *board);

/* NAN if it is absent or stale. */
double board_value(const struct board *board, const struct gpu_record *gpu, enum metric metric);
bool board_is_throttled(const struct board *board, const struct gpu_record *gpu);

/* These need a reply, fill a zeroed table, and begin it with a row of headings. */
void board_list_gpus(const struct board *board, struct table *table);
void board_list_processes(const struct board *board, struct table *table);
void board_list_sessions(const struct board *board, struct table *table);

json_t *board_json(const struct board *board, const struct connection *connection);

/* Appends the host and its GPUs. */
void board_describe(const struct board *board, const struct connection *connection,
                    struct buffer *line);
