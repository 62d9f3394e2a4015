#include "ctl/reel/tail.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "ctl/reel/directory.h"
#include "ctl/reel/names/aliases.h"
#include "ctl/reel/record_loader.h"
#include "ctl/reel/scan.h"
#include "proto/base/text.h"

/* How many new names are held before the unlisted ones are forgotten. */
#define NAMES_GAINED_MAX 65536

#define EMIT(tail, update_kind, ...)                                                               \
    (tail)->emit((tail)->context,                                                                  \
                 &(struct update){.kind = (update_kind), .run = &(tail)->run, __VA_ARGS__})

static void run_forget_data(struct run *run)
{
    run->ranges.count = run->weights.count = run->marks.count = run->events.count = 0;
    run->work.kernels.count = run->work.spans.count = run->work.calls.count = 0;
    stacks_deinit(&run->stacks);
}

/* Call this between frames, once all is emitted, so that a flood of names takes bounded memory. A
 * name that comes back is emitted again. */
static void tail_forget_names(struct tail *tail)
{
    struct run *run = &tail->run;
    if (run->unlisted_places == 0 || run->names.all.count < tail->names_kept + NAMES_GAINED_MAX)
        return;
    aliases_forget_unlisted(run);
    tail->names_kept = run->names.all.count;
    tail->names = MIN(tail->names, tail->names_kept);
}

/* Takes in what the reel has gained, and gives the offset of its end. */
static int64_t tail_load(struct tail *tail)
{
    struct run *run = &tail->run;
    struct stat status;
    if (fstat(run->fd, &status) < 0)
        return -errno;
    struct budget budget = tail->stream.budget = budget_for(status.st_size);

    CLEANUP(scan_deinit) struct scan scan;
    scan_init(&scan, run, tail->offset, NULL);
    int r;
    while ((r = scan_next(&scan)) > 0 &&
           (r = run_load_record(run, &scan.reader.record, &budget)) == 0) {
        if (tail->begun)
            continue;
        run_forget_data(run);
        if (codec_is(&scan.reader.record, &progress_schema))
            tail_forget_names(tail);
    }
    return r < 0 ? r : scan.reader.intact_end;
}

/* A GPU or a metric is emitted again when it is lost or comes back. */
static void tail_describe_hardware(struct tail *tail)
{
    const struct run *run = &tail->run;
    ARRAY_RESERVE(&tail->gpu_reasons, run->gpus.count);
    ARRAY_RESERVE(&tail->channel_reasons, run->channels.count);
    for (size_t i = 0; i < run->gpus.count; i++) {
        const struct reel_gpu *gpu = &run->gpus.items[i];
        if (i >= tail->gpu_reasons.count || tail->gpu_reasons.items[i] != gpu->reason)
            EMIT(tail, UPDATE_GPU, .gpu = gpu);
        tail->gpu_reasons.items[i] = gpu->reason;
    }
    for (size_t i = 0; i < run->channels.count; i++) {
        const struct channel *channel = run->channels.items[i];
        if (i >= tail->channel_reasons.count || tail->channel_reasons.items[i] != channel->reason)
            EMIT(tail, UPDATE_METRIC, .channel = channel);
        tail->channel_reasons.items[i] = channel->reason;
    }
    tail->gpu_reasons.count = run->gpus.count;
    tail->channel_reasons.count = run->channels.count;
}

static void tail_describe_applications(struct tail *tail)
{
    const struct run *run = &tail->run;
    for (size_t i = 0; i < run->processes.count; i++) {
        const struct process *process = run->processes.items[i];
        if (i == tail->dropped.count)
            EMIT(tail, UPDATE_PROCESS, .process = process);
        ARRAY_EXTEND(&tail->dropped, i + 1);
        if (tail->dropped.items[i] != process->dropped) {
            tail->dropped.items[i] = process->dropped;
            EMIT(tail, UPDATE_DROPPED, .process = process);
        }
    }
    for (; tail->devices < run->work.devices.count; tail->devices++) {
        const struct device *device = &run->work.devices.items[tail->devices];
        if (device->gpu == NOT_SAMPLED)
            EMIT(tail, UPDATE_DEVICE, .device = device);
    }
    while (tail->names < run->names.all.count)
        EMIT(tail, UPDATE_NAME, .name = texts_get(&run->names, tail->names++));
}

/* A pause or resume that arrives late, and lies before the latest that was emitted, is skipped. */
static void tail_emit_states(struct tail *tail)
{
    struct change latest = tail->state;
    bool first = !tail->begun;
    ARRAY_FOREACH(change, &tail->run.changes) {
        if (change->state == RUN_STOPPED)
            break;
        if (!first && (change->time < latest.time ||
                       (change->time == latest.time && change->order <= latest.order)))
            continue;
        if (first || change->state != tail->state.state) {
            tail->state = *change;
            if (tail->begun)
                EMIT(tail, UPDATE_STATE, .change = change);
        }
        first = false;
    }
    if (!tail->begun && !first)
        EMIT(tail, UPDATE_STATE, .change = &tail->state);
}

static void tail_emit_range(struct tail *tail, enum update_kind kind, struct range range)
{
    range.name = aliases_resolve(&tail->run, range.name);
    EMIT(tail, kind, .range = &range);
}

static void tail_emit_open(struct tail *tail)
{
    CLEANUP(map_deinit) struct map before = tail->open;
    tail->open = (struct map){0};
    ARRAY_FOREACH(process, &tail->run.processes) {
        ARRAY_FOREACH(range, &(*process)->open) {
            uint32_t name = aliases_resolve(&tail->run, range->name);
            const char *text = texts_get(&tail->run.names, name);
            uint64_t parts[] = {(uint64_t)range->start, range->stack_level,
                                text_hash(text, strlen(text))};
            uint64_t key = text_hash((const char *)parts, sizeof(parts));
            map_put(&tail->open, key, tail);
            if (!map_get(&before, key))
                tail_emit_range(tail, UPDATE_OPEN, *range);
        }
    }
}

static void tail_emit_data(struct tail *tail, size_t old_gaps)
{
    struct run *run = &tail->run;
    work_cut(run);
    ARRAY_FOREACH(kernel, &run->work.kernels)
        EMIT(tail, UPDATE_KERNEL, .kernel = kernel);
    ARRAY_FOREACH(call, &run->work.calls)
        EMIT(tail, UPDATE_CALL, .call = call);
    ARRAY_FOREACH(range, &run->ranges)
        if (windows_touch(&run->recording, range->start, range->end))
            tail_emit_range(tail, UPDATE_RANGE, *range);
    ARRAY_FOREACH(mark, &run->marks)
        EMIT(tail, UPDATE_MARK, .mark = mark);
    ARRAY_FOREACH(event, &run->events)
        EMIT(tail, UPDATE_EVENT, .event = event);
    for (size_t i = old_gaps; tail->begun && i < run->gaps.count; i++)
        EMIT(tail, UPDATE_GAP, .gap = &run->gaps.items[i]);
    run_forget_data(run);
    gaps_tidy(&run->gaps);
    tail_emit_open(tail);
}

static void tail_readings(void *context, const struct readings *readings)
{
    struct tail *tail = context;
    for (size_t i = readings_first(readings); i < readings->count; i++)
        if (windows_hold(&tail->run.recording, readings->times[i]))
            EMIT(tail, UPDATE_SAMPLE,
                 .sample = {readings->series->channel, readings->times[i], readings->values[i]});
}

static void tail_number(void *context, const struct number *number)
{
    struct tail *tail = context;
    EMIT(tail, UPDATE_NUMBER, .number = number);
}

int tail_update(struct tail *tail)
{
    /* The first update takes only the descriptions of series. */
    static const struct stream_visitor silent = {0};
    static const struct stream_visitor emitting = {.readings = tail_readings,
                                                   .number = tail_number};
    struct run *run = &tail->run;
    tail->stream.run = run;
    tail->stream.context = tail;
    tail->stream.visitor = tail->begun ? &emitting : &silent;
    if (!tail->begun) {
        run->from = run->to = TIME_LIMIT;
        seek_window(run);
    }
    run->from = run->start;

    size_t old_gaps = run->gaps.count, old_changes = run->changes.count;
    int64_t end = tail_load(tail);
    if (end < 0)
        return (int)end;
    if (run->changes.count > old_changes)
        run_settle_states(run);
    if (!tail->begun)
        EMIT(tail, UPDATE_RUN);
    tail_describe_hardware(tail);
    tail_describe_applications(tail);
    if (run->changes.count > old_changes)
        tail_emit_states(tail);
    tail_emit_data(tail, old_gaps);
    int r = stream_read(&tail->stream, tail->offset, end);
    if (r < 0)
        return r;
    tail->offset = end;
    tail->begun = true;
    EMIT(tail, UPDATE_BATCH_END);
    tail_forget_names(tail);
    return 0;
}

/* How much further into the run a place is than its offset in the file. `lead` gets the size of the
 * frame that rolling has put first. */
static int64_t reel_dropped_bytes(int fd, int64_t *lead)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    struct header_record header;
    reel_reader_init(&reader, fd, 0);
    bool rolled = reel_reader_next(&reader) > 0 &&
                  record_read(&reader.record, &header_schema, &header) &&
                  header.dropped_bytes > 0 && header.dropped_bytes < TIME_LIMIT;
    *lead = rolled ? reader.intact_end : 0;
    return rolled ? header.dropped_bytes - *lead : 0;
}

bool tail_switch(struct tail *tail, int fd)
{
    int64_t lead, offset = tail->offset + reel_dropped_bytes(tail->run.fd, &lead);
    offset -= reel_dropped_bytes(fd, &lead);
    tail->offset = MAX(offset, lead);
    tail->run.skipped.count = 0;
    (void)dup3(fd, tail->run.fd, O_CLOEXEC);
    return offset >= lead;
}

void tail_finish(struct tail *tail)
{
    const struct run *run = &tail->run;
    struct change stop = {.time = run->stop ? run->stop->time : run->end, .state = RUN_STOPPED};
    EMIT(tail, UPDATE_STATE, .change = &stop);
    EMIT(tail, UPDATE_BATCH_END);
}

void tail_deinit(struct tail *tail)
{
    stream_deinit(&tail->stream);
    run_deinit(&tail->run);
    ARRAY_FREE(&tail->gpu_reasons);
    ARRAY_FREE(&tail->channel_reasons);
    ARRAY_FREE(&tail->dropped);
    map_deinit(&tail->open);
}
