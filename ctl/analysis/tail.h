/* A run whose reel is still growing, told as news. Descriptions come before the data that uses
 * them, and only recording time is told. */
#pragma once

#include "ctl/analysis/stream.h"

enum news_kind {
    NEWS_RUN,
    NEWS_GPU,
    NEWS_DEVICE, /* one that no sampler reads */
    NEWS_METRIC,
    NEWS_PROCESS,
    NEWS_NAME,
    NEWS_STATE,
    NEWS_OPEN,
    NEWS_RANGE,
    NEWS_KERNEL, /* or a copy; its `scope` is not known */
    NEWS_CALL,
    NEWS_SAMPLE,
    NEWS_NUMBER,
    NEWS_MARK,
    NEWS_EVENT,
    NEWS_GAP,
    NEWS_DROPPED,
    NEWS_LULL, /* nothing more for now */
};

struct news {
    enum news_kind kind;
    const struct run *run;
    union {
        const struct gpu *gpu;
        const struct channel *channel;
        const struct process *process; /* also of NEWS_DROPPED */
        const char *name;
        const struct change *change;
        const struct range *range; /* also of NEWS_OPEN */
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

/* Set `tell` and `context`, zero the rest, and open `run`. */
struct tail {
    int (*tell)(void *context, const struct news *news); /* a negative result ends the update */
    void *context;
    struct run run;

    struct stream stream;
    int64_t offset; /* read up to here */
    bool begun;

    /* What has been told. */
    ARRAY_OF(const char *) gpu_reasons, channel_reasons;
    ARRAY_OF(int64_t) dropped; /* by process */
    size_t names, devices;
    size_t names_kept; /* when unlisted names were last forgotten */
    struct change state;
    struct map open;
};

/* The first call tells how things stand; later ones tell what the reel has gained. These give 0 or
 * a negative errno. */
int tail_update(struct tail *tail);

/* Tells the stop, which is the last news. */
int tail_finish(struct tail *tail);
void tail_deinit(struct tail *tail);
