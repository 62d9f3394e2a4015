#include "ctl/reel/tail.h"

#include <sys/stat.h>

#include "ctl/reel/aliases.h"
#include "ctl/reel/directory.h"
#include "ctl/reel/record_loader.h"
#include "ctl/reel/scan.h"
#include "ctl/reel/seek.h"
#include "ctl/reel/work_loader.h"
#include "proto/base/text.h"

/* How many new names are held before the unlisted ones are forgotten. */
#define NAMES_GAINED_MAX 65536

#define TELL(tail, update_kind, ...)                                                               \
    (tail)->tell((tail)->context,                                                                  \
                 &(struct update){.kind = (update_kind), .run = &(tail)->run, __VA_ARGS__})

static void run_forget_data(struct run *run)
{
    run->ranges.count = run->marks.count = run->events.count = 0;
    run->work.kernels.count = run->work.calls.count = 0;
}

/* Call it between frames, once all is told, so that a flood of names takes bounded memory. A name
 * that comes back is told again. */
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

/* A GPU or a metric is told again when it is lost or comes back. */
static int tail_describe_hardware(struct tail *tail)
{
    const struct run *run = &tail->run;
    ARRAY_RESERVE(&tail->gpu_reasons, run->gpus.count);
    ARRAY_RESERVE(&tail->channel_reasons, run->channels.count);
    int r = 0;
    for (size_t i = 0; r == 0 && i < run->gpus.count; i++) {
        const struct reel_gpu *gpu = &run->gpus.items[i];
        if (i >= tail->gpu_reasons.count || tail->gpu_reasons.items[i] != gpu->reason)
            r = TELL(tail, UPDATE_GPU, .gpu = gpu);
        tail->gpu_reasons.items[i] = gpu->reason;
    }
    for (size_t i = 0; r == 0 && i < run->channels.count; i++) {
        const struct channel *channel = run->channels.items[i];
        if (i >= tail->channel_reasons.count || tail->channel_reasons.items[i] != channel->reason)
            r = TELL(tail, UPDATE_METRIC, .channel = channel);
        tail->channel_reasons.items[i] = channel->reason;
    }
    if (r == 0) {
        tail->gpu_reasons.count = run->gpus.count;
        tail->channel_reasons.count = run->channels.count;
    }
    return r;
}

static int tail_describe_applications(struct tail *tail)
{
    const struct run *run = &tail->run;
    int r = 0;
    for (size_t i = 0; r == 0 && i < run->processes.count; i++) {
        const struct process *process = run->processes.items[i];
        if (i == tail->dropped.count)
            r = ARRAY_PUSH(&tail->dropped, 0) ?: TELL(tail, UPDATE_PROCESS, .process = process);
        if (r == 0 && tail->dropped.items[i] != process->dropped) {
            tail->dropped.items[i] = process->dropped;
            r = TELL(tail, UPDATE_DROPPED, .process = process);
        }
    }
    for (; r == 0 && tail->devices < run->work.devices.count; tail->devices++) {
        const struct device *device = &run->work.devices.items[tail->devices];
        r = device->gpu == NOT_SAMPLED ? TELL(tail, UPDATE_DEVICE, .device = device) : 0;
    }
    while (r == 0 && tail->names < run->names.all.count)
        r = TELL(tail, UPDATE_NAME, .name = texts_get(&run->names, tail->names++));
    return r;
}

/* A request that arrives late and lies before one that was told changes nothing now. */
static int tail_tell_states(struct tail *tail)
{
    struct change told = tail->state;
    bool first = !tail->begun;
    int r = 0;
    ARRAY_FOREACH(change, &tail->run.changes) {
        if (change->state == RUN_STOPPED)
            break;
        if (!first && (change->time < told.time ||
                       (change->time == told.time && change->order <= told.order)))
            continue;
        if (first || change->state != tail->state.state) {
            tail->state = *change;
            r = r ?: tail->begun ? TELL(tail, UPDATE_STATE, .change = change) : 0;
        }
        first = false;
    }
    return tail->begun || first ? r : TELL(tail, UPDATE_STATE, .change = &tail->state);
}

static int tail_tell_range(struct tail *tail, enum update_kind kind, struct range range)
{
    range.name = (uint32_t)aliases_resolve(&tail->run, range.name);
    return TELL(tail, kind, .range = &range);
}

static int tail_tell_open(struct tail *tail)
{
    CLEANUP(map_deinit) struct map before = tail->open;
    tail->open = (struct map){0};
    int r = 0;
    ARRAY_FOREACH(process, &tail->run.processes) {
        ARRAY_FOREACH(range, &(*process)->open) {
            int name = aliases_resolve(&tail->run, range->name);
            const char *text = texts_get(&tail->run.names, (size_t)name);
            uint64_t parts[] = {(uint64_t)range->start, range->stack_level,
                                text_hash(text, strlen(text))};
            uint64_t key = text_hash((const char *)parts, sizeof(parts));
            map_put(&tail->open, key, tail);
            if (r == 0 && !map_get(&before, key))
                r = tail_tell_range(tail, UPDATE_OPEN, *range);
        }
    }
    return r;
}

static int tail_tell_data(struct tail *tail, size_t old_gaps)
{
    struct run *run = &tail->run;
    work_cut(run);
    int r = 0;
    ARRAY_FOREACH(kernel, &run->work.kernels)
        r = r ?: TELL(tail, UPDATE_KERNEL, .kernel = kernel);
    ARRAY_FOREACH(call, &run->work.calls)
        r = r ?: TELL(tail, UPDATE_CALL, .call = call);
    ARRAY_FOREACH(range, &run->ranges)
        if (windows_touch(&run->recording, range->start, range->end))
            r = r ?: tail_tell_range(tail, UPDATE_RANGE, *range);
    ARRAY_FOREACH(mark, &run->marks)
        r = r ?: TELL(tail, UPDATE_MARK, .mark = mark);
    ARRAY_FOREACH(event, &run->events)
        r = r ?: TELL(tail, UPDATE_EVENT, .event = event);
    for (size_t i = old_gaps; tail->begun && i < run->gaps.count; i++)
        r = r ?: TELL(tail, UPDATE_GAP, .gap = &run->gaps.items[i]);
    run_forget_data(run);
    gaps_tidy(&run->gaps);
    return r ?: tail_tell_open(tail);
}

static int tail_readings(void *context, const struct readings *readings)
{
    struct tail *tail = context;
    int r = 0;
    for (size_t i = readings_first(readings); r == 0 && i < readings->count; i++)
        if (windows_hold(&tail->run.recording, readings->times[i]))
            r = TELL(
                tail, UPDATE_SAMPLE,
                .sample = {readings->series->channel, readings->times[i], readings->values[i]});
    return r;
}

static int tail_number(void *context, const struct number *number)
{
    struct tail *tail = context;
    return TELL(tail, UPDATE_NUMBER, .number = number);
}

int tail_update(struct tail *tail)
{
    /* The first update takes only the descriptions of series. */
    static const struct stream_visitor silent = {0};
    static const struct stream_visitor telling = {.readings = tail_readings, .number = tail_number};
    struct run *run = &tail->run;
    tail->stream.run = run;
    tail->stream.context = tail;
    tail->stream.visitor = tail->begun ? &telling : &silent;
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
    int r = tail->begun ? 0 : TELL(tail, UPDATE_RUN);
    r = r ?: tail_describe_hardware(tail) ?: tail_describe_applications(tail);
    if (r == 0 && run->changes.count > old_changes)
        r = tail_tell_states(tail);
    r = r ?: tail_tell_data(tail, old_gaps) ?: stream_read(&tail->stream, tail->offset, end);
    if (r < 0)
        return r;
    tail->offset = end;
    tail->begun = true;
    r = TELL(tail, UPDATE_BATCH_END);
    tail_forget_names(tail);
    return r;
}

int tail_finish(struct tail *tail)
{
    const struct run *run = &tail->run;
    struct change stop = {.time = run->stop ? run->stop->time : run->end, .state = RUN_STOPPED};
    return TELL(tail, UPDATE_STATE, .change = &stop) ?: TELL(tail, UPDATE_BATCH_END);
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
