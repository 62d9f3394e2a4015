#include "libclient/writer.h"

#include <math.h>

#include "libclient/guard.h"
#include "libclient/session.h"
#include "proto/base/text.h"

/* How often in one lap a ring that is filling looks whether the daemon has moved on. */
#define LOOKS_PER_LAP 16

void writer_init(struct writer *writer, struct recorder *recorder)
{
    *writer = (struct writer){
        .recorder = recorder,
        .pool = recorder->pool,
        .woken_at = UINT64_MAX,
        .thread = gettid(),
        .cycles = recorder->offer.cycles,
    };
}

void writer_deinit(struct writer *writer)
{
    writer->excess = 0;
    while (writer->depth > 0)
        writer_pop(writer);
    if (writer->ring)
        recorder_return_ring(writer->recorder, writer->ring - writer->pool->rings);
    recorder_release(writer->recorder);
    *writer = (struct writer){0};
}

static bool writer_borrow_ring(struct writer *writer)
{
    int number = recorder_borrow_ring(writer->recorder);
    if (number < 0)
        return false;

    writer->span = pool_ring_span(writer->pool, number);
    writer->ring = &writer->pool->rings[number];
    writer->written = pool_position_written(writer->ring->position);
    writer->depth_max = POOL_DEPTH_MAX;
    return true;
}

bool writer_deepen(struct writer *writer)
{
    /* Pushes made without a ring need no count: they are the outermost, so their pops find an empty
     * stack. The same holds for those made before the session was opened. */
    if (writer->ring)
        writer->excess++;
    else if (writer_borrow_ring(writer))
        return true;
    recorder_drop(writer->recorder, pool_tick(writer->cycles));
    return false;
}

static void writer_wake_daemon(struct writer *writer, uint64_t released)
{
    GUARD(guard);
    if (!guard.entered)
        return;
    writer->woken_at = released;
    session_wake();
}

static bool writer_has_room(struct writer *writer, size_t slots)
{
    uint64_t released = atomic_load_explicit(&writer->ring->released, memory_order_acquire);
    uint64_t size = writer->span.mask + 1;
    uint64_t end = writer->written + slots;
    if (end - released <= size / POOL_FILLING_PART) {
        writer->limit = released + size / POOL_FILLING_PART;
        return true;
    }

    if (writer->woken_at != released)
        writer_wake_daemon(writer, released);
    if (end - released > size)
        return false;
    writer->limit = MIN(released + size, end + size / LOOKS_PER_LAP);
    return true;
}

bool writer_make_room(struct writer *writer, size_t slots)
{
    if ((writer->ring || writer_borrow_ring(writer)) && writer_has_room(writer, slots))
        return true;
    writer->pool->dropped++;
    return false;
}

uint64_t writer_begin(struct writer *writer, const char *name)
{
    const struct name *known = writer_name(writer, name);
    uint64_t handle =
        known->length > 0 ? recorder_begin(writer->recorder, writer->thread, known->number) : 0;
    if (handle == 0)
        recorder_drop(writer->recorder, pool_tick(writer->cycles));
    return handle;
}

void writer_end(struct writer *writer, uint64_t handle)
{
    uint64_t start, tag;
    if (recorder_end(writer->recorder, handle, &start, &tag) &&
        writer_range(writer, tag, 0, start, pool_tick(writer->cycles)))
        writer_publish(writer);
}

void writer_mark(struct writer *writer, const char *text)
{
    if (!writer->recorder->offered)
        return;
    uint64_t tick = pool_tick(writer->cycles);
    size_t length = text_cut(text, strnlen(text, POOL_TEXT_MAX + 1), POOL_TEXT_MAX);
    if (!writer_reserve(writer, 1 + pool_text_slots(length)))
        return;

    *writer_next_slot(writer) = (struct pool_event){
        .kind = POOL_MARK, .length = length, .thread = writer->thread, .tick = tick};
    for (size_t at = 0; at < length; at += sizeof(struct pool_event))
        memcpy(writer_next_slot(writer), text + at, MIN(length - at, sizeof(struct pool_event)));
    writer_publish(writer);
}

void writer_number(struct writer *writer, enum pool_event_kind kind, const char *name,
                   double number)
{
    uint64_t tick = pool_tick(writer->cycles);
    if (pool_is_quiet(writer->pool, tick))
        return;

    const struct name *known = writer_name(writer, name);
    if (known->length == 0 || !isfinite(number)) {
        writer->pool->dropped++;
    } else if (writer_reserve(writer, 1)) {
        *writer_next_slot(writer) = (struct pool_event){.kind = kind,
                                                        .name = known->number,
                                                        .thread = writer->thread,
                                                        .tick = tick,
                                                        .number = number};
        writer_publish(writer);
    }
}
