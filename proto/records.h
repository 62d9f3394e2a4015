/* The records of a reel. docs/reel.md gives the meaning of each, and of every key. Samplers and the
 * control protocol describe GPUs and series with the same structures. */
#pragma once

#include "proto/rolling.h"

#define REEL_FORMAT "gpureel"
#define REEL_VERSION 1

/* The most rows that the columns of one record hold. */
#define RECORD_ROWS_MAX (1 << 20)

#define STATE_RECORDING "recording"
#define STATE_PAUSED "paused"
#define STATE_STOPPED "stopped"

#define ORIGIN_LIBRARY "library"
#define ORIGIN_RUN "run"
#define ORIGIN_START "start"

#define STOP_REQUESTED "requested"
#define STOP_FINISHED "finished"
#define STOP_INTERRUPTED "interrupted"
#define STOP_EXCERPT "excerpt" /* the reel is a part of a run that went on */

#define SERIES_LEVEL "level"
#define SERIES_ACCUMULATOR "accumulator"

/* What a session records. Lists are comma-separated, as users type them. */
struct options {
    const char *gpus;
    const char *metrics; /* NULL for all */
    int64_t interval_ns;
    pair_list labels;
    struct keep keep;

    /* Hardware counters. In a request, each of the three turns them on, unless the set is "none".
     * In a reel they are on if there is a set. */
    bool counters;
    const char *counter_set;
    int64_t counter_interval_ns;
};

static inline bool options_touch_counters(const struct options *options)
{
    return options->counters || options->counter_set || options->counter_interval_ns;
}

/* What was measured of one source of power or energy on a model of GPU; see sensor_profiles.h.
 * Members are as in gpu_record and series_record. */
struct sensor_profile {
    const char *name, *driver, *metric, *source;
    int64_t period_ns, window_ns, lag_ns;
    double smoothing;
};

typedef LIST_OF(struct sensor_profile) sensor_profile_list;
extern const struct schema sensor_profile_schema;

/* Opens the reel, and every checkpoint in it. */
struct header_record {
    const char *format;
    int64_t version;
    const char *release;
    const char *id; /* random; tells this run from every other */
    const char *name;
    int64_t run;
    const char *user;
    const char *host;
    const char *boot;
    int64_t start;
    int64_t start_unix_ns;
    bool simulated;
    const char *origin;
    bool locked;
    bool started_paused;
    int64_t until_pid;
    int64_t until_pid_started; /* tells that process from a later one with its pid */
    bool until_pid_foreign;    /* it is another user's, and no administrator vouched for it */
    text_list command;
    int64_t next_id;              /* series and processes to come have ids from here up */
    sensor_profile_list profiles; /* the starting user's, from `gpureel calibrate` */
    bool whole_host;              /* it records every user's processes */
    struct incident incident;

    /* Once the reel's start has been dropped, its first header has a later `start`. */
    int64_t dropped_ns;    /* how much later */
    int64_t dropped_bytes; /* the size of the run's frames before this file's second frame */
};

struct clock_record {
    int64_t time;
    int64_t unix_ns;
};

struct options_record {
    int64_t time;
    struct options options; /* `gpus` holds whole ids, or is NULL for all */
    bool chosen;            /* someone listed the GPUs, as opposed to taking what is visible */
    struct bytes deferred;  /* lists of GPUs that still wait for a driver; only daemons read them */
    text_list leases;       /* which jobs the GPUs last for; only daemons read them */
    text_list partitions;   /* those that were named; only daemons read them */
};

/* Something that every report on the run should say. */
struct warning_record {
    int64_t time;
    const char *text;
    const char *lacks; /* LACKS_GPUS or LACKS_DATA if the run's totals are not complete */
};

#define LACKS_GPUS "gpus"
#define LACKS_DATA "data"

struct state_record {
    int64_t time;
    const char *state;
    const char *reason;           /* of a stop */
    struct maybe_int exit_status; /* of a stop */
};

/* Ends every frame: the run had lasted until `time`. As a "snapshot" it ends the export of a live
 * run, and says that nothing before `time` is missing. For "revised", see reel_records_revise. */
struct progress_record {
    int64_t time;
};

/* Opens each frame of a spool; see reel_file.h. */
struct spool_record {
    int64_t offset;
};

/* The kinds of device besides the GPU. */
#define DEVICE_PARTITION "partition"
#define DEVICE_CPU "cpu"
#define DEVICE_HOST "host"

/* A device. A reel has a "gpu" record for a GPU, and a "component" record for any other kind. */
struct gpu_record {
    const char *id;
    const char *pci;
    const char *vendor;
    const char *name;
    const char *driver;
    const char *node;      /* the device file that a process needs to use it */
    text_list parts;       /* the ids of its partitions, such as MIG devices */
    struct maybe_int rank; /* its place in the vendor runtime's own order, if that is known */
    int64_t tiles;
    const char *reason;    /* why it cannot be read just now */
    const char *former_id; /* under which it was listed before it could be identified */
    const char *kind;      /* NULL for a GPU */
    const char *parent;    /* the id of the device that it is a part of, or NULL */
    bool chosen;           /* the session named this partition */
    int64_t cpus;          /* of the host */
    double allowed_cpus;   /* what affinity and quotas leave the session's processes */
};

/* The load that processes outside the session put on a GPU, in all. The daemon adds it up from
 * their `process.busy`. */
#define OUTSIDE_BUSY "outside.busy"

/* What a process runs in. A member is NULL or 0 if there is no such thing, or it is not known. */
struct workload {
    const char *namespace, *pod, *container; /* Kubernetes' names */
    const char *pod_uid, *container_id;
    int64_t slurm_job;
};

/* One metric of one device, or of one process on it. */
struct series_record {
    int64_t id;
    const char *gpu;
    const char *metric;
    const char *unit;
    int64_t pid;
    const char *process;  /* the name of `pid` */
    int64_t parent_pid;   /* of a process on the host */
    struct maybe_int uid; /* of a process, in the whole host's reel */
    const char *source;   /* what serves it, for people */
    const char *reason;   /* why it has no value */
    const char *kind;
    int64_t decimals; /* a stored n stands for n / 10^decimals, in `unit` (times s, for a rate) */
    double wrap;      /* an accumulator starts again from 0 on reaching this; 0 if it never does */
    double rate_max;  /* the most that an accumulator can truly gain in a second */
    int64_t interval_ns;     /* the spacing to expect between samples */
    int64_t period_ns;       /* how often the hardware updates it; 0 if continuously or unknown */
    int64_t window_ns;       /* a level is the mean over this long */
    int64_t lag_ns;          /* and that window ends this long before the sample's time */
    double smoothing;        /* the share of the previous sample that remains in each one */
    bool characterised;      /* window, lag and smoothing were measured on such hardware */
    bool buffered;           /* the driver keeps its samples, so all are recorded at any interval */
    const char *counter_set; /* set for a hardware counter: what its stream was asked for */
    int64_t from, until;     /* when the run wanted it; `until` is 0 while it still does */
    struct workload workload; /* of a process on a GPU */
};

/* See samples.h. */
struct samples_record {
    int64_t time;
    int64_t step_ns; /* the unit of `steps`; 0 for a microsecond */
    struct bytes series, counts, steps, values;
};

/* The `metric` of a gap in an application's own events. */
#define GAP_OF_EVENTS "events"

/* The `metric` of a gap in every series of the GPU that has a `counter_set`. */
#define GAP_OF_COUNTERS "counters"

struct gap_record {
    int64_t start, end;
    const char *gpu;    /* NULL for all */
    const char *metric; /* NULL for all */
    const char *reason;
};

/* Something that the driver reported, such as an XID error. */
struct event_record {
    int64_t time;
    const char *gpu;
    const char *name;
    int64_t code;
    const char *text;
};

/* A process outside the session used a GPU, or one that cannot be placed did. */
struct shared_record {
    int64_t time;
    const char *gpu;
    bool unsure;
};

struct process_record {
    int64_t id;
    int64_t pid;
    const char *name;
    int64_t token; /* of its pool */
    int64_t joined, left;
    struct maybe_int rank;
    int64_t world_size;
    struct maybe_int exit_status; /* if it left by calling exit */
    bool abrupt;                  /* it left by a signal, _exit or exec */
};

/* `cause` is a drop_cause_name(). */
struct drop_count {
    const char *cause;
    int64_t count;
};

/* From `spent` on, a process's launches were collected only in stretches of `length_ns`, which
 * begin every `period_ns` before and after `stretch`. All are 0 while every launch is collected. */
struct trace_schedule {
    int64_t spent, stretch;
    int64_t length_ns, period_ns;
};

/* How far a process's pool has been recorded. */
struct cursor_record {
    int64_t process;
    int64_t dropped;
    int64_t requests;
    struct bytes rings;
    int64_t shared;   /* as in `rings`, for the ring that threads share */
    int64_t unlisted; /* how many numbers from NAME_UNLISTED_FIRST up have been used */
    LIST_OF(struct drop_count) drops; /* those of `dropped` whose cause is known */
    int64_t traced;                   /* the adapters that have seen anything; see tracers.h */
    struct trace_schedule schedule;
};

/* A command asked for an adapter. */
struct trace_record {
    const char *word;
    const char *reason; /* why it was left out, or NULL */
};

/* The first process that the daemon did not let join. */
struct refusal_record {
    int64_t time;
    int64_t pid;
    const char *name;
    const char *reason;
};

/* A name's number from here up is used only in the frame that describes it. */
#define NAME_UNLISTED_FIRST 65536

struct names_record {
    int64_t process;
    int64_t first;
    text_list names;
};

struct ranges_record {
    int64_t process;
    bool unfinished;
    struct bytes threads, depths, names, ends, durations;
};

/* Each row is of the range of depth 0 that has that thread and end. */
struct weights_record {
    int64_t process;
    struct bytes threads, ends;
    double_list weights;
};

/* Replaces the process's previous "open" record. */
struct open_record {
    int64_t process;
    struct bytes threads, depths, names, starts;
    bool partial; /* more were open */
};

/* Both "values" and "counts". */
struct numbers_record {
    int64_t process;
    struct bytes names, times;
    double_list numbers;
};

/* A device as one process's runtime knows it, whether or not a sampler does. */
struct device_record {
    int64_t process;
    int64_t number;
    const char *uuid;
    const char *pci;
    const char *name;
};

/* What a thread that launches kernels is to its process. */
enum thread_role {
    ROLE_MAIN,
    ROLE_WORKER,
    ROLE_DELEGATE, /* known to work for another thread, as PyTorch's autograd threads do */
};

/* For "kernels", "copies" and "spans". */
struct kernels_record {
    int64_t process;
    struct bytes threads, roles, names, devices, queues, launches, starts, durations;
    struct bytes bytes, pinned;                                     /* of copies */
    struct bytes grid_x, grid_y, grid_z, block_x, block_y, block_z; /* of kernels */
};

struct calls_record {
    int64_t process;
    struct bytes threads, names, ends, durations, results;
};

#define STACKS_UNIT_NS 100000
#define STACKS_DEPTH_MAX 256 /* a deeper stack loses its outermost frames */

/* Samples of Python stacks, with all the frames and texts that they use. */
struct stacks_record {
    int64_t process;
    int64_t time, span; /* the samples lie in the `span` from `time` */
    int64_t main;       /* the interpreter's main thread */
    text_list texts;
    struct bytes callers, files, functions, lines, own; /* a row for each frame */
    struct bytes threads, frames, starts, durations;    /* and for each sample */
};

struct mark_record {
    int64_t time;
    const char *text;
    int64_t process, thread; /* 0 for a mark from outside */
};

extern const struct schema options_schema, header_schema, revised_schema, clock_schema,
    options_record_schema, state_schema, progress_schema, snapshot_schema, spool_schema, gpu_schema,
    series_schema, samples_schema, gap_schema, event_schema, shared_schema, process_schema,
    cursor_schema, names_schema, ranges_schema, weights_schema, open_schema, values_schema,
    counts_schema, device_schema, kernels_schema, copies_schema, spans_schema, calls_schema,
    stacks_schema, trace_schema, refusal_schema, mark_schema, warning_schema;

/* Readers of release 0.1.0 take whatever a "gpu", "series" or "gap" names for a GPU, and its series
 * for the session's own. So other devices, and OUTSIDE_BUSY, have types that those readers skip.
 * The structures are the same, with `gpu` under the key "device". */
extern const struct schema component_schema, device_series_schema, device_samples_schema,
    device_gap_schema;
