#include "ctl/reel/tail.h"

#include <sys/stat.h>

#include "ctl/reel/aliases.h"
#include "ctl/reel/directory.h"
#include "ctl/reel/record_loader.h"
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
static int tail_forget_names(struct tail *tail)
{
    struct run *run = &tail->run;
    if (run->unlisted_places == 0 || run->names.all.count < tail->names_kept + NAMES_GAINED_MAX)
        return 0;
    int r = aliases_forget_unlisted(run);
    tail->names_kept = run->names.all.count;
    tail->names = MIN(tail->names, tail->names_kept);
    return r;
}

/* Takes in what the reel has gained, and gives the offset of its end. */
static int64_t tail_load(struct tail *tail)
{
    struct run *run = &tail->run;
    struct stat status;
    if (fstat(run->fd, &status) < 0)
        return -errno;
    struct budget budget = tail->stream.budget = budget_for(status.st_size);

    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    reel_reader_init(&reader, run->fd, tail->offset);
    int r;
    while ((r = reel_reader_next(&reader)) > 0 &&
           (r = run_load_record(run, &reader.record, &budget)) == 0) {
        if (tail->begun)
            continue;
        run_forget_data(run);
        if (codec_is(&reader.record, &progress_schema) && (r = tail_forget_names(tail)) < 0)
            break;
    }
    return r < 0 ? r : reader.intact_end;
}

/* A GPU or a metric is told again when it is lost or comes back. */
static int tail_describe_hardware(struct tail *tail)
{
    const struct run *run = &tail->run;
    int r = ARRAY_RESERVE(&tail->gpu_reasons, run->gpus.count)
                ?: ARRAY_RESERVE(&tail->channel_reasons, run->channels.count);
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
    int name = aliases_resolve(&tail->run, range.name);
    range.name = (uint32_t)name;
    return name < 0 ? name : TELL(tail, kind, .range = &range);
}

static int tail_tell_open(struct tail *tail)
{
    CLEANUP(map_deinit) struct map before = tail->open;
    tail->open = (struct map){0};
    int r = 0;
    ARRAY_FOREACH(process, &tail->run.processes) {
        ARRAY_FOREACH(range, &(*process)->open) {
            int name = aliases_resolve(&tail->run, range->name);
            if (name < 0)
                return name;
            const char *text = texts_get(&tail->run.names, (size_t)name);
            uint64_t parts[] = {(uint64_t)range->start, range->stack_level,
                                text_hash(text, strlen(text))};
            uint64_t key = text_hash((const char *)parts, sizeof(parts));
            r = r ?: map_put(&tail->open, key, tail);
            if (r == 0 && !map_get(&before, key))
                r = tail_tell_range(tail, UPDATE_OPEN, *range);
        }
    }
    return r;
}

static int tail_tell_data(struct tail *tail, size_t old_gaps)
{
    struct run *run = &tail->run;
    int r = work_cut(run);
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
    /* Old samples are read in silence, for the counters' sake. */
    static const struct stream_visitor silent = {0};
    static const struct stream_visitor telling = {.readings = tail_readings, .number = tail_number};
    struct run *run = &tail->run;
    tail->stream.run = run;
    tail->stream.context = tail;
    tail->stream.visitor = tail->begun ? &telling : &silent;
    run->from = run->start;
    run->to = TIME_LIMIT;

    size_t old_gaps = run->gaps.count, old_changes = run->changes.count;
    int64_t end = tail_load(tail);
    int r = end < 0 ? (int)end : run->changes.count > old_changes ? run_settle_states(run) : 0;
    if (r == 0 && !tail->begun)
        r = TELL(tail, UPDATE_RUN);
    r = r ?: tail_describe_hardware(tail) ?: tail_describe_applications(tail);
    if (r == 0 && run->changes.count > old_changes)
        r = tail_tell_states(tail);
    r = r ?: tail_tell_data(tail, old_gaps) ?: stream_read(&tail->stream, tail->offset, end);
    if (r < 0)
        return r;
    tail->offset = end;
    tail->begun = true;
    return TELL(tail, UPDATE_BATCH_END) ?: tail_forget_names(tail);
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
