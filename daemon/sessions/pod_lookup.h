/* Has a storage thread look up the names of the pods that use a GPU, and whether the pods that hold
 * a lease have gone. */
#pragma once

#include "daemon/alarm.h"
#include "daemon/hardware/inventory.h"
#include "daemon/storage/pod_logs.h"

/* It starts zeroed. */
struct pod_lookup {
    struct pod_logs logs;
    note_array gone;     /* the UIDs of those pods, as of the last job */
    uint64_t generation; /* of the inventory, at the last look */
    int64_t looked_at;
};

struct run_table;

void pod_lookup_step(struct run_table *run_table, int64_t now);

/* Whether a new series still lacks its pod's names, and they are worth waiting for. */
bool pod_lookup_is_awaited(const struct inventory *inventory, struct alarm *alarm);

void pod_lookup_deinit(struct pod_lookup *lookup);
