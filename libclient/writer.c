#include "libclient/writer.h"

#include <sys/syscall.h>

#include "libclient/guard.h"
#include "libclient/session.h"
#include "proto/base/text.h"

/* The eighths of a ring that events with unlisted names may fill. The rest is kept for listed
 * names, and for a new name that does not look like the flood before it. */
#define FLOOD_EIGHTHS 6
#define UNLISTED_EIGHTHS 7

/* What one event takes in a ring: any `head` with its text, and then `body_slots` of `body`. */
struct message {
    struct pool_event head; /* a mark or a prefix; of kind 0 if there is none */
    const char *text;
    struct pool_event body[3];
    size_t body_slots;
    unsigned eighths; /* of a ring that it may fill */
};

void writer_init(struct writer *writer, struct recorder *recorder)
{
    *writer = (struct writer){
        .recorder = recorder,
        .pool = recorder->pool,
        .thread = (pid_t)syscall(SYS_gettid),
        .cycles = recorder->offer.cycles,
    };
}

void writer_deinit(struct writer *writer)
{
    while (writer->depth + writer->excess > 0)
        writer_pop_slowly(writer);
    if (writer->ring.state)
        recorder_return_ring(writer->recorder, writer->ring.number);
    recorder_release(writer->recorder);
    *writer = (struct writer){0};
}

/* A thread takes no ring while it has pushes open, since a stack must hold the outermost. */
static void writer_borrow_ring(struct writer *writer)
{
    int number =
        writer->ring.state || writer->excess > 0 ? -1 : recorder_borrow_ring(writer->recorder);
    if (number < 0)
        return;
    ring_init(&writer->ring, writer->pool, number);
    writer->depth_max = POOL_DEPTH_MAX;
}

static size_t message_slots(const struct message *message)
{
    return (message->head.kind ? 1 + pool_text_slots(message->head.length) : 0) +
           message->body_slots;
}

static void message_put(const struct message *message, struct ring *ring)
{
    if (message->head.kind) {
        *ring_next_slot(ring) = message->head;
        ring_put_bytes(ring, message->text, message->head.length);
    }
    for (size_t i = 0; i < message->body_slots; i++)
        *ring_next_slot(ring) = message->body[i];
}

static void ring_put_switch(struct ring *ring, unsigned from, uint64_t position)
{
    *ring_next_slot(ring) =
        (struct pool_event){.kind = POOL_SWITCH, .other_ring = from, .position = position};
}

static bool writer_send_own(struct writer *writer, const struct message *message, bool *wake)
{
    struct ring *ring = &writer->ring;
    bool returns = writer->shared_until != 0;
    if (!ring->state)
        return false;

    bool room = ring_has_room(ring, returns + message_slots(message), message->eighths, wake);
    if (room && returns)
        ring_put_switch(ring, POOL_SHARED_RING, writer->shared_until);
    if (room) {
        message_put(message, ring);
        writer->shared_until = 0;
    }
    ring_publish(ring, writer->depth); /* also without room, for the push that has ended */
    return room;
}

/* Call it inside a guard. */
static bool writer_send_shared(struct writer *writer, const struct message *message, bool *wake)
{
    struct ring *shared = &writer->recorder->shared;
    bool leaves = writer->ring.state && writer->shared_until == 0;
    pthread_mutex_lock(&writer->recorder->shared_lock);
    bool room = ring_has_room(shared, leaves + message_slots(message), message->eighths, wake);
    if (room) {
        if (leaves)
            ring_put_switch(shared, writer->ring.number, writer->ring.written);
        message_put(message, shared);
        ring_publish(shared, 0);
        writer->shared_until = shared->written;
        writer->ring.limit = 0; /* so that writer_pop does not write without a switch */
    }
    pthread_mutex_unlock(&writer->recorder->shared_lock);
    return room;
}

/* Writes an event or counts its drop, and publishes the depth of the stack either way. */
static void writer_send(struct writer *writer, const struct message *message)
{
    bool wake = false;
    writer_borrow_ring(writer);
    bool sent = writer_send_own(writer, message, &wake);
    if (sent && !wake)
        return;

    /* Plain events that fill a large ring come faster than the daemon reads. In the shared ring
     * they would only cost the other threads' events too. */
    bool may_share = !writer->ring.state || writer->ring.number >= POOL_LARGE_RINGS ||
                     message->head.kind == POOL_PREFIX;
    if (!may_share && !wake) {
        recorder_count_drop(writer->recorder, DROP_RING_FULL);
        return;
    }

    GUARD(guard);
    if (!sent && !(may_share && guard.entered && writer_send_shared(writer, message, &wake)))
        recorder_count_drop(writer->recorder, guard.entered ? DROP_RING_FULL : DROP_REENTERED);
    if (wake && guard.entered)
        session_wake();
}

/* Gives a slot to fill and publish if an event needs nothing but a slot that is known to be free;
 * else NULL. The caller builds the event in place, as a copy would double the cost of a call. */
static inline struct pool_event *writer_take_slot(struct writer *writer, const struct name *name)
{
    struct ring *ring = &writer->ring;
    return LIKELY(name->listed && ring->written < ring->limit) ? ring_next_slot(ring) : NULL;
}

/* `prefix` is of kind 0 unless the event needs one whatever its name. */
static void writer_send_event(struct writer *writer, struct pool_event prefix,
                              struct pool_event event, const struct name *name,
                              const union pool_detail *detail)
{
    event.name = name->number;
    struct message message = {
        .head = prefix, .body = {event}, .body_slots = 1, .eighths = RING_EIGHTHS};
    if (detail)
        memcpy(&message.body[message.body_slots++], detail, sizeof(*detail));
    if (detail && event.kind == POOL_KERNEL && event.shaped)
        memcpy(&message.body[message.body_slots++], detail + 1, sizeof(*detail));
    if (!name->listed) {
        message.head.kind = POOL_PREFIX;
        message.head.length = name->length;
        message.text = name->text;
        message.eighths = flood_detector_count(&writer->flood, event.kind, name) ? FLOOD_EIGHTHS
                                                                                 : UNLISTED_EIGHTHS;
    }
    writer_send(writer, &message);
}

__attribute__((noinline)) static void writer_send_named(struct writer *writer,
                                                        struct pool_event event,
                                                        const struct name *name, uint32_t depth)
{
    struct pool_event prefix = {.kind = depth > POOL_DEPTH_MAX ? POOL_PREFIX : 0,
                                .wide_depth = depth};
    writer_send_event(writer, prefix, event, name, NULL);
}

/* The result lasts until the next call. */
static inline const struct name *writer_name(struct writer *writer, const char *text)
{
    struct name *cached = name_cache_entry(&writer->names, text);
    if (LIKELY(name_matches(cached, text)))
        return cached;
    struct name name = names_intern(&writer->recorder->names, writer->pool, text);
    struct name *kept = name.listed ? cached : &writer->unlisted_name;
    *kept = name;
    return kept;
}

/* Writes a range that ends now, if it is wanted. */
static inline void writer_send_range(struct writer *writer, const struct open_range *range)
{
    uint64_t end = pool_tick(writer->cycles);
    if (pool_is_quiet(writer->pool, range->start))
        return;

    struct pool_event spare,
        *slot = range->depth <= POOL_DEPTH_MAX ? writer_take_slot(writer, &range->name) : NULL;
    *(slot ?: &spare) = (struct pool_event){.kind = POOL_RANGE,
                                            .depth = range->depth,
                                            .name = range->name.number,
                                            .thread = range->thread,
                                            .tick = end,
                                            .start = range->start};
    if (slot)
        ring_publish(&writer->ring, writer->depth);
    else
        writer_send_named(writer, spare, &range->name, range->depth);
}

/* Gives the range's handle in the recorder's `open`, or 0 after counting a drop. */
static inline uint64_t writer_open(struct writer *writer, const struct name *name, uint32_t depth)
{
    struct open_range range = {
        .name = *name, .thread = writer->thread, .depth = depth, .outer = writer->innermost};
    uint64_t handle =
        depth > 0 && writer->dropped > 0
            ? 0
            : open_ranges_begin(&writer->recorder->open, writer->pool, writer->cycles, &range);
    if (handle == 0)
        recorder_drop(writer->recorder, depth > POOL_DEPTH_MAX ? DROP_TOO_DEEP : DROP_TOO_MANY_OPEN,
                      pool_tick(writer->cycles));
    return handle;
}

/* Gives the `outer` of the range that it has ended, or 0. */
static inline uint64_t writer_close(struct writer *writer, uint64_t handle)
{
    struct open_range range;
    if (!open_ranges_end(&writer->recorder->open, writer->pool, handle, &range))
        return 0;
    writer_send_range(writer, &range);
    if (!range.name.listed)
        open_ranges_free_text(&writer->recorder->open, range.text);
    return range.outer;
}

void writer_push_slowly(struct writer *writer, const char *text)
{
    const struct name *name = writer_name(writer, text);
    writer_borrow_ring(writer);
    bool stacked = writer->depth < writer->depth_max;
    if (stacked && name->listed) {
        writer_stack(writer, pool_tick(writer->cycles), pool_tag(writer->thread, 0, name->number));
        return;
    }

    uint64_t handle = writer_open(writer, name, writer->depth + writer->excess + 1);
    writer->innermost = handle ?: writer->innermost;
    if (stacked) {
        writer_stack(writer, handle != 0, 0); /* the start tells the pop whether there is a range */
    } else {
        writer->excess++;
        writer->dropped += handle == 0;
    }
}

/* The handle of the range from writer_nest at that depth of the stack, or 0. */
static inline uint64_t writer_nested_at(const struct writer *writer, unsigned depth)
{
    if (depth == 0 || writer->excess > 0)
        return 0;
    const struct pool_open *open = &writer->ring.state->stack[depth - 1];
    return open->tag == 0 && open->start >= POOL_OPENS ? open->start : 0;
}

/* Takes the ranges from writer_nest off the top of the stack, down to `depth`. Those that are still
 * open outlast the range around them, so they go on as ranges that nest in nothing. */
static inline void writer_unstack_nested(struct writer *writer, unsigned depth)
{
    for (uint64_t top; writer->depth > depth && (top = writer_nested_at(writer, writer->depth));) {
        if (open_ranges_hold(&writer->recorder->open, top))
            pool_extension(writer->pool)->opens[top % POOL_OPENS].depth = 0;
        writer->depth--;
    }
}

void writer_pop_slowly(struct writer *writer)
{
    writer_unstack_nested(writer, 0);
    if (writer->excess > 0) {
        writer->excess--;
        if (writer->dropped > 0)
            writer->dropped--;
        else
            writer->innermost = writer_close(writer, writer->innermost);
        return;
    }
    if (writer->depth == 0)
        return;

    const struct pool_open *open = &writer->ring.state->stack[--writer->depth];
    uint64_t tag = open->tag, start = open->start;
    if (tag != 0)
        writer_send_range(
            writer, &(struct open_range){.name = {.number = pool_tag_name(tag), .listed = true},
                                         .thread = writer->thread,
                                         .depth = writer->depth + 1,
                                         .start = start});
    else if (start != 0)
        writer->innermost = writer_close(writer, writer->innermost);
    ring_publish(&writer->ring, writer->depth);
}

/* The application's handles are mixed with this, so that no other pool's is taken for one. The
 * lowest bit of the generation stays as it is, so no handle is 0. */
static uint64_t writer_salt(const struct writer *writer)
{
    return (uint64_t)writer->recorder->offer.token * 2 * POOL_OPENS;
}

__attribute__((flatten)) uint64_t writer_begin(struct writer *writer, const char *name)
{
    uint64_t handle = writer_open(writer, writer_name(writer, name), 0);
    return handle != 0 ? handle ^ writer_salt(writer) : 0;
}

__attribute__((flatten)) void writer_end(struct writer *writer, uint64_t handle)
{
    /* A wrong handle must not end a push, whose thread would then lose its place. */
    handle ^= writer_salt(writer);
    if (pool_extension(writer->pool)->opens[handle % POOL_OPENS].depth == 0)
        writer_close(writer, handle);
}

void writer_end_weighted(struct writer *writer, uint64_t handle, double weight)
{
    struct open_ranges *open = &writer->recorder->open;
    struct open_range range;
    handle ^= writer_salt(writer);
    if (pool_extension(writer->pool)->opens[handle % POOL_OPENS].depth != 0 ||
        !open_ranges_end(open, writer->pool, handle, &range))
        return;

    struct pool_event prefix = {.kind = POOL_PREFIX, .weighted = 1, .weight = weight};
    struct pool_event event = {.kind = POOL_RANGE,
                               .thread = range.thread,
                               .tick = pool_tick(writer->cycles),
                               .start = range.start};
    if (!pool_is_quiet(writer->pool, range.start))
        writer_send_event(writer, prefix, event, &range.name, NULL);
    if (!range.name.listed)
        open_ranges_free_text(open, range.text);
}

/* Whether a range of `task` can go on the stack now. If so, the task owns the stack from there. */
static bool writer_admit_task(struct writer *writer, const void *task)
{
    /* A range keeps its place if it ends on another thread, or below a push. */
    for (uint64_t top; (top = writer_nested_at(writer, writer->depth)) &&
                       !open_ranges_hold(&writer->recorder->open, top);)
        writer->depth--;

    if (UNLIKELY(!writer->ring.state))
        writer_borrow_ring(writer);
    if (writer->excess > 0 || writer->depth == writer->depth_max)
        return false;
    if (!writer->task || writer->depth < writer->task_depth) {
        writer->task = task;
        writer->task_depth = writer->depth + 1;
    }
    return writer->task == task;
}

/* Every range from Python goes through this and writer_unnest, so what they call is inlined. */
__attribute__((flatten)) uint64_t writer_nest(struct writer *writer, const char *name,
                                              const void *task)
{
    unsigned depth = writer_admit_task(writer, task) ? writer->depth + 1 : 0;
    uint64_t handle = writer_open(writer, writer_name(writer, name), depth);
    if (handle == 0)
        return 0;
    if (depth > 0)
        writer_stack(writer, handle, 0);
    return handle ^ writer_salt(writer);
}

__attribute__((flatten)) void writer_unnest(struct writer *writer, uint64_t handle)
{
    handle ^= writer_salt(writer);
    writer_close(writer, handle);
    for (unsigned depth = writer->depth; depth > 0; depth--) {
        if (writer_nested_at(writer, depth) == handle) {
            writer_unstack_nested(writer, depth - 1);
            break;
        }
    }
}

void writer_discard(struct writer *writer, uint64_t handle)
{
    struct open_ranges *open = &writer->recorder->open;
    struct open_range range;
    if (open_ranges_end(open, writer->pool, handle ^ writer_salt(writer), &range) &&
        !range.name.listed)
        open_ranges_free_text(open, range.text);
    writer_unnest(writer, handle);
}

void writer_stacks(struct writer *writer, const void *record, uint16_t size)
{
    struct message message = {
        .head = {.kind = POOL_STACKS, .length = size}, .text = record, .eighths = RING_EIGHTHS};
    writer_send(writer, &message);
}

void writer_mark(struct writer *writer, const char *text)
{
    if (!writer->recorder->offered)
        return;
    uint64_t tick = pool_tick(writer->cycles);
    size_t length = text_cut(text, strnlen(text, POOL_TEXT_MAX + 1), POOL_TEXT_MAX);
    struct ring *ring = &writer->ring;
    if (LIKELY(ring->written + 1 + pool_text_slots(length) <= ring->limit)) {
        *ring_next_slot(ring) = (struct pool_event){
            .kind = POOL_MARK, .length = length, .thread = writer->thread, .tick = tick};
        ring_put_bytes(ring, text, length);
        ring_publish(ring, writer->depth);
        return;
    }
    struct message message = {
        .head = {.kind = POOL_MARK, .length = length, .thread = writer->thread, .tick = tick},
        .text = text,
        .eighths = RING_EIGHTHS};
    writer_send(writer, &message);
}

void writer_number(struct writer *writer, enum pool_event_kind kind, const char *name,
                   double number)
{
    uint64_t tick = pool_tick(writer->cycles);
    if (pool_is_quiet(writer->pool, tick))
        return;
    const struct name *known = writer_name(writer, name);
    struct pool_event spare, *slot = writer_take_slot(writer, known);
    *(slot ?: &spare) = (struct pool_event){.kind = kind,
                                            .name = known->number,
                                            .thread = writer->thread,
                                            .tick = tick,
                                            .number = number};
    if (slot)
        ring_publish(&writer->ring, writer->depth);
    else
        writer_send_named(writer, spare, known, 0);
}

void writer_work(struct writer *writer, struct pool_event event, const char *name,
                 const union pool_detail *detail, const struct transfer *copy)
{
    struct pool_event prefix = {0};
    if (copy)
        prefix =
            (struct pool_event){.kind = POOL_PREFIX, .pinned = copy->pinned, .bytes = copy->bytes};
    writer_send_event(writer, prefix, event, writer_name(writer, name), detail);
}
