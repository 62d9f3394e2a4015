/* One device's sources and metrics, and which to read when. Only that device's thread uses it.
 * Each function here also covers the device's partitions. */
#pragma once

#include "daemon/sampler/channel.h"

struct sampled_gpu {
    const char *id;
    void *device;
    const char *(*obstacle)(const void *device); /* the back end's, or NULL */
    struct reason lost;
    feed_array feeds;
    struct metric_channel channels[METRIC_COUNT];
    int64_t wanted_ns[METRIC_COUNT]; /* 0 for a metric that is not wanted */
    struct reading reading;

    ARRAY_OF(struct sampled_gpu *) partitions;
    struct sampled_gpu *parent; /* of a partition, and else NULL */
    struct gpu_record *record;  /* likewise: a clone, which holds `id` */
    bool announced;             /* the daemon has been sent `record` */
};

void gpu_init(struct sampled_gpu *gpu, const char *id, bool is_gpu, struct outbox *outbox);

/* Takes in new `wanted_ns` and set-aside sources, and describes the series that changed. */
void gpu_reconsider(struct sampled_gpu *gpu);

/* Reads a newly attached GPU's sources once, to learn which work. */
void gpu_probe(struct sampled_gpu *gpu);

/* Forgets the sources of a GPU that is lost or has changed. */
void gpu_clear(struct sampled_gpu *gpu);

/* Has every wanted source read, for a "sync" that arrived at `time`. */
void gpu_sync(struct sampled_gpu *gpu, int64_t time, bool settle);
bool gpu_is_synced(const struct sampled_gpu *gpu);

/* Reads the sources that are due, and gives the time at which the next is. */
int64_t gpu_read_due(struct sampled_gpu *gpu);
