/* One thread's end of a pool. What a warm push and pop need is inline; the rest is in writer.c. */
#pragma once

#include "libclient/environment.h"
#include "libclient/flood_detector.h"
#include "libclient/recorder.h"

#define LIKELY(condition) __builtin_expect(!!(condition), true)
#define UNLIKELY(condition) __builtin_expect(!!(condition), false)

/* A zeroed one has no recorder.
 *
 * A push lies on the stack of the thread's ring. If its name is not listed, that entry has no tag
 * and the range is in the recorder's `open`. Pushes beyond the stack, which are all those of a
 * thread without a ring, are only there.
 *
 * A range from writer_nest is in `open` too, so that any thread can end it. It holds a place on the
 * stack, with no tag and with its handle as the start, so that pushes nest in it. */
struct writer {
    struct recorder *recorder; /* a reference */
    struct pool *pool;
    struct ring ring;   /* borrowed when first needed */
    uint64_t excess;    /* open pushes beyond the stack */
    unsigned depth;     /* open pushes on the stack */
    unsigned depth_max; /* 0 without a ring */
    uint32_t thread;
    bool cycles;

    uint64_t innermost; /* the handle of the latest push that is in the recorder's `open` */
    uint64_t dropped;   /* the innermost pushes of `excess` for which there was no room */
    uint64_t
        shared_until; /* where the latest event ends in the shared ring; 0 if it is not there */
    const void *task; /* owns the stack from `task_depth` up; see gpureel_tracing_nest */
    unsigned task_depth;
    struct name unlisted_name; /* the latest that was looked up */
    struct name_cache names;
    struct flood_detector flood;

    /* For adapters. */
    bool role_known;
    enum thread_role role;
    struct environment_place collection; /* where this thread last saw PTI_ENABLE_COLLECTION */
};

/* Takes over a reference to `recorder`. */
void writer_init(struct writer *writer, struct recorder *recorder);

/* Ends the thread's open ranges, and gives back its ring and its reference. */
void writer_deinit(struct writer *writer);

uint64_t writer_begin(struct writer *writer, const char *name);
void writer_end(struct writer *writer, uint64_t handle);
void writer_end_weighted(struct writer *writer, uint64_t handle, double weight);
uint64_t writer_nest(struct writer *writer, const char *name, const void *task);
void writer_unnest(struct writer *writer, uint64_t handle);
void writer_discard(struct writer *writer, uint64_t handle);
void writer_stacks(struct writer *writer, const void *record, uint16_t size);
void writer_mark(struct writer *writer, const char *text);
void writer_number(struct writer *writer, enum pool_event_kind kind, const char *name,
                   double number);

/* Writes a kernel, a copy, a span or a call. A `shaped` kernel has two details. */
void writer_work(struct writer *writer, struct pool_event event, const char *name,
                 const union pool_detail *detail, const struct transfer *copy);

/* These two handle every case, also those that writer_push and writer_pop do inline. */
void writer_push_slowly(struct writer *writer, const char *text);
void writer_pop_slowly(struct writer *writer);

static inline void writer_stack(struct writer *writer, uint64_t start, uint64_t tag)
{
    unsigned depth = writer->depth;
    struct pool_open *open = &writer->ring.state->stack[depth];
    atomic_store_explicit(&open->start, start, memory_order_relaxed);
    atomic_store_explicit(&open->tag, tag, memory_order_release);
    writer->depth = depth + 1;
    ring_publish(&writer->ring, depth + 1);
}

static inline void writer_push(struct writer *writer, const char *text)
{
    const struct name *name = name_cache_entry(&writer->names, text);
    if (LIKELY(name_matches(name, text) && writer->depth < writer->depth_max))
        writer_stack(writer, pool_tick(writer->cycles), pool_tag(writer->thread, 0, name->number));
    else
        writer_push_slowly(writer, text);
}

static inline void writer_pop(struct writer *writer)
{
    unsigned depth = writer->depth;
    struct ring *ring = &writer->ring;
    uint64_t tag = 0;
    if (LIKELY(writer->excess == 0 && depth > 0 && ring->written < ring->limit))
        tag = atomic_load_explicit(&ring->state->stack[depth - 1].tag, memory_order_relaxed);
    if (UNLIKELY(tag == 0)) {
        writer_pop_slowly(writer);
        return;
    }

    uint64_t end = pool_tick(writer->cycles);
    uint64_t start =
        atomic_load_explicit(&ring->state->stack[depth - 1].start, memory_order_relaxed);
    if (!pool_is_quiet(writer->pool, start))
        *ring_next_slot(ring) = (struct pool_event){.kind = POOL_RANGE,
                                                    .depth = depth,
                                                    .name = pool_tag_name(tag),
                                                    .thread = pool_tag_thread(tag),
                                                    .tick = end,
                                                    .start = start};
    writer->depth = depth - 1;
    ring_publish(ring, depth - 1);
}
