/* A run's share of the inventory: which series it records under which ids, and how far. */
#pragma once

#include "daemon/hardware/selection.h"
#include "daemon/sessions/standing.h"
#include "daemon/sessions/timeline.h"

enum track_role {
    TRACK_RECORDED,
    TRACK_UNPLACED, /* of a process that may yet join */
    TRACK_IGNORED,
};

struct track {
    struct series *series;
    enum track_role role;
    int64_t id; /* 0 until it is first described */
    int64_t interval_ns;
    int64_t from;
    int64_t written_until;
    bool presumed;  /* it is recorded, but its process may turn out to be another session's */
    bool contested; /* the reel says that it is unsure of the process */
    bool sampled;
    bool explained; /* its last description had a reason */
};

/* A zeroed one is empty. */
struct tracks {
    ARRAY_OF(struct track) all;
    uint64_t generation;
    bool selection_changed;
    uint64_t gpus_described; /* the sum of their ids' hashes */
    int64_t written_at;
    int64_t resumed_after; /* an earlier daemon wrote the samples up to here, or 0 */
    int64_t sampled_until; /* the latest sample written */
};

/* What writing one frame's tracks needs to know. */
struct track_frame {
    struct buffer *out;
    struct samples_writer *samples; /* scratch */
    const struct inventory *inventory;
    const struct selection *selection;
    const struct timeline *timeline;
    int64_t run_start, now;
    int64_t *next_id;
    bool checkpoint;
    bool fresh; /* take each newest sample, and judge each process, whether it is due or not */
    enum standing (*place)(const void *context, const struct lineage *process, const char *gpu);
    const void *context;
};

/* Writes descriptions, samples, gaps, events and signs of sharing since the last call. */
void tracks_write(struct tracks *tracks, const struct track_frame *frame);
void tracks_deinit(struct tracks *tracks);
