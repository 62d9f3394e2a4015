/* The half of pool_reader.h that turns what was captured into records. */
#include "daemon/pools/pool_reader.h"
#include "proto/base/text.h"

#define NAMES_PER_RECORD 256

/* The most open ranges that a frame lists if no reader waits for it. The list is written whole
 * whenever it changes, so a longer list would make up most of the reel. */
#define OPEN_LISTED_MAX 4096

/* A frame beyond this size takes no more open ranges, so that it stays within REEL_FRAME_MAX. */
#define FRAME_ROOM_BYTES (24 << 20)

/* An event as it was copied from a ring, with what its prefix says. */
struct taken_event {
    struct pool_event event;
    union pool_detail detail; /* of a kernel, a copy, a span or a call */
    int64_t time;
    unsigned depth;
    double weight; /* of a range; negative if it has none */
    struct transfer transfer;
    struct kernel_shape shape;
    const char *text; /* of a mark, or of a name that is not listed */
    size_t length;
};

static int64_t drain_time(const struct pool_drain *drain, uint64_t tick)
{
    const struct pool_reader *reader = drain->reader;
    return state_times_confine(&reader->state_times, tick, ticks_to_time(&reader->ticks, tick));
}

static int name_copy(const struct pool *pool, uint32_t name, struct buffer *texts)
{
    uint32_t start = name ? __atomic_load_n(&pool->name_ends[name - 1], __ATOMIC_RELAXED) : 0;
    uint32_t end = __atomic_load_n(&pool->name_ends[name], __ATOMIC_RELAXED);
    if (end < start || end - start > POOL_TEXT_MAX || end > POOL_NAME_BYTES)
        return -EBADMSG;

    char text[POOL_TEXT_MAX];
    memcpy(text, pool->name_bytes + start, end - start);
    text_append_valid(texts, text, end - start);
    buffer_append(texts, "", 1);
    return texts->failed ? -ENOMEM : 0;
}

void pool_reader_name_innermost(const struct pool_reader *reader, struct buffer *name)
{
    const struct pool_open_range *latest = NULL;
    ARRAY_FOREACH(range, &reader->open.all)
        if (!latest || range->tick >= latest->tick)
            latest = range;
    if (latest && latest->length > 0)
        text_append_valid(name, open_range_text(&reader->open, latest), latest->length);
    else if (latest && pool_tag_name(latest->tag) < reader->names_captured)
        (void)name_copy(reader->pool, pool_tag_name(latest->tag), name);
}

static int drain_write_names(struct pool_drain *drain)
{
    struct pool_reader *reader = drain->reader;
    CLEANUP(buffer_deinit) struct buffer texts = {0};

    while (reader->names_described < reader->names_captured && drain->budget > 0) {
        uint32_t count = MIN(reader->names_captured - reader->names_described, NAMES_PER_RECORD);
        buffer_clear(&texts);
        for (uint32_t i = 0; i < count; i++) {
            int r = name_copy(reader->pool, reader->names_described + i, &texts);
            if (r < 0)
                return r;
        }

        const char *names[NAMES_PER_RECORD];
        for (size_t i = 0, at = 0; i < count; at += strlen(names[i++]) + 1)
            names[i] = buffer_text(&texts) + at;
        struct names_record record = {drain->process, reader->names_described, {names, count}};
        codec_encode(drain->out, &names_schema, &record);
        reader->names_described += count;
        drain->budget -= (int64_t)(count + pool_text_slots(texts.size));
    }
    return 0;
}

/* A name's number in the reel: `listed`, or a new number for `text` if that has a `length`. */
static int64_t drain_name(struct pool_drain *drain, unsigned listed, const char *text,
                          size_t length)
{
    return length > 0 ? event_batch_add_name(drain->batch, text, length) : listed;
}

/* Must come before any record whose names drain_name has numbered. */
static void drain_write_unlisted(struct pool_drain *drain)
{
    struct pool_reader *reader = drain->reader;
    event_batch_write_names(drain->batch, drain->out, drain->process);
    int64_t used = drain->batch->first_name - NAME_UNLISTED_FIRST;
    reader->cursor_stale |= reader->names_unlisted != used;
    reader->names_unlisted = used;
}

static void drain_write_mark(struct pool_drain *drain, const struct taken_event *taken)
{
    CLEANUP(buffer_deinit) struct buffer valid = {0};
    text_append_valid(&valid, taken->text, taken->length);
    struct mark_record record = {MAX(taken->time, drain->run_start), buffer_text(&valid),
                                 drain->process, taken->event.thread};
    codec_encode(drain->out, &mark_schema, &record);
}

static const char *text_terminate(char *text, size_t size)
{
    text[size - 1] = '\0';
    return *text ? text : NULL;
}

/* The application can change its description of a device at any time, so a copy is used. */
static void drain_write_devices(struct pool_drain *drain)
{
    struct pool_reader *reader = drain->reader;
    for (; reader->devices_described < reader->devices_captured; reader->devices_described++) {
        struct pool_device device = reader->pool->devices[reader->devices_described];
        atomic_signal_fence(memory_order_seq_cst);
        struct device_record record = {
            .process = drain->process,
            .number = reader->devices_described,
            .uuid = text_terminate(device.uuid, sizeof(device.uuid)),
            .pci = text_terminate(device.pci, sizeof(device.pci)),
            .name = text_terminate(device.name, sizeof(device.name)),
        };
        codec_encode(drain->out, &device_schema, &record);
        drain->budget -= (int64_t)pool_text_slots(sizeof(device));
    }
}

/* Copies the `count` slots at `*at`, and steps past them; false if they were not captured. */
static bool slots_take(struct pool_span span, const struct ring_cursor *cursor, uint64_t *at,
                       void *copy, size_t count)
{
    if (count > cursor->captured - *at)
        return false;
    for (size_t i = 0; i < count; i++)
        memcpy((struct pool_event *)copy + i, &span.slots[(*at)++ & span.mask],
               sizeof(struct pool_event));
    atomic_signal_fence(memory_order_seq_cst); /* so that the copy is what gets used */
    return true;
}

/* Checks where and when a kernel, a copy or a span ran, and moves its times to our clock. */
static bool detail_convert(const struct pool_reader *reader, union pool_detail *detail)
{
    return detail->device < reader->devices_captured && detail->start >= 0 &&
           detail->end >= detail->start &&
           !__builtin_add_overflow(detail->start, reader->ticks.offset, &detail->start) &&
           !__builtin_add_overflow(detail->end, reader->ticks.offset, &detail->end);
}

/* Adds a checked event to the batch, if it falls in recording time. A range counts by any part of
 * it, a call by its start, and work on a device by its launch. */
static void drain_put_event(struct pool_drain *drain, const struct taken_event *taken)
{
    const struct pool_event *event = &taken->event;
    const union pool_detail *detail = &taken->detail;
    int64_t time = taken->time, start = time;
    if (event->kind == POOL_RANGE || event->kind == POOL_CALL)
        start = MIN(drain_time(drain, event->start), time);
    if (!timeline_overlaps(drain->timeline, start, event->kind == POOL_RANGE ? time : start))
        return;

    struct record_rows *rows = &drain->batch->events[event->kind];
    int64_t name = drain_name(drain, event->name, taken->text, taken->length);
    const uint32_t *grid = taken->shape.grid, *block = taken->shape.block;
    switch (event->kind) {
    case POOL_RANGE:
        RECORD_ROWS_PUT(rows, event->thread, taken->depth, name, time, time - start);
        if (taken->weight >= 0) {
            RECORD_ROWS_PUT(&drain->batch->weights, event->thread, time);
            drain->out->failed |= ARRAY_PUSH(&drain->batch->weights.numbers, taken->weight) < 0;
        }
        break;
    case POOL_CALL:
        RECORD_ROWS_PUT(rows, event->thread, name, time, time - start, detail->result);
        break;
    case POOL_KERNEL:
        RECORD_ROWS_PUT(rows, event->thread, event->role, name, detail->device, detail->queue, time,
                        detail->start, detail->end - detail->start, grid[0], grid[1], grid[2],
                        block[0], block[1], block[2]);
        break;
    case POOL_COPY:
    case POOL_SPAN:
        RECORD_ROWS_PUT(rows, event->thread, event->role, name, detail->device, detail->queue, time,
                        detail->start, detail->end - detail->start,
                        MAX(taken->transfer.bytes, TRANSFER_UNKNOWN),
                        taken->transfer.pinned < 0 ? TRANSFER_UNKNOWN : taken->transfer.pinned > 0);
        break;
    default:
        RECORD_ROWS_PUT(rows, name, time);
        drain->out->failed |= ARRAY_PUSH(&rows->numbers, event->number) < 0;
    }
}

/* A thread has changed rings. Gives 1 if its former ring has been read up to that change, 0 if not
 * yet, or -EBADMSG. */
static int drain_take_switch(struct pool_drain *drain, const struct pool_event *event)
{
    struct pool_reader *reader = drain->reader;
    const struct ring_cursor *other = pool_reader_cursor(reader, event->other_ring);
    if (!other)
        return -EBADMSG;
    if (other->read >= event->position)
        return 1;
    uint64_t position = atomic_load(&pool_ring(reader->pool, event->other_ring)->position);
    return event->position <= pool_position_written(position) ? 0 : -EBADMSG;
}

/* The client encoded this record, which follows `at`. It gets its process and our clock here, and
 * readers check its columns. Gives what drain_take_event does, or -ENOMEM. */
static int drain_take_stacks(struct pool_drain *drain, const struct ring_cursor *cursor,
                             struct pool_span span, uint64_t at, size_t size)
{
    AUTO_FREE struct pool_event *copy = calloc(pool_text_slots(size) + 1, sizeof(*copy));
    CLEANUP(parsed_deinit) struct parsed parsed = {.values_max = POOL_STACKS_MAX};
    struct stacks_record record;
    int64_t end;
    int r = !copy ? -ENOMEM
            : !slots_take(span, cursor, &at, copy, pool_text_slots(size))
                ? -EBADMSG
                : codec_parse(&parsed, &(struct bytes){(const uint8_t *)copy, size});
    if (r < 0 || (r = codec_decode(&parsed, &stacks_schema, &record)) < 0)
        return r;
    if (record.span < 0 ||
        __builtin_add_overflow(record.time, drain->reader->ticks.offset, &record.time) ||
        __builtin_add_overflow(record.time, record.span, &end))
        return -EBADMSG;

    record.process = drain->process;
    if (timeline_overlaps(drain->timeline, record.time, end))
        codec_encode(drain->out, &stacks_schema, &record);
    return (int)(at - cursor->read);
}

/* Gives the number of slots that the event at `cursor->read` takes, 0 if it must wait for another
 * ring, or -EBADMSG. */
static int drain_take_event(struct pool_drain *drain, const struct ring_cursor *cursor,
                            struct pool_span span)
{
    struct pool_event text[POOL_TEXT_MAX / sizeof(struct pool_event) + 1];
    struct taken_event taken = {.text = (const char *)text};
    struct pool_event *event = &taken.event;
    uint64_t at = cursor->read;
    slots_take(span, cursor, &at, event, 1);
    if (event->kind == POOL_SWITCH)
        return drain_take_switch(drain, event);
    if (event->kind == POOL_STACKS)
        return drain_take_stacks(drain, cursor, span, at, event->length);

    bool prefixed = event->kind == POOL_PREFIX, is_mark = event->kind == POOL_MARK;
    taken.depth = prefixed ? (uint32_t)event->wide_depth : event->depth;
    taken.weight = prefixed && event->weighted ? event->weight : -1;
    taken.transfer = prefixed ? (struct transfer){event->bytes, event->pinned}
                              : (struct transfer){TRANSFER_UNKNOWN, TRANSFER_UNKNOWN};
    taken.length = prefixed || is_mark ? event->length : 0;
    if (taken.length > POOL_TEXT_MAX ||
        !slots_take(span, cursor, &at, text, pool_text_slots(taken.length)) ||
        !slots_take(span, cursor, &at, event, prefixed) ||
        (!is_mark && taken.length == 0 && event->name >= drain->reader->names_captured))
        return -EBADMSG;
    taken.time = drain_time(drain, event->tick);

    bool on_device =
        event->kind == POOL_KERNEL || event->kind == POOL_COPY || event->kind == POOL_SPAN;
    if (is_mark)
        drain_write_mark(drain, &taken);
    else if (event->kind < EVENT_KINDS && event_schemas[event->kind] &&
             slots_take(span, cursor, &at, &taken.detail, on_device || event->kind == POOL_CALL) &&
             slots_take(span, cursor, &at, &taken.shape,
                        event->kind == POOL_KERNEL && event->shaped) &&
             (!on_device || detail_convert(drain->reader, &taken.detail)))
        drain_put_event(drain, &taken);
    else
        return -EBADMSG;
    return (int)(at - cursor->read);
}

/* The fast path. Gives the number of plain ranges taken from `cursor->read` on, which may be 0. */
static int drain_take_plain(struct pool_drain *drain, const struct ring_cursor *cursor,
                            struct pool_span span)
{
    const struct pool_reader *reader = drain->reader;
    const volatile struct pool_event *first = &span.slots[cursor->read & span.mask];
    struct plain_stretch stretch = {.from = first->start, .names = reader->names_captured};
    if (first->kind != POOL_RANGE ||
        !ticks_find_stretch(&reader->ticks, stretch.from, &stretch.end))
        return 0;

    int64_t start = stretch_time(&stretch.end, stretch.from);
    if (!state_times_are_before(&reader->state_times, stretch.from, start) ||
        !timeline_covers(drain->timeline, start, stretch.end.time))
        return 0;
    size_t most = MIN(cursor->captured - cursor->read, (uint64_t)drain->budget);
    return (int)event_batch_add_plain(drain->batch, &stretch, span, cursor->read, most);
}

/* Reads a ring up to its capture, to a switch that must wait, or to the end of the budget. */
static int drain_take_ring(struct pool_drain *drain, unsigned ring)
{
    struct ring_cursor *cursor = pool_reader_cursor(drain->reader, ring);
    struct pool_span span = pool_ring_span(drain->reader->pool, ring);
    while (cursor->read < cursor->captured && drain->budget > 0) {
        int slots = drain_take_plain(drain, cursor, span) ?: drain_take_event(drain, cursor, span);
        if (slots <= 0)
            return slots;
        cursor->read += (uint64_t)slots;
        drain->budget -= slots;
        drain->reader->cursor_stale = true;
    }
    return 0;
}

/* Gives 1 once every ring is read up to its capture, or waits for events written after the capture.
 * Gives 0 if the budget ran out first. */
static int drain_take_rings(struct pool_drain *drain)
{
    struct pool_reader *reader = drain->reader;
    size_t count = reader->rings.count + (reader->extension != NULL);
    for (bool again = true; again;) {
        int64_t budget = drain->budget;
        bool waits = false;
        for (size_t turn = 0; turn < count; turn++) {
            size_t index = (reader->first_ring + turn) % count;
            unsigned ring = index < reader->rings.count ? (unsigned)index : POOL_SHARED_RING;
            const struct ring_cursor *cursor = pool_reader_cursor(reader, ring);
            int r = drain_take_ring(drain, ring);
            if (r < 0)
                return r;
            if (cursor->read >= cursor->captured)
                continue;
            if (drain->budget <= 0) {
                reader->first_ring = index + (turn == 0);
                return 0;
            }
            waits = true;
        }
        again = waits && drain->budget < budget;
        drain->budget -= again ? (int64_t)count : 0; /* a pass takes time too */
    }
    return 1;
}

static int64_t drain_open_name(struct pool_drain *drain, const struct pool_open_range *range)
{
    return drain_name(drain, pool_tag_name(range->tag),
                      open_range_text(&drain->reader->open, range), range->length);
}

/* Lists the first `count` of the open ranges, of which there are `total`. */
static void drain_write_open(struct pool_drain *drain, size_t count, size_t total)
{
    struct pool_reader *reader = drain->reader;
    const struct pool_open_range *open = reader->open.all.items;
    struct record_rows *rows = &drain->batch->scratch;
    if (!reader->open_stale && count == reader->open_described.count &&
        (count == 0 || memcmp(open, reader->open_described.items, count * sizeof(*open)) == 0))
        return;

    reader->open_stale = false;
    reader->open_described.count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct pool_open_range *range = &open[i];
        reader->open_stale |= ARRAY_PUSH(&reader->open_described, *range) < 0;
        if (range->length == 0 && pool_tag_name(range->tag) >= reader->names_described) {
            reader->open_stale = true;
            continue;
        }
        int64_t name = drain_open_name(drain, range);
        RECORD_ROWS_PUT(rows, pool_tag_thread(range->tag), range->depth, name,
                        drain_time(drain, range->tick));
    }
    struct open_record record = {.process = drain->process, .partial = count < total};
    drain_write_unlisted(drain);
    record_rows_write(rows, &open_schema, &record, drain->out);
}

/* How many of the open ranges the frame has room for. */
static size_t drain_count_open(const struct pool_drain *drain)
{
    const struct pool_open_ranges *open = &drain->reader->open;
    if (drain->out->size > FRAME_ROOM_BYTES)
        return 0;
    return drain->awaited ? open->all.count : MIN(open->all.count, OPEN_LISTED_MAX);
}

/* Puts each range before those that it lies in. */
static int open_range_compare_inner_first(const void *left, const void *right)
{
    const struct pool_open_range *a = left, *b = right;
    return ORDER(b->depth, a->depth) ?: ORDER(b->tick, a->tick);
}

/* Ends the ranges that were open when the process left. */
static void drain_write_unfinished(struct pool_drain *drain, int64_t left)
{
    struct pool_reader *reader = drain->reader;
    struct record_rows *rows = &drain->batch->events[POOL_RANGE];
    ARRAY_SORT(&reader->open.all, open_range_compare_inner_first);
    ARRAY_FOREACH(range, &reader->open.all) {
        int64_t start = MIN(drain_time(drain, range->tick), left);
        if ((range->length > 0 || pool_tag_name(range->tag) < reader->names_captured) &&
            timeline_overlaps(drain->timeline, start, left))
            RECORD_ROWS_PUT(rows, pool_tag_thread(range->tag), range->depth,
                            drain_open_name(drain, range), left, left - start);
    }
    drain_write_unlisted(drain);
    struct ranges_record record = {.process = drain->process, .unfinished = true};
    if (rows->count > 0)
        record_rows_write(rows, &ranges_schema, &record, drain->out);
    drain_write_open(drain, 0, 0);
}

static void drain_write_cursor(struct pool_drain *drain, int64_t never_to_come)
{
    struct pool_reader *reader = drain->reader;
    if (!reader->cursor_stale && never_to_come == 0)
        return;

    struct drop_count drops[DROP_CAUSES];
    size_t causes = 0;
    for (enum drop_cause cause = 0; cause < DROP_CAUSES; cause++) {
        int64_t count = reader->drops[cause] + (cause == DROP_IN_FLIGHT ? never_to_come : 0);
        if (count > 0)
            drops[causes++] = (struct drop_count){drop_cause_name(cause), count};
    }
    ARRAY_FOREACH(cursor, &reader->rings)
        RECORD_ROWS_PUT(&drain->batch->scratch, (int64_t)cursor->read);
    struct cursor_record record = {
        .process = drain->process,
        .dropped = reader->dropped + never_to_come,
        .drops = {drops, causes},
        .requests = (int64_t)reader->requests_read,
        .shared = (int64_t)reader->shared.read,
        .unlisted = reader->names_unlisted,
        .traced = reader->traced,
        .schedule = reader->schedule,
    };
    record_rows_write(&drain->batch->scratch, &cursor_schema, &record, drain->out);
    reader->requests_framed = reader->requests_read;
    reader->cursor_stale = false;
}

int pool_reader_drain(struct pool_reader *reader, struct pool_drain *drain, int64_t process,
                      int64_t left)
{
    drain->reader = reader;
    drain->process = process;
    int r = 1;

    if (reader->pool) {
        drain->batch->first_name = NAME_UNLISTED_FIRST + reader->names_unlisted;
        r = drain_write_names(drain);
        drain_write_devices(drain);
        if (r == 0 && reader->names_described == reader->names_captured)
            r = drain_take_rings(drain);
        drain_write_unlisted(drain);
        event_batch_write_events(drain->batch, drain->out, process);

        if (r == 1 && left && drain->out->size > FRAME_ROOM_BYTES)
            r = 0;
        if (r == 1 && left)
            drain_write_unfinished(drain, left);
        else if (r < 0)
            drain_write_open(drain, 0, 0);
        else
            drain_write_open(drain, drain_count_open(drain), reader->open.all.count);
    }
    drain_write_cursor(drain, left && r == 1 ? reader->in_flight : 0);
    return r;
}
