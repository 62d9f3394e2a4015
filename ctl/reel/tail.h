/* A run whose reel is still growing, reported as updates. Descriptions come before the data that
 * uses them, and only recording time is reported. */
#pragma once

#include "ctl/reel/load.h"
#include "ctl/reel/stream.h"

enum update_kind {
    UPDATE_RUN,
    UPDATE_GPU,
    UPDATE_DEVICE, /* one that no sampler reads */
    UPDATE_METRIC,
    UPDATE_PROCESS,
    UPDATE_NAME,
    UPDATE_STATE,
    UPDATE_OPEN,
    UPDATE_RANGE,
    UPDATE_KERNEL, /* or a copy; its `scope` is not known */
    UPDATE_CALL,
    UPDATE_SAMPLE,
    UPDATE_NUMBER,
    UPDATE_MARK,
    UPDATE_EVENT,
    UPDATE_GAP,
    UPDATE_DROPPED,
    UPDATE_BATCH_END, /* nothing more for now */
};

struct update {
    enum update_kind kind;
    const struct run *run;
    union {
        const struct reel_gpu *gpu;
        const struct channel *channel;
        const struct process *process; /* also of UPDATE_DROPPED */
        const char *name;
        const struct change *change;
        const struct range *range; /* also of UPDATE_OPEN */
        struct {
            const struct channel *channel;
            int64_t time;
            double value;
        } sample;
        const struct device *device;
        const struct kernel *kernel;
        const struct api_call *call;
        const struct number *number;
        const struct mark *mark;
        const struct event *event;
        const struct gap *gap;
    };
};

/* Set `emit` and `context`, zero the rest, and open `run`. */
struct tail {
    void (*emit)(void *context, const struct update *update);
    void *context;
    struct run run;

    struct stream stream;
    int64_t offset; /* read up to here */
    bool begun;

    /* What the updates so far have said. */
    ARRAY_OF(const char *) gpu_reasons, channel_reasons;
    ARRAY_OF(int64_t) dropped; /* by process */
    size_t names, devices;
    size_t names_kept; /* when unlisted names were last forgotten */
    struct change state;
    struct map open;
};

/* The first call emits how things stand; later calls emit what the reel has gained. Gives 0 or a
 * negative errno. */
int tail_update(struct tail *tail);

/* Goes on in `fd`, which has taken the reel's place: a copy of it, or of its latest part. Gives
 * false if that no longer has all that was still to be read. */
bool tail_switch(struct tail *tail, int fd);

/* Reports the stop, after which there are no updates. */
void tail_finish(struct tail *tail);
void tail_deinit(struct tail *tail);
