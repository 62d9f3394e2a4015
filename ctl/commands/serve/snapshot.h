/* All that the endpoint knows. It outlasts connections to the daemon, and does no locking. */
#pragma once

#include "ctl/commands/client/gauges.h"
#include "ctl/commands/serve/pod_use.h"
#include "proto/catalogue.h"
#include "proto/health/events.h"

#define PEAKS_INTERVAL_MAX_NS (3600 * NS_PER_S)

/* A power reading counts from when it arrived, not from when it was sampled, so that a late one is
 * still seen for a whole interval. */
struct peak {
    int64_t arrived;
    double watts;
};

/* How often a GPU's driver has raised one kind of event. */
struct event_count {
    char *name;
    int64_t code, count;
};

/* A GPU is kept once it has been seen, so that its loss can be shown. */
struct snapshot_gpu {
    struct gpu_record *record;
    struct maybe_int index; /* unset if the daemon no longer lists it */
    const struct gauge *gauges[METRIC_COUNT];
    struct energy_total energy_total;
    struct pod_use pod_use;      /* if pods may be named */
    ARRAY_OF(struct peak) peaks; /* each lower and later than the one before */
    struct maybe_int xid;        /* the latest */
    ARRAY_OF(struct event_count) events;
};

/* Set `user`, and zero the rest. */
struct snapshot {
    const char *user; /* whose sessions may be named, by name; NULL for everyone's */
    const char *uid;  /* the same as a number, which is all that the daemon may know */

    bool connected;
    struct reply *status; /* the latest reply's `backends`, `runs`, `totals`, `all_users`; `host` */
    struct gauges gauges;
    ARRAY_OF(struct snapshot_gpu) gpus;
};

/* Takes a reply to "monitor". Gives 0 or -EBADMSG. */
int snapshot_take(struct snapshot *snapshot, const struct reply *reply, const char *host);
void snapshot_deinit(struct snapshot *snapshot);

/* Whether the page may name every pod, and the daemon tells of them all. */
bool snapshot_names_pods(const struct snapshot *snapshot);

bool snapshot_gpu_is_up(const struct snapshot_gpu *gpu);

/* NAN if it is absent or stale. */
double snapshot_gpu_value(struct snapshot_gpu *gpu, enum metric metric, int64_t now);

/* The highest power of the last `interval_ns`, or NAN. Asking changes nothing, so any number of
 * scrapers can ask, each for its own interval. */
double snapshot_gpu_peak(const struct snapshot_gpu *gpu, int64_t now, int64_t interval_ns);
