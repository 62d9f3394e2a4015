/* What libgpureel offers to its adapters and its Python extension, mostly for tracing kernels. It
 * is private: it is not installed, and may change with any release, since the adapters are built
 * with the library.
 *
 * Every function is thread-safe and never waits, but see collection_await_daemon. A launch is
 * stamped on the thread that makes it; any thread may settle it later. */
#pragma once

#include "proto/pool.h"
#include "proto/tracers.h"

#pragma GCC visibility push(default)

/* A launch, or the start of a call. A zeroed one is not wanted, and settling it does nothing. */
struct launch {
    uint64_t tick;
    uint32_t pool; /* tells which one it was stamped for, since a close or a fork may follow */
    uint32_t thread;
    uint8_t role;
    bool awaited;
};

/* What a device did. */
struct work {
    const char *name;
    const struct pool_device *device; /* zeroed beyond its texts */
    uint32_t queue;                   /* tells a device's streams apart */
    int64_t start, end;               /* as clock_now() */
    const struct transfer *copy;      /* NULL for a kernel */
    struct kernel_shape shape;        /* of a kernel */
    bool is_span;                     /* it is a range's time on the device, and no kernel */
};

/* True the first time in a process, so that of two copies of an adapter only one records. */
bool gpureel_tracing_claim(enum tracer tracer);

/* Says on stderr, now rather than at exit, if no daemon has answered the open session. */
void gpureel_tracing_tell_absence(void);

/* In a run that started paused, acts on a change of PTI_ENABLE_COLLECTION. */
void gpureel_tracing_poll(void);

/* Notes that this adapter has seen something, whether or not that is recorded. */
void gpureel_tracing_notice(enum tracer tracer);

/* gpureel_tracing_poll and gpureel_tracing_notice in one call. */
void gpureel_tracing_enter(enum tracer tracer);

/* As gpureel_tracing_enter, and stamps `launch` with this instant and thread. False, and `launch`
 * is zeroed, if what is launched now will not be recorded. */
bool gpureel_tracing_stamp(struct launch *launch, enum tracer tracer);

/* Stamps the beginning of a range that is timed on a device, as gpureel_tracing_stamp does. */
bool gpureel_tracing_stamp_span(struct launch *launch);

/* How much of a long job is traced: all of it for `first_ns` after the first launch, or up to so
 * many `kernels`; and from then on, `length_ns` in every `period_ns`. Those two are whole
 * milliseconds. */
struct trace_budget {
    int64_t first_ns, kernels;
    int64_t length_ns, period_ns;
};

/* Whether a launch that was stamped between `before` and now may be within the budget. */
bool gpureel_tracing_is_in_budget(const struct trace_budget *budget, int64_t before);

/* Counts one kernel against the budget, as gpureel_tracing_record does. */
void gpureel_tracing_charge_budget(void);

/* A process that shares its session stamps its launches in a pause too. True if this launch may be
 * left out all the same, because the pause has lasted long. Should another process have just
 * resumed, the reel gets a gap. */
bool gpureel_tracing_skip_in_pause(void);

/* Promises that the launch will be settled. If the process ends first, it counts as dropped. */
void gpureel_tracing_await(struct launch *launch);

/* These three settle a launch: with what it did, as lost, or as having done nothing. A launch can
 * do several things, as a graph does. Times that cannot be true count as a loss. */
void gpureel_tracing_record(struct launch *launch, const struct work *work);
void gpureel_tracing_drop(struct launch *launch);
void gpureel_tracing_cancel(struct launch *launch);

/* Records an API call that began at `start` and ends now. */
void gpureel_tracing_call(const struct launch *start, const char *name, int64_t result);

/* As gpureel_begin and gpureel_end, for a range that also nests in the calling thread's ranges as
 * a push does. It nests in nothing if it outlasts the range around it, or if that belongs to
 * another `task`, which is NULL outside all tasks. */
uint64_t gpureel_tracing_nest(const char *name, const void *task);
void gpureel_tracing_unnest(uint64_t range);

/* Ends such a range, or one from gpureel_begin, and does not record it. */
void gpureel_tracing_discard(uint64_t range);

/* How many of the calling thread's ranges are open and nested. */
unsigned gpureel_tracing_depth(void);

/* Records an encoded "stacks" record. One of over POOL_STACKS_MAX bytes counts as dropped. */
void gpureel_tracing_stacks(const void *record, size_t size);

#pragma GCC visibility pop
