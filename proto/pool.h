/* The pool: the memory that an application shares with the daemon.
 *
 * The application owns it, as a memfd sealed against shrinking and growing, and offers it with
 * every "open". All that the daemon needs is in it, also the names and the ranges that are still
 * open, so a late daemon, a restarted one and one whose client was killed all read the same thing.
 * Pages that were never touched cost no memory. The daemon trusts none of it.
 *
 * A range is one event, written when it ends; until then it stands on its thread's stack or in a
 * table of open ranges. So a full ring loses whole ranges and can never unbalance the nesting.
 *
 * A pool of version 1 is a struct pool. One of version 2 has a struct pool_extension behind that,
 * for what does not fit in the first part.
 *
 * Each member has one writer, which its comment names. Counts only grow, and are stored with
 * release order after what they count. All times are ticks (pool_tick). */
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>

#include "proto/base/clock.h"
#include "proto/drops.h"

#define POOL_VERSION 2

#define POOL_RINGS 256       /* threads that have a ring and a stack of their own */
#define POOL_DEPTH_MAX 255   /* ranges on a stack */
#define POOL_ASYNC_MAX 4096  /* begun ranges in version 1 */
#define POOL_NAMES_MAX 65536 /* listed names, which events give by number */
#define POOL_NAME_BYTES (8 << 20)
#define POOL_TEXT_MAX 4096    /* bytes in a name or a mark */
#define POOL_STACKS_MAX 65535 /* bytes in a POOL_STACKS */
#define POOL_REQUESTS 32768   /* pauses and resumes that are not yet in the reel */
#define POOL_DEVICES_MAX 256  /* that kernels have run on */
#define POOL_CACHE_LINE 64

/* The first threads to record are usually the busy ones, so the first rings are the largest. */
#define POOL_LARGE_RINGS 8
#define POOL_LARGE_SLOTS 131072
#define POOL_MEDIUM_RINGS 24
#define POOL_MEDIUM_SLOTS 32768
#define POOL_SMALL_SLOTS 2048
#define POOL_SLOTS                                                                                 \
    (POOL_LARGE_RINGS * POOL_LARGE_SLOTS + POOL_MEDIUM_RINGS * POOL_MEDIUM_SLOTS +                 \
     (POOL_RINGS - POOL_LARGE_RINGS - POOL_MEDIUM_RINGS) * POOL_SMALL_SLOTS)

/* The ring that threads share when they have none of their own, or that one is full. */
#define POOL_SHARED_RING POOL_RINGS
#define POOL_SHARED_SLOTS 524288

#define POOL_OPENS 262144  /* open ranges that are on no stack */
#define POOL_CHUNKS 262144 /* for the text of their names, if those are not listed */
#define POOL_CHUNK_BYTES 64
#define POOL_DROP_CAUSES 32

/* The client wakes the daemon once 1/POOL_FILLING_PART of a ring is full. The rest of the ring
 * lasts while the daemon gets a CPU and writes. */
#define POOL_FILLING_PART 4

#define POOL_NEVER_QUIET UINT64_MAX

enum pool_state {
    POOL_UNATTACHED,
    POOL_RECORDING,
    POOL_PAUSED,
    POOL_STOPPED,
};

enum pool_event_kind {
    POOL_RANGE = 1,
    POOL_MARK,
    POOL_VALUE,
    POOL_COUNT,
    POOL_KERNEL,
    POOL_COPY,
    POOL_CALL,

    /* Since version 2. A prefix gives the event after it a `wide_depth`, and with a `length` the
     * text of a name that is not listed. That text follows the prefix, as a mark's does. Every copy
     * has a prefix, with its `bytes` and `pinned`, and so does a range with a weight. */
    POOL_PREFIX,

    /* A thread has changed rings. What follows comes after the first `position` slots of the ring
     * `other_ring`, so that the reel has the thread's events in order. */
    POOL_SWITCH,

    /* The time of a range on a device's clock. It is written as a kernel is. */
    POOL_SPAN,

    /* A whole "stacks" record with times of the client's clock_now(). It follows as a mark's text
     * does. */
    POOL_STACKS,
};

/* One slot of a ring. A mark's text fills the next pool_text_slots(length) slots, and a
 * kernel, a copy or a call is followed by one pool_detail. A `shaped` kernel has a second. */
struct pool_event {
    uint8_t kind;
    union {
        uint8_t depth;    /* of a range: 1 for an outermost push, 0 for a begin */
        uint8_t role;     /* of the thread that launched a kernel or a copy: enum thread_role */
        int8_t pinned;    /* of a prefix: as in struct transfer */
        uint8_t weighted; /* of a range's prefix: 1 if it has a `weight` */
    };
    union {
        uint16_t name;
        uint16_t length; /* of a mark, or of a prefix's name */
        uint16_t other_ring;
    };
    uint32_t thread; /* the kernel's id of the thread, for a range the one that opened it */
    union {
        uint64_t tick; /* the end of a range or a call; the launch of a kernel or a copy */
        double weight; /* of a prefix */
    };
    union {
        uint64_t start;
        double number;
        uint64_t wide_depth;
        uint64_t position;
        int64_t bytes;   /* of a prefix: as in struct transfer */
        uint64_t shaped; /* of a kernel, since version 2: its shape follows its times */
    };
};

#define TRANSFER_UNKNOWN (-1)

/* What a copy moved. Either member may be TRANSFER_UNKNOWN. */
struct transfer {
    int64_t bytes;
    int8_t pinned; /* 1 if its host memory was pinned, 0 if pageable; unknown if it used none */
};

/* How a kernel was launched. A zeroed one is unknown. */
struct kernel_shape {
    uint32_t grid[3];  /* blocks, or work-groups, along x, y and z */
    uint32_t block[3]; /* threads, or work-items, in each of those */
};

union pool_detail {
    struct {
        int64_t start, end; /* on the device, as the client's clock_now(), not as ticks */
        uint32_t device;    /* a place in `devices` */
        uint32_t queue;
    };
    int64_t result; /* of a call */
    struct kernel_shape shape;
};

/* What a vendor's runtime says of a device. Texts end with a NUL, and are empty if unknown. */
struct pool_device {
    char uuid[40];
    char pci[24];
    char name[192];
};

/* A range that is open. Its writer stores `start` and then, with release order, `tag`; the daemon
 * loads them the other way round, and so knows an entry that changed under it by its late start. */
struct pool_open {
    _Atomic uint64_t start;
    _Atomic uint64_t tag; /* pool_tag(); 0 if the entry describes no range */
};

/* The same for a range that is on no stack. Its `tag` is cleared before its event is written, and
 * before its chunks are used again. */
struct pool_wide_open {
    struct pool_open range;
    _Atomic uint32_t depth;
    _Atomic uint32_t text; /* pool_text() of its name; 0 if the tag gives a listed name */
};

/* A ring outlives the thread that borrowed it: the next one carries on where it left off. */
struct pool_ring {
    /* Client: slots written << 8 | entries on `stack`. One word, so that whenever the process dies,
     * a range is on the stack or in the ring, and never in both. */
    _Alignas(POOL_CACHE_LINE) _Atomic uint64_t position;

    /* Daemon: slots whose events are in the reel, and may be overwritten. */
    _Alignas(POOL_CACHE_LINE) _Atomic uint64_t released;

    _Alignas(POOL_CACHE_LINE) struct pool_open stack[POOL_DEPTH_MAX]; /* client */
};

#define POOL_RUNNING 0x100
#define POOL_EXITED 0x200
#define POOL_FORKED 0x400
#define POOL_EXIT_STATUS 0xff

struct pool {
    /* Daemon: what began at or after this tick is not wanted, because the session is paused or
     * stopped; marks always are. It holds only while no request is under way: see pool_is_quiet. */
    _Alignas(POOL_CACHE_LINE) _Atomic uint64_t quiet_since;
    _Atomic uint64_t requests_begun;    /* client: raised before a request's tick is read */
    _Atomic uint64_t requests_written;  /* client */
    _Atomic uint64_t requests_applied;  /* daemon: `state` and `quiet_since` reflect these */
    _Atomic uint64_t requests_released; /* daemon: these are in the reel */
    _Atomic uint32_t state;             /* daemon: enum pool_state */
    _Atomic uint32_t locked;            /* daemon: requests will be ignored */
    _Atomic uint32_t started_paused;    /* daemon: the run began paused */

    _Alignas(POOL_CACHE_LINE) _Atomic uint64_t dropped; /* client, in version 1: lost events */
    _Atomic uint32_t names_written;                     /* client */
    _Atomic uint32_t rings_used;      /* client: no ring from here up was ever borrowed */
    _Atomic uint32_t async_used;      /* client: the same for `async` */
    _Atomic uint32_t devices_written; /* client */

    /* Client: launches whose events are yet to come. Those left when it goes count as dropped. */
    _Atomic uint32_t in_flight;

    _Atomic uint32_t traced; /* client: the adapters that have seen anything; see tracers.h */

    /* Client, with times as its clock_now(). From `budget_spent_at` on, launches are collected only
     * for `stretch_ms` after each multiple of `period_ms`; those two are stored first. */
    _Atomic int64_t budget_spent_at;
    _Atomic uint32_t stretch_ms, period_ms;
    _Atomic int64_t skipped_at; /* the latest launch that was left out because of a pause */

    /* Client: POOL_RUNNING from the start, or POOL_FORKED in a forked child; with POOL_EXITED its
     * status once it calls exit. A library of release 0.1.0 leaves it 0. */
    _Atomic uint32_t exit;

    /* The rest is the client's, but for each ring's `released`. */
    _Alignas(POOL_CACHE_LINE) struct pool_ring rings[POOL_RINGS];
    uint64_t requests[POOL_REQUESTS];       /* pool_request(), at its count modulo the size */
    struct pool_open async[POOL_ASYNC_MAX]; /* version 1's `opens` */
    uint32_t name_ends[POOL_NAMES_MAX]; /* name n lies in `name_bytes` between ends n - 1 and n */
    struct pool_device devices[POOL_DEVICES_MAX];
    char name_bytes[POOL_NAME_BYTES];
    _Alignas(POOL_CACHE_LINE) struct pool_event slots[POOL_SLOTS];
};

struct pool_extension {
    struct pool_ring shared; /* its stack is not used */

    /* The rest is the client's. */
    _Atomic uint64_t drops[POOL_DROP_CAUSES];              /* by enum drop_cause */
    _Alignas(POOL_CACHE_LINE) _Atomic uint32_t opens_used; /* none from here up was ever used */
    _Alignas(POOL_CACHE_LINE) struct pool_wide_open opens[POOL_OPENS];
    char chunks[POOL_CHUNKS * POOL_CHUNK_BYTES];
    struct pool_event shared_slots[POOL_SHARED_SLOTS];
};

#define POOL_BYTES (sizeof(struct pool) + sizeof(struct pool_extension))

static inline struct pool_extension *pool_extension(struct pool *pool)
{
    return (struct pool_extension *)(pool + 1);
}

/* The slots of one ring; event n is at slots[n & mask]. */
struct pool_span {
    struct pool_event *slots;
    uint64_t mask;
};

/* In both, `ring` may be POOL_SHARED_RING. */
struct pool_ring *pool_ring(struct pool *pool, unsigned ring);
struct pool_span pool_ring_span(struct pool *pool, unsigned ring);

/* Raises a count that several threads raise to at least `value`. */
static inline void pool_raise(_Atomic uint32_t *count, uint32_t value)
{
    for (uint32_t seen = *count; seen < value;)
        if (atomic_compare_exchange_weak(count, &seen, value))
            break;
}

/* Whether this kernel keeps its own time by the cycle counter, so that it is steady and equal on
 * every CPU, and this process may read it. */
bool pool_cycles_are_trusted(void);

/* A tick and clock_now() at one instant. */
void pool_anchor(bool cycles, uint64_t *tick, int64_t *time);

static inline uint64_t pool_tick(bool cycles)
{
#ifdef __x86_64__
    if (__builtin_expect(cycles, true))
        return __builtin_ia32_rdtsc();
#else
    (void)cycles;
#endif
    return (uint64_t)clock_now();
}

/* Whether an event that began at `start`, and whose own tick has been read, may be left out. A
 * resume from either side makes this false before it reads the tick at which it takes effect. */
static inline bool pool_is_quiet(const struct pool *pool, uint64_t start)
{
    if (__builtin_expect(start < atomic_load(&pool->quiet_since), true))
        return false;
    uint64_t applied = atomic_load(&pool->requests_applied);
    return applied == atomic_load(&pool->requests_begun) &&
           start >= atomic_load(&pool->quiet_since);
}

static inline uint64_t pool_position(uint64_t written, unsigned depth)
{
    return written << 8 | depth;
}

static inline uint64_t pool_position_written(uint64_t position)
{
    return position >> 8;
}

static inline unsigned pool_position_depth(uint64_t position)
{
    return position & 0xff;
}

/* `serial` is the client's to use, to tell the ranges that use one entry in turn apart. */
static inline uint64_t pool_tag(uint32_t thread, uint16_t serial, uint16_t name)
{
    return (uint64_t)thread << 32 | (uint64_t)serial << 16 | name;
}

static inline uint32_t pool_tag_thread(uint64_t tag)
{
    return (uint32_t)(tag >> 32);
}

static inline uint16_t pool_tag_name(uint64_t tag)
{
    return (uint16_t)tag;
}

/* Where a text of 1 to POOL_TEXT_MAX bytes lies in `chunks`. */
static inline uint32_t pool_text(uint32_t chunk, size_t length)
{
    return (uint32_t)length * POOL_CHUNKS + chunk;
}

static inline size_t pool_text_chunk(uint32_t text)
{
    return text % POOL_CHUNKS;
}

static inline size_t pool_text_length(uint32_t text)
{
    return text / POOL_CHUNKS;
}

static inline uint64_t pool_request(uint64_t tick, bool recording)
{
    return tick << 1 | recording;
}

static inline size_t pool_text_slots(size_t length)
{
    return (length + sizeof(struct pool_event) - 1) / sizeof(struct pool_event);
}
