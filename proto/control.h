/* The messages between the daemon and its peers. docs/protocol.md says which keys each request and
 * reply uses. */
#pragma once

#include "proto/counters.h"
#include "proto/records.h"

#define PROTOCOL_VERSION 1

#define REQUEST_SIZE_MAX (256 << 10)
#define REQUEST_VALUES_MAX 4096
#define REPLY_SIZE_MAX (64 << 20)

#define INTERVAL_DEFAULT_NS INT64_C(100000000)
#define INTERVAL_MIN_NS INT64_C(1000000)
#define INTERVAL_MAX_NS INT64_C(3600000000000)

/* The memfd that travels with a library's "open"; see pool.h. */
struct pool_offer {
    int64_t version;
    int64_t token; /* random and not zero; tells a returning pool from a new one */
    bool cycles;   /* its ticks are the cycle counter's, not nanoseconds */
    int64_t tick;  /* with `time`, one instant from before its first event */
    int64_t time;
};

struct request {
    const char *type;

    /* "hello". Times in later requests are on the peer's clock, which these relate to ours. */
    int64_t version;
    int64_t unix_offset_ns;
    int64_t time_namespace;

    /* Which session. */
    const char *name;
    int64_t run;
    const char *user;
    bool relayed; /* by another private daemon, which asks only about this one's runs */

    /* "open", "set" and "monitor". */
    struct options options;
    pair_list environment; /* the vendors' visibility variables */
    text_list devices;     /* the GPU device files that the peer may open */
    bool proves;           /* it sends descriptors of those, if a reply asks for them */

    /* "open". */
    const char *origin;
    bool join, unique, paused, locked, whole_host;
    int64_t until_pid;
    int64_t start_by;
    text_list command;
    pair_list traces; /* each word of --trace, with why it was left out or else an empty text */
    struct pool_offer pool;
    struct maybe_int rank; /* see rank.h */
    int64_t world_size;

    const char *text;             /* "mark" */
    struct maybe_int exit_status; /* "leave" */
    int64_t ranks;                /* "leave" */
    int64_t size;                 /* "watch" */
    int64_t since_unix_ns;        /* "history" */
    bool cpu;                     /* "monitor": also the energy and power of the host's CPUs */
    bool pods;                    /* "monitor": for an observer, also the use of GPUs by pod */

    /* "calibrate". */
    struct sensor_profile profile;
    bool forget;
};

struct backend_status {
    const char *vendor;
    const char *library; /* what it loaded, with its version */
    const char *reason;  /* why it has no GPUs, or not all of them */
    bool failed;         /* the host has this vendor's hardware, and none of it can be listed */
};

struct run_status {
    const char *name;
    int64_t run;
    const char *user;
    const char *state;
    bool locked;
    int64_t start_unix_ns; /* while live */
    int64_t written_unix_ns;
    int64_t size; /* of the reel */
    int64_t process_count;
    text_list gpus;           /* ids, while live */
    pair_list labels;         /* while live */
    struct keep keep;         /* while live */
    struct incident incident; /* from "list" */
    const char *warning;
    const char *range; /* from "monitor": an innermost range that is open, if any is */
};

/* What has gone wrong since the daemon started. */
struct service_totals {
    int64_t gaps;
    int64_t dropped_events;
    int64_t sampler_restarts;
};

struct reply {
    const char *type; /* "ok" or "error" */

    /* "error" */
    const char *code;
    const char *message; /* names the cause and the remedy */

    /* "hello" */
    int64_t version;
    const char *release;
    const char *host;
    int64_t simulated_gpus; /* the number of simulated GPUs */

    struct run_status session; /* of every request that names one */
    bool joined;
    bool outlasted; /* "leave": the run went on without the peer, even if it has ended since */
    text_list notes;
    text_list prove; /* device files of which the peer is to send descriptors; also in an error */

    LIST_OF(struct gpu_record) gpus; /* a GPU's place here is its index */
    LIST_OF(struct backend_status) backends;
    LIST_OF(struct series_record) metrics;
    LIST_OF(struct counter_set) sets;
    LIST_OF(struct run_status) runs;

    /* "monitor" */
    int64_t time;
    struct samples_record samples; /* of `metrics` */
    LIST_OF(struct event_record) events;
    struct service_totals totals;
    bool all_users; /* `runs` has everyone's */
};

extern const struct schema request_schema, reply_schema, backend_status_schema, run_status_schema,
    counter_set_schema;

/* An error's `code` for a negative errno, and back. */
const char *control_error_code(int error);
int control_error_number(const char *code);

/* This process's first message on a connection. */
struct request control_hello(void);
