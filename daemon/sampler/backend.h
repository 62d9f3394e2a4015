/* What a vendor's back end gives the sampler, and what it may call in return.
 *
 * A back end finds GPUs, describes the sources of each, and reads a source when told. The core owns
 * threads, timing, the choice between sources, and all talk with the daemon. A back end keeps its
 * state until the process ends: nothing is ever closed.
 *
 * The threads: one runs `open` and then every `scan`; one for each GPU runs its `attach`, reads and
 * `detach`, and another its `identify`; one runs `listen`. They run side by side, so what they
 * share is constant after `open`, or locked. Never hold a lock across a vendor call: one hung GPU
 * would stop the rest.
 *
 * The core copies all text and structures that it is given. A reason is for people: it names the
 * cause and any remedy, starts in lower case and has no full stop. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/base/clock.h"
#include "proto/catalogue.h"
#include "proto/records.h"
#include "proto/sampling.h"
#include "proto/vendors.h"

#define PRINTF_LIKE(index) __attribute__((format(printf, index, (index) + 1)))

#define CALL_TIMEOUT_NS (2 * NS_PER_S)        /* for an ordinary vendor call */
#define FIRST_CALL_TIMEOUT_NS (30 * NS_PER_S) /* a GPU may have to wake and load its firmware */
#define START_TIMEOUT_NS (60 * NS_PER_S)      /* for starting a library, which may wake every GPU */

struct host;        /* the sampler, as a back end sees it */
struct sampled_gpu; /* one GPU, on its own thread */
struct reading;     /* one read of one source */

struct backend {
    const char *vendor;

    /* Loads the library, and sets *state for the other operations. A negative errno, after
     * host_set_reason, means that this vendor cannot be sampled at all: -ENOENT or -ENODEV if the
     * host may simply have none of its hardware. */
    int (*open)(struct host *host, void **state);

    /* Calls host_add_gpu for every GPU present: after `open`, then every few seconds, so keep it
     * cheap. A GPU that is left out is lost until a later scan has it. Gives 0; -ESTALE if only a
     * fresh process can see what changed, which ends this one at the price of a short gap for all
     * its GPUs; or another negative errno, after which no GPU counts as left out. */
    int (*scan)(void *state, struct host *host);

    /* Calls gpu_add_source for each way to read the GPU, and gpu_lacks for what it cannot have.
     * `device` is this thread's own copy of what host_add_gpu was last given, to change at will
     * until `detach`. After gpu_lost and a negative errno, it is tried again every second. */
    int (*attach)(void *state, struct sampled_gpu *gpu, void *device);

    /* Optional. Why no source may be read just now, or NULL. It is asked before each read. */
    const char *(*obstacle)(const void *device);

    /* Optional. Frees what `attach` and the reads allocated in `device`, also if `attach`
     * failed. */
    void (*detach)(void *device);

    /* Optional. Waits for the driver's events and passes them to host_event. It is called again
     * and again, until it gives a negative errno. It has no deadline. */
    int (*listen)(void *state, struct host *host);

    /* Optional. The vendor's second back end, for its sampler of hardware counters. */
    const struct backend *counting;

    /* For a sampler of hardware counters: see counters/counters.h. */
    const struct counter_operations *counters;
};

/* For `open` and `scan`. */

/* The N of --simulate. */
int64_t host_simulated(const struct host *host);

/* What earlier samplers have learnt of the GPU with this index in the roster: as in setup_message's
 * `known`. NULL past the last. */
const struct gpu_record *host_known_gpu(const struct host *host, size_t index);

/* Whether the daemon waits for this scan, which must then not rely on what earlier ones found. */
bool host_scan_is_asked(const struct host *host);

/* What was loaded, with its version. */
void host_set_library(struct host *host, const char *format, ...) PRINTF_LIKE(2);

/* Why there are no GPUs, or not all. A reason given in `open` stays; one given in a scan replaces
 * it until the next scan. */
void host_set_reason(struct host *host, const char *format, ...) PRINTF_LIKE(2);

/* The core fills in the record's `vendor`. With a `reason`, the GPU is listed but not attached.
 * With a `kind` it is a CPU or the host, which is sampled like a GPU but is never taken for one.
 * `device` is the back end's handle, of `size` bytes. When a later scan gives other bytes, the GPU
 * is attached anew, so clear any padding. Gives 0 or a negative errno. */
int host_add_gpu(struct host *host, const struct gpu_record *record, const void *device,
                 size_t size);

/* For a library that numbers its GPUs, and must call each to learn which it is. */
struct backend_roster {
    const char *noun; /* with the number, what a GPU is called until it has answered */
    size_t count;
    text_list addresses, nodes; /* as in roster_message */
    text_list refused;          /* see device_files.h; `count` includes them */

    /* Asks one GPU, and keeps the answer in `state`. It may return long after the scan. */
    void (*identify)(void *state, size_t index);
};

/* Runs `identify` on a thread for each GPU, and waits for them. It skips a GPU that is set aside or
 * has another sampler, and stops waiting for one that gets another. Gives 0 or a negative errno. */
int host_identify(struct host *host, const struct backend_roster *roster);

/* Whether the daemon has given the GPU with this index in the roster to another sampler. */
bool host_leaves_out(struct host *host, const char *noun, size_t index);

/* As host_add_gpu, for a GPU of the roster. */
int host_add_identified(struct host *host, size_t index, const struct gpu_record *record,
                        const void *device, size_t size);

/* For a GPU of the roster that is broken and cannot say which it is. It keeps its number. */
void host_add_broken(struct host *host, size_t index, const char *reason);

/* From any thread. Copies the processes that the daemon names into `roots`, and gives 1 if they
 * differ from what it held; else 0 or -ENOMEM. */
int host_take_roots(struct host *host, process_root_array *roots);

/* From any thread. A `time` of 0 stands for now. */
void host_event(struct host *host, const struct event_record *event);

/* For `attach`. */

/* How a source measures one metric. Members are as in series_record; most may stay zero. */
struct sensor {
    enum metric metric;
    bool accumulator; /* a raw counter, of a rate or a running total. Readers handle its wrap. */
    bool characterised;
    double wrap, rate_max;
    int64_t window_ns, lag_ns;
    double smoothing;
};

/* One vendor call or file, or a few that belong together. */
struct source {
    const char *name; /* for people and the watchdog table: short, and unique on this GPU */

    /* Reports each metric with one of the reading_ functions. Saying nothing of a metric means
     * that it has no new value. `device` is the one that `attach` had. */
    void (*read)(struct reading *reading, void *device);
    intptr_t argument; /* for reading_argument, where sources share a `read` */

    int64_t cost_ns;    /* CPU time of a read; one above 50 µs is held to 0.04% of a core */
    int64_t period_ns;  /* how often the hardware updates it; 0 if continuously or unknown */
    int64_t rest_ns;    /* the least time between reads, for a value that is seldom needed */
    int64_t hurried_ns; /* if not 0, it replaces both limits when less than the default is asked */
    int64_t buffer_ns;  /* how far back the driver keeps samples for reading_at; 0 if it does not */
    int64_t timeout_ns; /* 0 for CALL_TIMEOUT_NS */
    int64_t longest_ns; /* the most time between reads, if `read` itself follows a wrap; else 0 */
    bool unsteady;      /* some updates come late, so it takes two reads a period to see them all */

    const struct sensor *sensors;
    size_t sensor_count;
};

/* For the initialiser of a source: SENSORS({.metric = METRIC_BUSY}, {.metric = METRIC_CLOCK}). */
#define SENSORS(...)                                                                               \
    .sensors = (const struct sensor[]){__VA_ARGS__},                                               \
    .sensor_count = sizeof((const struct sensor[]){__VA_ARGS__}) / sizeof(struct sensor)

/* Several sources may offer one metric: add the best first. The first that is neither set aside nor
 * reporting the metric absent serves it. So when one fails, the next takes over at once, and the
 * better one is tried again every few seconds. If all fail, all go on being read, and the first
 * one's reason is shown. Running out of memory here fails the attach; there is nothing to check. */
void gpu_add_source(struct sampled_gpu *gpu, const struct source *source);

/* Adds a partition of the GPU, such as a MIG slice, which lasts until `detach`. Add its sources to
 * the result, under names that the GPU's own do not have. They are read on the GPU's thread, and
 * are given `device`. Gives NULL without memory, which fails the attach. */
struct sampled_gpu *gpu_add_partition(struct sampled_gpu *gpu, const char *id, const char *name,
                                      void *device);

const char *gpu_id(const struct sampled_gpu *gpu);

/* The reason for a metric that no source offers. */
void gpu_lacks(struct sampled_gpu *gpu, enum metric metric, const char *format, ...) PRINTF_LIKE(3);

/* The whole GPU cannot be read. From `attach`, or with reading_gpu from a read, after which the
 * core detaches it and tries `attach` again. */
void gpu_lost(struct sampled_gpu *gpu, const char *format, ...) PRINTF_LIKE(2);

/* For a source's `read`. A report of a metric that is not wanted from this source is ignored. */

struct sampled_gpu *reading_gpu(const struct reading *reading);
intptr_t reading_argument(const struct reading *reading);

/* Whether an earlier read of this source has given a value since `attach`. */
bool reading_source_has_worked(const struct reading *reading);

/* Whether this read should ask the vendor for this metric. */
bool reading_wants(const struct reading *reading, enum metric metric);

/* A value in the catalogue's unit, stamped by the core. A value outside the catalogue's
 * plausible range makes the metric absent instead. */
void reading_value(struct reading *reading, enum metric metric, double value);

/* The same for `raw` times `scale`, from a field of `bits` bits in which all ones means absent. */
void reading_raw(struct reading *reading, enum metric metric, uint64_t raw, int bits, double scale);

/* The values that follow were taken at `time`, on our clock. A buffered source reports all that
 * the driver holds, oldest first; the core drops what it has had, and notices what was missed. */
void reading_at(struct reading *reading, int64_t time);

/* For a source whose pace has changed. What this read reports is recorded as before. Then `source`,
 * which must last until then, replaces the description, and it is read again at once. */
void reading_change_source(struct reading *reading, const struct source *source);

/* A read lists every process on the GPU: one that it leaves out has ended. Values for the same pid
 * add up. NAN lists a process that has no value this time. */
void reading_process(struct reading *reading, enum metric metric, int64_t pid, double value);

struct process_identity {
    int64_t pid;
    const char *name; /* must last until the next read */
    int64_t started;  /* when its accumulators were 0; 0 if that is not known */
};

/* The same for a source that lists each process once, and knows more of it. */
void reading_named_process(struct reading *reading, enum metric metric,
                           const struct process_identity *process, double value);

/* This source has no value for the metric just now; or, with reading_failed, for any that this read
 * has not yet reported. */
void reading_absent(struct reading *reading, enum metric metric, const char *format, ...)
    PRINTF_LIKE(3);
void reading_failed(struct reading *reading, const char *format, ...) PRINTF_LIKE(2);

/* Notes on the watchdog table, by which the daemon tells what crashed or hung.
 *
 * The core notes each `open`, `scan`, `attach` and `read` as a whole, and skips those that are set
 * aside. Within one, give a risky call a note of its own if there is a way on without it: starting
 * a library that has a fall-back, or asking one GPU for its name. `gpu` is its id, another key that
 * lasts, or "" for the library as a whole.
 *
 * call_begin gives NULL: make the call, then call_end. Or it gives the reason why this call is set
 * aside, valid until the thread's next call_begin: make neither. These notes do not nest. */
const char *call_begin(const char *gpu, const char *name, int64_t timeout_ns);
void call_end(void);
