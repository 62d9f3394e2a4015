/* A run's share of the inventory: which series it records under which ids, and how far. */
#pragma once

#include "daemon/hardware/selection.h"
#include "daemon/pools/timeline.h"
#include "daemon/sessions/membership.h"
#include "daemon/sessions/recorded_host.h"

enum recorded_series_role {
    RECORDED_SERIES_RECORDED,
    RECORDED_SERIES_UNPLACED, /* of a process that may yet join */
    RECORDED_SERIES_OUTSIDE,  /* of a process that did not; see outside_load.c */
    RECORDED_SERIES_IGNORED,  /* of a process of the session that must not be named */
};

struct recorded_series {
    struct series *series;
    int64_t id; /* 0 until it is first described */
    int64_t interval_ns;
    int64_t from;
    int64_t written_until;
    enum recorded_series_role role;
    bool of_gpu;    /* as opposed to another kind of device */
    bool presumed;  /* recorded, though its process may be another session's */
    bool contested; /* the reel says that the process's session is uncertain */
    bool sampled;
    bool explained;     /* its last description had a reason */
    unsigned renamings; /* of the series, at its last description */

    /* The load of an unplaced process, kept until it is known whether the process is outside. */
    sample_array held;
    int64_t held_until;
};

struct outside_load {
    struct series *model; /* a process's series at the present pace, for its GPU and properties */
    int64_t id;           /* 0 until it is first described */
    int64_t written_until;
    sample_array sums; /* not yet written, in order of time */
};

/* A zeroed set is empty. */
struct series_set {
    ARRAY_OF(struct recorded_series) all;
    ARRAY_OF(struct outside_load) outside_loads;
    struct recorded_host host;
    uint64_t generation; /* of the inventory; set it to 0 to make the run look for series again */
    bool selection_changed;
    uint64_t devices_described; /* the sum of their ids' hashes */
    int64_t written_at;
    int64_t resumed_after; /* an earlier daemon wrote the samples up to here, or 0 */
    int64_t sampled_until; /* the latest sample written */
};

/* What is needed to write a run's series into one frame. */
struct recorded_series_frame {
    struct buffer *out;
    struct samples_writer *samples; /* scratch */
    const struct inventory *inventory;
    const struct selection *selection;
    const struct timeline *timeline;
    int64_t run_start, now;
    int64_t *next_id;
    bool checkpoint;
    bool fresh; /* take each newest sample, and judge each process, whether it is due or not */
    const struct live_run *run;
};

/* Writes descriptions, samples, gaps, events and signs of sharing since the last call. */
void series_set_write(struct series_set *series_set, const struct recorded_series_frame *frame);
void series_set_deinit(struct series_set *series_set);

/* Makes a record of what the frame's writer holds: "samples", or else "device_samples". */
void frame_write_samples(const struct recorded_series_frame *frame, bool of_gpus);

/* Two parts of series_set_write have files of their own: recorded_notices.c and outside_load.c. */
void series_set_write_notices(const struct series_set *series_set,
                              const struct recorded_series_frame *frame);
void outside_loads_write(struct series_set *series_set, const struct recorded_series_frame *frame);
