/* Runs as lanes of slices and points on one timeline, for the formats that draw them.
 *
 * Times are nanoseconds since the start of the oldest run, and runs are placed by their hosts' wall
 * clocks. Readings and ranges are cut to recording time; kernels and calls count whole. */
#pragma once

#include "ctl/render/report/runs.h"

/* A run, or one of its GPUs or processes. Viewers put the groups with most slices first, and a
 * group's counters above its slices. So a GPU is two groups of one name: its work, and its metrics.
 */
struct group {
    int32_t pid;                   /* unique in the trace; a process's own where that is free */
    const char *label;             /* tells it from the others of its run */
    const char *name;              /* the same, and which run */
    const char *gpu;               /* its id; NULL unless it is one that the run samples */
    const char *device;            /* the same for any device that runs kernels */
    const struct process *process; /* or NULL */
    const char *content;           /* tells a GPU's two groups apart; NULL for others */
};

enum lane_kind {
    LANE_STATE,
    LANE_GAPS,
    LANE_MARKS,
    LANE_EVENTS,
    LANE_THREAD,
    LANE_OVERLAPS, /* ranges and calls that do not nest */
    LANE_STACK,    /* a thread's Python frames */
    LANE_SPANS,    /* ranges on a GPU's clock */
    LANE_KERNELS,
    LANE_COPIES,
    /* The rest hold points. */
    LANE_METRIC,
    LANE_VALUE,
    LANE_COUNT,
};

/* Its slices nest or lie apart, and come by start, the outer first. Its points come by time,
 * but for the values of several threads. */
struct lane {
    size_t number; /* counts from 0 through the trace */
    const struct group *group;
    int32_t tid; /* unique in the trace; a thread's own where that is free */
    enum lane_kind kind;
    const char *name;
    const char *unit; /* may be NULL */
};

static inline bool lane_has_points(const struct lane *lane)
{
    return lane->kind >= LANE_METRIC;
}

static inline bool lane_has_instants(const struct lane *lane)
{
    return lane->kind == LANE_MARKS || lane->kind == LANE_EVENTS;
}

struct detail {
    const char *key, *text; /* left out if `text` is NULL */
};

#define DETAILS_MAX 8

/* How a slice differs from the whole range. page/model.js has the same numbers. */
enum {
    SLICE_CUT_START = 1 << 0, /* the range was open before this stretch of recording time */
    SLICE_CUT_END = 1 << 1,   /* or after it */
    SLICE_CONTINUED = 1 << 2, /* an earlier slice has its beginning */
    SLICE_UNFINISHED = 1 << 3,
};

struct slice {
    int64_t start, end;
    const char *name;
    size_t depth; /* how many slices of its lane it lies in */
    struct detail details[DETAILS_MAX];
    unsigned flags;
    uint32_t frame; /* see `whole_stacks`; a number in the run's `stacks` */
};

struct point {
    int64_t time;
    double value; /* finite */
    bool joined;  /* no pause or gap lies between it and the one before */
};

/* A group precedes its lanes, and a lane what it holds. Groups and lanes last until their run has
 * been added. The first two functions may be NULL. */
struct trace_writer {
    void (*group)(void *context, const struct group *group);
    void (*lane)(void *context, const struct lane *lane);
    void (*slice)(void *context, const struct lane *lane, const struct slice *slice);
    void (*point)(void *context, const struct lane *lane, const struct point *point);

    /* If set, a Python stack is one slice, with its innermost `frame`, and not one for each frame.
     */
    bool whole_stacks;
};

/* Set the first three members. */
struct trace {
    const struct trace_writer *writer;
    void *context;
    FILE *out; /* what the writer writes to, or NULL */

    int error; /* of the first failed write, which ends the trace */
    size_t runs, lanes;
    int64_t origin_unix_ns;
    struct map real_ids; /* the pids and tids that are taken */
    int32_t made_ids;
};

/* Such as "main (train.py:22)". The caller frees it. */
char *frame_text(const struct stack_frame *frame);

/* Add runs oldest first. Gives 0 or a negative errno. */
int trace_add(struct trace *trace, struct run *run);
void trace_deinit(struct trace *trace);

/* Does all that for the reels, and prints their warnings. */
int trace_write(const opened_reels *reels, struct cut cut, const struct output_file *output,
                const struct trace_writer *writer, void *context);
