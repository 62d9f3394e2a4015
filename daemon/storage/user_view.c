#include "daemon/storage/user_view.h"

#include <sys/mman.h>

#include "proto/base/map.h"
#include "proto/base/text.h"
#include "proto/catalogue.h"
#include "proto/samples.h"

#define FRAME_BYTES (256 << 10)

/* The series of devices get new ids, far above those of processes, which keep theirs. */
#define FIRST_NEW_ID (INT64_C(1) << 48)

/* A stretch of time in which processes were seen on a GPU. */
struct use {
    int64_t start, end; /* their first and last samples */
    int64_t late_ns;    /* how long after `end` they may have gone */
};

typedef ARRAY_OF(struct use) use_array;

struct viewed_gpu {
    struct gpu_record *record;
    use_array own, others;
};

struct viewed_series {
    struct series_record *record; /* the latest description */
    bool of_device;               /* it came as "device_series" */
    bool described;               /* in the view */
    struct use seen;              /* of a process; its `end` is 0 before a sample */
    const struct use *use;        /* of a device: the one that `id` is for */
    int64_t id, base;             /* in the view; `base` is taken off an accumulator */
};

struct user_view {
    const struct reel_source *source;
    user_id uid;
    int64_t since;
    struct reel_entry entry;
    bool writing; /* in the second pass; the first finds the uses */
    bool failed;  /* for lack of memory */

    ARRAY_OF(struct viewed_gpu) gpus;
    use_array all; /* the user's, of any GPU */
    ARRAY_OF(struct viewed_series *) series;
    struct map series_by_id;
    int64_t next_id, end;

    struct samples_reader reader;
    struct samples_writer writer;
    bool writer_of_devices;
    struct reel_sink sink;
};

static void user_view_deinit(struct user_view *view)
{
    ARRAY_FOREACH(gpu, &view->gpus) {
        codec_free(gpu->record);
        ARRAY_FREE(&gpu->own);
        ARRAY_FREE(&gpu->others);
    }
    ARRAY_FOREACH(series, &view->series)
        codec_free((*series)->record);
    ARRAY_FREE(&view->gpus);
    ARRAY_FREE(&view->all);
    ARRAY_FREE(&view->series);
    map_free_all(&view->series_by_id);
    samples_reader_deinit(&view->reader);
    samples_writer_deinit(&view->writer);
    reel_sink_deinit(&view->sink);
}

static int use_compare(const void *a, const void *b)
{
    return ORDER(((const struct use *)a)->start, ((const struct use *)b)->start);
}

/* Sorts the uses, and joins those that overlap. */
static void uses_merge(use_array *uses)
{
    size_t kept = 0;
    ARRAY_SORT(uses, use_compare);
    ARRAY_FOREACH(use, uses) {
        if (kept > 0 && use->start <= uses->items[kept - 1].end)
            uses->items[kept - 1].end = MAX(uses->items[kept - 1].end, use->end);
        else
            uses->items[kept++] = *use;
    }
    uses->count = kept;
}

/* The first of merged uses that does not end before `time`, or NULL. */
static const struct use *uses_find(const use_array *uses, int64_t time)
{
    size_t low = 0, high = uses ? uses->count : 0;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (uses->items[middle].end < time)
            low = middle + 1;
        else
            high = middle;
    }
    return uses && low < uses->count ? &uses->items[low] : NULL;
}

static struct viewed_gpu *view_find_gpu(const struct user_view *view, const char *id)
{
    ARRAY_FOREACH(gpu, &view->gpus)
        if (text_equal(gpu->record->id, id))
            return gpu;
    return NULL;
}

/* When the user may see that device; NULL for never. A partition may be another tenant's. */
static const use_array *view_uses_of(const struct user_view *view, const char *device)
{
    const struct viewed_gpu *gpu = view_find_gpu(view, device);
    const use_array *uses = gpu ? &gpu->own : text_equal(device, DEVICE_HOST) ? &view->all : NULL;
    return uses && uses->count > 0 ? uses : NULL;
}

static bool view_owns(const struct user_view *view, const struct series_record *series)
{
    return series->uid.set && (user_id)series->uid.value == view->uid;
}

static void view_close_use(struct user_view *view, struct viewed_series *series)
{
    struct viewed_gpu *gpu = view_find_gpu(view, series->record->gpu);
    if (gpu && series->seen.end > series->seen.start)
        view->failed |= ARRAY_PUSH(view_owns(view, series->record) ? &gpu->own : &gpu->others,
                                   series->seen) < 0;
    series->seen.end = 0;
}

/* Nothing is known of a process between two samples that lie far apart, as around a pause. */
static void view_note_samples(struct user_view *view, struct viewed_series *series)
{
    int64_t interval_ns = series->record->interval_ns;
    ARRAY_FOREACH(sample, &view->reader.samples) {
        if (sample->time < view->since)
            continue;
        if (sample->time - series->seen.end > 3 * interval_ns + NS_PER_S)
            view_close_use(view, series);
        series->seen = (struct use){series->seen.end ? series->seen.start : sample->time,
                                    sample->time, interval_ns};
    }
}

static void view_flush_samples(struct user_view *view)
{
    struct samples_record record;
    view->failed |= samples_writer_finish(&view->writer, &record) < 0;
    if (view->writer.rows > 0)
        codec_encode(&view->sink.records,
                     view->writer_of_devices ? &device_samples_schema : &samples_schema, &record);
    samples_writer_clear(&view->writer);
}

static void view_describe(struct user_view *view, struct viewed_series *series,
                          const struct series_record *record)
{
    view_flush_samples(view);
    codec_encode(&view->sink.records, series->of_device ? &device_series_schema : &series_schema,
                 record);
    series->described = true;
}

/* A device's series begins anew in each use, and its accumulator from 0. So nothing tells what the
 * device did between two uses. */
static void view_begin_use(struct user_view *view, struct viewed_series *series,
                           const struct use *use, int64_t first_value)
{
    struct series_record record = *series->record;
    series->use = use;
    series->base = text_equal(record.kind, SERIES_ACCUMULATOR) ? first_value : 0;
    record.id = series->id = view->next_id++;
    record.from = MAX(record.from, use->start);
    record.until = use->end;
    view_describe(view, series, &record);
}

static void view_put_samples(struct user_view *view, struct viewed_series *series)
{
    const struct series_record *record = series->record;
    const use_array *uses = view_uses_of(view, record->gpu);
    int64_t wrap = (int64_t)MIN(record->wrap * samples_scale(record->decimals), SAMPLE_VALUE_MAX);
    struct sample *next = view->reader.samples.items, *end = next + view->reader.samples.count;
    view->writer_of_devices = series->of_device;
    for (const struct use *use; next < end && (use = uses_find(uses, next->time));) {
        while (next < end && next->time < use->start)
            next++;
        struct sample *first = next;
        if (!record->pid && series->use != use && next < end && next->time <= use->end)
            view_begin_use(view, series, use, next->value);
        for (; next < end && next->time <= use->end; next++)
            next->value -= series->base - (series->base && next->value < series->base ? wrap : 0);
        if (next > first)
            samples_writer_add(&view->writer, series->id, first, (size_t)(next - first));
    }
}

static void view_take_samples(struct user_view *view, const struct samples_record *record)
{
    samples_reader_start(&view->reader, record);
    for (int64_t id; samples_reader_next(&view->reader, &id) > 0;) {
        struct viewed_series *series = map_get(&view->series_by_id, (uint64_t)id);
        if (!series || !series->record)
            continue;
        if (!view->writing && series->record->pid && !series->of_device)
            view_note_samples(view, series);
        else if (view->writing && (!series->record->pid || view_owns(view, series->record)))
            view_put_samples(view, series);
    }
    view_flush_samples(view);
}

/* A series that never has samples tells that a metric is available for processes, or why it has no
 * value. */
static bool series_is_only_described(const struct series_record *record)
{
    int metric = catalogue_find(record->metric);
    return record->reason || (metric >= 0 && metric_is_by_process(metric));
}

static void view_put_series(struct user_view *view, struct viewed_series *series)
{
    const struct series_record *record = series->record;
    const use_array *uses = view_uses_of(view, record->gpu);
    if (uses && record->pid && view_owns(view, record)) {
        series->id = record->id;
        view->end = MAX(view->end, record->until);
        view_describe(view, series, record);
    } else if (uses && !record->pid && !series->described && series_is_only_described(record)) {
        view_begin_use(view, series, &uses->items[0], 0);
        series->use = NULL;
    }
}

static void view_take_series(struct user_view *view, const struct series_record *record,
                             bool of_device)
{
    struct viewed_series *series = map_get(&view->series_by_id, (uint64_t)record->id);
    if (text_equal(record->metric, OUTSIDE_BUSY) || (of_device && !view->writing) ||
        (of_device && record->pid && !view_owns(view, record)))
        return;
    if (!series &&
        (!(series = map_add_new(&view->series_by_id, (uint64_t)record->id, sizeof(*series))) ||
         ARRAY_PUSH(&view->series, series) < 0)) {
        view->failed = true;
        return;
    }
    codec_free(series->record);
    series->of_device = of_device;
    view->failed |= !(series->record = codec_clone(&series_schema, record));
    if (view->writing && series->record)
        view_put_series(view, series);
}

static void view_take_gpu(struct user_view *view, const struct gpu_record *record)
{
    if (view_find_gpu(view, record->id))
        return;
    struct gpu_record described = *record;
    described.reason = described.former_id = NULL;
    struct viewed_gpu gpu = {.record = codec_clone(&gpu_schema, &described)};
    if (!gpu.record || ARRAY_PUSH(&view->gpus, gpu) < 0) {
        codec_free(gpu.record);
        view->failed = true;
    }
}

/* The event that ends a process comes after its last sample, and before the next was due. */
static void view_put_event(struct user_view *view, const struct event_record *event)
{
    const use_array *uses = view_uses_of(view, event->gpu);
    const struct use *use = uses ? uses_find(uses, event->time - uses->items->late_ns) : NULL;
    if (use && event->time >= use->start) {
        codec_encode(&view->sink.records, &event_schema, event);
        view->end = MAX(view->end, event->time);
    }
}

static void view_put_gap(struct user_view *view, const struct gap_record *gap)
{
    const use_array *uses = gap->gpu ? view_uses_of(view, gap->gpu) : &view->all;
    for (const struct use *use = uses_find(uses, gap->start);
         use && use < uses->items + uses->count && use->start < gap->end; use++) {
        struct gap_record part = *gap;
        part.start = MAX(gap->start, use->start);
        part.end = MIN(gap->end, use->end);
        codec_encode(&view->sink.records, &gap_schema, &part);
    }
}

static void view_take(struct user_view *view, struct parsed *parsed)
{
    union {
        struct samples_record samples;
        struct series_record series;
        struct gpu_record gpu;
        struct event_record event;
        struct gap_record gap;
    } as;
#define IS(type)                                                                                   \
    (codec_is(parsed, &type##_schema) && codec_decode(parsed, &type##_schema, &as) == 0)
    if (IS(samples) || (view->writing && IS(device_samples)))
        view_take_samples(view, &as.samples);
    else if (IS(series) || IS(device_series))
        view_take_series(view, &as.series, codec_is(parsed, &device_series_schema));
    else if (!view->writing && IS(gpu))
        view_take_gpu(view, &as.gpu);
    else if (view->writing && IS(event))
        view_put_event(view, &as.event);
    else if (view->writing && IS(gap))
        view_put_gap(view, &as.gap);
#undef IS
}

static int view_read(struct user_view *view)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    int r;
    reel_reader_init(&reader, view->source->fd, view->entry.offset);
    while ((r = reel_reader_next(&reader)) > 0 && reader.frame_offset < view->source->size) {
        view_take(view, &reader.record);
        if (view->sink.records.size > FRAME_BYTES && (r = reel_sink_flush(&view->sink)) < 0)
            return r;
        if (view->failed || view->sink.size > USER_VIEW_BYTES_MAX)
            return view->failed ? -ENOMEM : -EFBIG;
    }
    return MIN(r, 0);
}

static int view_settle_uses(struct user_view *view)
{
    ARRAY_FOREACH(series, &view->series)
        view_close_use(view, *series);
    ARRAY_FOREACH(gpu, &view->gpus) {
        uses_merge(&gpu->own);
        uses_merge(&gpu->others);
        ARRAY_FOREACH(use, &gpu->own)
            view->failed |= ARRAY_PUSH(&view->all, *use) < 0;
    }
    uses_merge(&view->all);
    return view->failed ? -ENOMEM : view->all.count == 0 ? -ENOENT : 0;
}

/* As in the user's own sessions, the reel says that a GPU was shared, and not with whom. */
static void view_put_gpu(struct user_view *view, const struct viewed_gpu *gpu)
{
    codec_encode(&view->sink.records, &gpu_schema, gpu->record);
    ARRAY_FOREACH(use, &gpu->own) {
        const struct use *other = uses_find(&gpu->others, use->start);
        if (other && other->start <= use->end) {
            struct shared_record shared = {MAX(other->start, use->start), gpu->record->id, false};
            codec_encode(&view->sink.records, &shared_schema, &shared);
            return;
        }
    }
}

static void view_put_state(struct user_view *view, int64_t time, const char *state)
{
    codec_encode(&view->sink.records, &state_schema,
                 &(struct state_record){.time = time, .state = state});
}

static void view_begin(struct user_view *view)
{
    CLEANUP(buffer_deinit) struct buffer id = {0};
    const struct header_record *whole = view->source->header;
    int64_t start = view->all.items[0].start;
    buffer_printf(&id, "%s/%" PRIu64 "-%jx", whole->id ?: "", view->uid, (intmax_t)start);
    struct header_record header = {
        .format = whole->format,
        .version = whole->version,
        .release = whole->release,
        .id = buffer_text(&id),
        .name = whole->name,
        .run = whole->run,
        .user = whole->user,
        .host = whole->host,
        .boot = whole->boot,
        .start = start,
        .start_unix_ns = start + (view->entry.clock.unix_ns - view->entry.clock.time),
        .simulated = whole->simulated,
        .origin = whole->origin,
        .whole_host = true,
    };
    codec_encode(&view->sink.records, &header_schema, &header);

    /* Recording time does not include its end, and the last sample may be the peak. */
    ARRAY_FOREACH(use, &view->all) {
        view_put_state(view, use->start, STATE_RECORDING);
        view_put_state(view, view->end = use->end + 1, STATE_PAUSED);
    }
    ARRAY_FOREACH(gpu, &view->gpus)
        if (gpu->own.count > 0)
            view_put_gpu(view, gpu);
    codec_encode(&view->sink.records, &component_schema,
                 &(struct gpu_record){.id = DEVICE_HOST,
                                      .kind = DEVICE_HOST,
                                      .cpus = sysconf(_SC_NPROCESSORS_ONLN)});
}

int user_view_make(const struct reel_source *source, user_id uid, int64_t since)
{
    CLEANUP(user_view_deinit)
    struct user_view view = {.source = source,
                             .uid = uid,
                             .since = MAX(since, source->header->start),
                             .entry = reel_entry_at_time(source, since),
                             .next_id = FIRST_NEW_ID,
                             .sink = REEL_SINK_NONE};
    int r = view_read(&view) ?: view_settle_uses(&view);
    if (r < 0)
        return r;
    if ((view.sink.fd = memfd_create("reel", MFD_CLOEXEC)) < 0)
        return -errno;

    view.writing = true;
    view_begin(&view);
    if ((r = view_read(&view)) < 0)
        return r;
    codec_encode(&view.sink.records, &state_schema,
                 &(struct state_record){view.end, STATE_STOPPED, STOP_EXCERPT, {0}});
    codec_encode(&view.sink.records, &progress_schema, &(struct progress_record){view.end});
    return reel_sink_flush(&view.sink) ?: fd_take(&view.sink.fd);
}
