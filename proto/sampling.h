/* The conversation between the daemon and a sampler, framed as in wire.h. The two come from one
 * build, so this is no public interface; `release` catches an upgrade in between.
 *
 * A sampler is run as `gpureel-sampler VENDOR`, with the socket as its standard input.
 * The daemon sends "setup" once, with the watchdog table's memfd, then "want" and "sync" at any
 * time. A sampler that meets the end of the stream exits at once.
 *
 * The sampler finds its GPUs, reads each source once, and sends a "backend" (backend_status), a
 * "gpu" for each GPU and a "series" for each telemetry metric of the catalogue on each GPU, with a
 * `reason` if it has no value, and then "ready". After that:
 *
 *   "gpu"      again when one appears or changes. With a `reason` it is lost; without, it is back.
 *   "series"   again when its source, properties or `reason` change. A sample clears the `reason`.
 *              Ids are the sampler's own, and `interval_ns` is the shortest that it will keep. A
 *              by-process metric has a series without a `pid`, which only says whether the metric
 *              is available, and one for each process, sent again with `until` when that ends.
 *   "samples"  at each multiple of SAMPLING_BATCH_NS on the clock while anything is wanted, even
 *              when empty, and before "synced". Each series' times only grow.
 *   "batched"  ends each of those regular batches, with that multiple as its id. A batch goes
 *              once the reads that were due are done, and at most SAMPLING_GRACE_NS late.
 *   "event"    from the driver.
 *   "gap"      when the sampler itself knows of a loss, such as an overrun driver buffer.
 *   "backend"  again when its `reason` changes.
 *   "synced"   answers "sync".
 *
 * A "gpu" with a `kind` is another kind of device, which has series only for the metrics that it
 * offers. A partition is read with its `parent`, and its "gpu" follows the parent's. Its series end
 * when the parent is lost or changes, and "want" names only the parent.
 *
 * Where the vendor's library must call a GPU to learn its id, "roster" comes before those calls,
 * and an "identity" before each GPU's first "gpu". Until then the GPU is known by its key in the
 * roster.
 *
 * A vendor has one shared sampler. A GPU that keeps it waiting or crashes it is isolated: it gets a
 * sampler of its own, which is given `only`, and the shared one is told that it is `elsewhere`. A
 * wanted GPU is also isolated if the shared sampler must exit to close the unwanted ones.
 *
 * `gpureel-sampler host` has one device, the host. Its processes are the `roots` of each "want" and
 * their descendants. Such a process's series has its start as `from`, and is sent again when the
 * process gets another name.
 *
 * `gpureel-sampler VENDOR-counters` finds no GPUs: it sends "backend" and "ready", and serves the
 * `streams` of each "want". Besides "series", "samples", "batched", "gap" and "synced", it sends:
 *
 *   "stream"   when a stream's first sample has been taken, and when it is blocked or broken.
 *   "offer"    to answer an order's `discovery`. */
#pragma once

#include <stdatomic.h>

#include "proto/base/clock.h"
#include "proto/control.h"

#define SAMPLING_BATCH_NS (500 * NS_PER_MS)
#define SAMPLING_GRACE_NS (20 * NS_PER_MS)
#define SAMPLING_MESSAGE_MAX (16 << 20)

#define WATCHDOG_SLOTS 256
#define WATCHDOG_KEY_MAX 96

/* The `source` of a note while a library's start opens the GPUs. Its `gpu` is a device file. */
#define WATCHDOG_OPENING "opening its device file"

/* The longest interval at which no wrap of an accumulator is missed, with room for a late read. */
static inline int64_t sampling_longest_interval(double wrap, double rate_max)
{
    double longest = wrap > 0 && rate_max > 0 ? wrap / rate_max / 2 * NS_PER_S : INTERVAL_MAX_NS;
    return longest < INTERVAL_MAX_NS ? (int64_t)longest : INTERVAL_MAX_NS;
}

/* A driver's buffer may repeat a sample with a slightly different time. Samples that are closer
 * than this are the same. It is at most 5 ms, so that no sample is lost when a slow buffer speeds
 * up. */
static inline int64_t sampling_repeat_tolerance(int64_t period_ns)
{
    return period_ns < 20 * NS_PER_MS ? period_ns / 4 : 5 * NS_PER_MS;
}

/* A source that the sampler must not call. `gpu` and `source` are as in its watchdog_slot. */
struct set_aside {
    const char *gpu;
    const char *source;
    const char *reason; /* for the series that it would have served */
};

typedef LIST_OF(struct set_aside) set_aside_list;

struct setup_message {
    const char *release;
    int64_t simulate;
    set_aside_list set_aside;
    const char *only; /* the one GPU to serve, by its key or, without a roster, its id; or NULL */
    text_list elsewhere; /* the keys and ids of GPUs that must be neither called nor waited for */
    bool roster_only;    /* open no GPU: just send a roster that is `unopened` */

    /* The `id`, `pci` and `node` of each GPU of the last roster, as far as they are known. */
    LIST_OF(struct gpu_record) known;
};

/* `addresses` and `nodes` are what the kernel shows of the same GPUs, in its own order. They say
 * by elimination which GPU does not answer. */
struct roster_message {
    text_list keys, addresses, nodes;
    bool unopened; /* no GPU was opened, and `nodes` are the files that the library tried */
};

struct identity_message {
    const char *key, *id;
    const char *reason; /* without an id: why the GPU cannot be opened */
};

struct wanted {
    const char *gpu;
    const char *metric;
    int64_t interval_ns;
};

/* What is wanted of one GPU's hardware counters. */
struct stream_order {
    const char *gpu, *pci;
    int64_t number;  /* a new one starts the stream anew; 0 for no stream */
    const char *set; /* as counter_set_normalise gives it */
    int64_t interval_ns;
    int64_t discovery; /* a new one, if not 0, asks for an "offer" */
};

struct stream_status {
    const char *gpu;
    int64_t number;
    const char *reason; /* why it gives no samples; it is tried again and again */
    int64_t since;      /* without a reason: the start of its first sample */
};

/* What a GPU could count, as far as can be told without taking its hardware. */
struct offer_message {
    const char *gpu;
    const char *reason;                    /* why it can count nothing */
    LIST_OF(struct series_record) metrics; /* of the default set */
    LIST_OF(struct counter_set) groups;
};

/* The host's sampler reads at most this many processes of one user. */
#define USER_PROCESSES_MAX 512

/* A process of a session, and the user of that session. */
struct process_root {
    int64_t pid, uid;
};

typedef ARRAY_OF(struct process_root) process_root_array;

/* Replaces the one before. A source that is no longer set aside is tried again, wanted or not. */
struct want_message {
    LIST_OF(struct wanted) wanted;
    LIST_OF(struct stream_order) streams;
    LIST_OF(struct process_root) roots;
    set_aside_list set_aside;
    text_list elsewhere;
};

/* "sync" asks for a reading of every wanted source, taken no earlier than the message. With
 * `settle`, a lagging source is read late enough to cover that moment. Ids grow, and "synced" with
 * an id answers all up to it. "ready" has the same shape, and no id; "batched" has it too. */
struct sync_message {
    int64_t id;
    bool settle;
    bool scan; /* look for changed GPUs and partitions first */
};

/* One sampler thread's note of the vendor call that it is in. The thread writes the rest, then
 * `deadline`, and clears `deadline` when the call returns. */
struct watchdog_slot {
    _Alignas(64) _Atomic int64_t deadline;
    _Atomic uint32_t crashed;   /* set by the signal handler of the thread that crashed */
    char gpu[WATCHDOG_KEY_MAX]; /* its id where that is known; empty for the library as a whole */
    char source[WATCHDOG_KEY_MAX]; /* also shown to people */
    _Atomic int64_t began;
};

struct watchdog_table {
    struct watchdog_slot slots[WATCHDOG_SLOTS];
};

extern const struct schema setup_schema, want_schema, sync_schema, synced_schema, ready_schema,
    batched_schema, stream_order_schema, stream_status_schema, offer_schema, roster_schema,
    identity_schema;
