/* All that the endpoint knows. It outlasts connections to the daemon, and does no locking. */
#pragma once

#include "ctl/client/gauges.h"
#include "ctl/serve/odometer.h"
#include "ctl/serve/peaks.h"
#include "proto/catalogue.h"

/* Kept for good once it has been seen, so that one that is gone can be called lost. */
struct scene_gpu {
    struct gpu_record *record;
    struct maybe_int index; /* unset if the daemon no longer lists it */
    const struct gauge *gauges[METRIC_COUNT];
    struct odometer odometer;
    peak_array peaks;
    struct maybe_int xid; /* the latest */
};

/* Set `user`, and zero the rest. */
struct scene {
    const char *user; /* whose sessions may be named, by name; NULL for everyone's */
    const char *uid;  /* the same as a number, which is all that the daemon may know */

    bool connected;
    struct reply *status; /* the latest reply's `backends`, `runs` and `totals`, and `host` */
    struct gauges gauges;
    ARRAY_OF(struct scene_gpu) gpus;
};

/* Takes a reply to "monitor". Gives 0, -EBADMSG or -ENOMEM. */
int scene_take(struct scene *scene, const struct reply *reply, const char *host);
void scene_deinit(struct scene *scene);

/* Whether the daemon's last word is recent enough to stand for the present. */
bool scene_is_current(const struct scene *scene, int64_t now);
bool scene_may_name(const struct scene *scene, const struct run_status *run);

bool scene_gpu_is_up(const struct scene_gpu *gpu);

/* NAN if it is absent or stale. */
double scene_gpu_value(struct scene_gpu *gpu, enum metric metric, int64_t now);
