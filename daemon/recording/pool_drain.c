/* The half of pool_reader.h that turns what was captured into records. */
#include "daemon/recording/pool_reader.h"
#include "proto/base/text.h"

#define NAMES_PER_RECORD 256

struct draining {
    struct pool_reader *reader;
    struct pool_drain *drain;
    struct pool_scratch *scratch;
    int64_t process;
};

static struct bytes draining_finish(struct draining *draining, struct column_writer *column)
{
    return column_finish(column, &draining->drain->out->failed);
}

static int64_t draining_time(const struct draining *draining, uint64_t tick)
{
    const struct pool_reader *reader = draining->reader;
    return turns_confine(&reader->turns, tick, ticks_to_time(&reader->ticks, tick));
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
    const struct open_range *latest = NULL;
    ARRAY_FOREACH(range, &reader->open)
        if (!latest || range->tick >= latest->tick)
            latest = range;
    if (latest && pool_tag_name(latest->tag) < reader->names_captured)
        (void)name_copy(reader->pool, pool_tag_name(latest->tag), name);
}

static int draining_write_names(struct draining *draining)
{
    struct pool_reader *reader = draining->reader;
    CLEANUP(buffer_deinit) struct buffer texts = {0};

    while (reader->names_described < reader->names_captured && draining->drain->budget > 0) {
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
        struct names_record record = {draining->process, reader->names_described, {names, count}};
        codec_encode(draining->drain->out, &names_schema, &record);
        reader->names_described += count;
        draining->drain->budget -= (int64_t)(count + pool_text_slots(texts.size));
    }
    return 0;
}

static void draining_put_range(struct draining *draining, uint32_t thread, unsigned depth,
                               unsigned name, int64_t start, int64_t end)
{
    start = MIN(start, end);
    if (timeline_overlaps(draining->drain->timeline, start, end))
        ranges_put(&draining->scratch->ranges, thread, depth, name, start, end);
}

static void draining_put_number(struct draining *draining, struct number_columns *columns,
                                const struct pool_event *event, int64_t time)
{
    if (timeline_overlaps(draining->drain->timeline, time, time))
        draining->drain->out->failed |= numbers_put(columns, event->name, time, event->number) < 0;
}

static void draining_write_mark(struct draining *draining, const struct pool_event *event,
                                int64_t time, struct pool_span span, uint64_t at)
{
    struct pool_event text[POOL_TEXT_MAX / sizeof(struct pool_event) + 1];
    for (size_t i = 0; i < pool_text_slots(event->length); i++)
        memcpy(&text[i], &span.slots[(at + i) & span.mask], sizeof(*text));

    CLEANUP(buffer_deinit) struct buffer valid = {0};
    text_append_valid(&valid, (const char *)text, event->length);
    struct mark_record record = {MAX(time, draining->drain->run_start), buffer_text(&valid),
                                 draining->process, event->thread};
    codec_encode(draining->drain->out, &mark_schema, &record);
}

static void draining_write_devices(struct draining *draining)
{
    struct pool_reader *reader = draining->reader;
    for (; reader->devices_described < reader->devices_captured; reader->devices_described++) {
        device_write(draining->drain->out, draining->process, reader->devices_described,
                     &reader->pool->devices[reader->devices_described]);
        draining->drain->budget -= (int64_t)pool_text_slots(sizeof(struct pool_device));
    }
}

/* A kernel or a copy counts by the time of its launch, and a call by that of its start. */
static int draining_take_work(struct draining *draining, const struct pool_event *event,
                              int64_t time, const struct pool_event *next)
{
    const struct pool_reader *reader = draining->reader;
    struct work_columns *columns = &draining->scratch->work;
    union pool_detail detail;
    memcpy(&detail, next, sizeof(detail));
    atomic_signal_fence(memory_order_seq_cst);

    if (event->kind == POOL_CALL) {
        int64_t start = MIN(draining_time(draining, event->start), time);
        if (timeline_overlaps(draining->drain->timeline, start, start))
            work_put_call(columns, event, start, time, detail.result);
        return 2;
    }
    if (detail.device >= reader->devices_captured || detail.start < 0 ||
        detail.end < detail.start ||
        __builtin_add_overflow(detail.start, reader->ticks.offset, &detail.start) ||
        __builtin_add_overflow(detail.end, reader->ticks.offset, &detail.end))
        return -EBADMSG;
    if (timeline_overlaps(draining->drain->timeline, time, time))
        work_put_kernel(columns, event, time, &detail);
    return 2;
}

/* Gives the number of slots that the event at `cursor->read` takes, or -EBADMSG. */
static int draining_take_event(struct draining *draining, const struct ring_cursor *cursor,
                               struct pool_span span)
{
    struct pool_event event;
    memcpy(&event, &span.slots[cursor->read & span.mask], sizeof(event));
    atomic_signal_fence(memory_order_seq_cst); /* so that the copy is what gets used */
    int64_t time = draining_time(draining, event.tick);

    if (event.kind == POOL_MARK) {
        size_t slots = 1 + pool_text_slots(event.length);
        if (event.length > POOL_TEXT_MAX || slots > cursor->captured - cursor->read)
            return -EBADMSG;
        draining_write_mark(draining, &event, time, span, cursor->read + 1);
        return (int)slots;
    }
    if (event.name >= draining->reader->names_captured)
        return -EBADMSG;

    if (event.kind == POOL_KERNEL || event.kind == POOL_COPY || event.kind == POOL_CALL)
        return cursor->captured - cursor->read < 2
                   ? -EBADMSG
                   : draining_take_work(draining, &event, time,
                                        &span.slots[(cursor->read + 1) & span.mask]);
    if (event.kind == POOL_RANGE)
        draining_put_range(draining, event.thread, event.depth, event.name,
                           draining_time(draining, event.start), time);
    else if (event.kind == POOL_VALUE)
        draining_put_number(draining, &draining->scratch->values, &event, time);
    else if (event.kind == POOL_COUNT)
        draining_put_number(draining, &draining->scratch->counts, &event, time);
    else
        return -EBADMSG;
    return 1;
}

/* Gives the number of slots from `cursor->read` on that needed no closer look. */
static int draining_take_plain(struct draining *draining, const struct ring_cursor *cursor,
                               struct pool_span span)
{
    const struct pool_reader *reader = draining->reader;
    const volatile struct pool_event *first = &span.slots[cursor->read & span.mask];
    struct plain_stretch stretch = {.from = first->start, .names = reader->names_captured};
    if (first->kind != POOL_RANGE ||
        !ticks_find_stretch(&reader->ticks, stretch.from, &stretch.end))
        return 0;

    int64_t start = stretch_time(&stretch.end, stretch.from);
    if (!turns_are_before(&reader->turns, stretch.from, start) ||
        !timeline_covers(draining->drain->timeline, start, stretch.end.time))
        return 0;
    size_t most = MIN(cursor->captured - cursor->read, (uint64_t)draining->drain->budget);
    return (int)ranges_take_plain(&draining->scratch->ranges, &stretch, span, cursor->read, most);
}

/* Gives 1 if every ring was read to its capture. */
static int draining_take_rings(struct draining *draining)
{
    struct pool_reader *reader = draining->reader;
    for (size_t turn = 0; turn < reader->rings.count; turn++) {
        size_t index = (reader->first_ring + turn) % reader->rings.count;
        struct ring_cursor *cursor = &reader->rings.items[index];
        struct pool_span span = pool_ring_span(reader->pool, (unsigned)index);

        while (cursor->read < cursor->captured) {
            if (draining->drain->budget <= 0) {
                reader->first_ring = index + (turn == 0);
                return 0;
            }
            int slots = draining_take_plain(draining, cursor, span)
                            ?: draining_take_event(draining, cursor, span);
            if (slots < 0)
                return slots;
            cursor->read += (uint64_t)slots;
            draining->drain->budget -= slots;
            reader->cursor_stale = true;
        }
    }
    return 1;
}

static bool open_ranges_equal(const open_range_array *a, const open_range_array *b)
{
    return a->count == b->count &&
           (a->count == 0 || memcmp(a->items, b->items, a->count * sizeof(*a->items)) == 0);
}

static void draining_write_open(struct draining *draining, const open_range_array *open)
{
    struct pool_reader *reader = draining->reader;
    struct range_columns *columns = &draining->scratch->ranges;
    if (!reader->open_stale && open_ranges_equal(open, &reader->open_described))
        return;

    reader->open_stale = false;
    reader->open_described.count = 0;
    ARRAY_FOREACH(range, open) {
        reader->open_stale |= ARRAY_PUSH(&reader->open_described, *range) < 0;
        if (pool_tag_name(range->tag) >= reader->names_described) {
            reader->open_stale = true;
            continue;
        }
        column_put(&columns->threads, pool_tag_thread(range->tag));
        column_put(&columns->depths, (int64_t)range->depth);
        column_put(&columns->names, pool_tag_name(range->tag));
        column_put(&columns->times, draining_time(draining, range->tick));
    }
    struct open_record record = {
        .process = draining->process,
        .threads = draining_finish(draining, &columns->threads),
        .depths = draining_finish(draining, &columns->depths),
        .names = draining_finish(draining, &columns->names),
        .starts = draining_finish(draining, &columns->times),
    };
    codec_encode(draining->drain->out, &open_schema, &record);
    range_columns_clear(columns);
}

/* Backwards, so that children precede their parents here too. */
static void draining_write_unfinished(struct draining *draining, int64_t left)
{
    const struct pool_reader *reader = draining->reader;
    for (size_t i = reader->open.count; i-- > 0;) {
        const struct open_range *range = &reader->open.items[i];
        if (pool_tag_name(range->tag) < reader->names_captured)
            draining_put_range(draining, pool_tag_thread(range->tag), (unsigned)range->depth,
                               pool_tag_name(range->tag), draining_time(draining, range->tick),
                               left);
    }
    ranges_write(&draining->scratch->ranges, draining->drain->out, draining->process, true);
    draining_write_open(draining, &(open_range_array){0});
}

static void draining_write_cursor(struct draining *draining, int64_t never_to_come)
{
    struct pool_reader *reader = draining->reader;
    if (!reader->cursor_stale && never_to_come == 0)
        return;

    ARRAY_FOREACH(cursor, &reader->rings)
        column_put(&draining->scratch->rings, (int64_t)cursor->read);
    struct cursor_record record = {
        .process = draining->process,
        .dropped = reader->dropped + never_to_come,
        .requests = (int64_t)reader->requests_read,
        .rings = draining_finish(draining, &draining->scratch->rings),
    };
    codec_encode(draining->drain->out, &cursor_schema, &record);
    column_clear(&draining->scratch->rings);
    reader->requests_framed = reader->requests_read;
    reader->cursor_stale = false;
}

int pool_reader_drain(struct pool_reader *reader, struct pool_drain *drain, int64_t process,
                      int64_t left)
{
    struct draining draining = {reader, drain, drain->scratch, process};
    int r = 1;

    if (reader->pool) {
        r = draining_write_names(&draining);
        draining_write_devices(&draining);
        if (r == 0 && reader->names_described == reader->names_captured)
            r = draining_take_rings(&draining);
        ranges_write(&drain->scratch->ranges, drain->out, process, false);
        numbers_write(&drain->scratch->values, &values_schema, drain->out, process);
        numbers_write(&drain->scratch->counts, &counts_schema, drain->out, process);
        work_write(&drain->scratch->work, drain->out, process);

        if (r == 1 && left)
            draining_write_unfinished(&draining, left);
        else
            draining_write_open(&draining, r < 0 ? &(open_range_array){0} : &reader->open);
    }
    draining_write_cursor(&draining, left ? reader->in_flight : 0);
    return r;
}

void pool_scratch_deinit(struct pool_scratch *scratch)
{
    range_columns_deinit(&scratch->ranges);
    column_deinit(&scratch->rings);
    number_columns_deinit(&scratch->values);
    number_columns_deinit(&scratch->counts);
    work_columns_deinit(&scratch->work);
}
