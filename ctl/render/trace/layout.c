#include "ctl/render/trace/layout.h"

#include <inttypes.h>

/* Linux gives no pid or tid this high. */
#define MADE_IDS_FROM (1 << 22)

/* Spreads slices over rows in which none overlap. */
struct packing {
    size_t rows;   /* a power of two */
    int64_t *ends; /* a binary tree from index 1: when each row is free, and the least of those */
};

static void packing_grow(struct packing *packing)
{
    size_t old = packing->rows, rows = MAX(2 * old, 1);
    int64_t *ends = calloc(2 * rows, sizeof(*ends));
    for (size_t row = 0; row < rows; row++)
        ends[rows + row] = row < old ? packing->ends[old + row] : INT64_MIN;
    for (size_t node = rows - 1; node > 0; node--)
        ends[node] = MIN(ends[2 * node], ends[2 * node + 1]);
    free(packing->ends);
    *packing = (struct packing){rows, ends};
}

/* Gives the first row in which all slices have ended by `start`. */
static uint32_t packing_place(struct packing *packing, int64_t start, int64_t end)
{
    if (packing->rows == 0 || packing->ends[1] > start)
        packing_grow(packing);

    int64_t *ends = packing->ends;
    size_t leaf = 1;
    while (leaf < packing->rows)
        leaf = 2 * leaf + (ends[2 * leaf] > start);
    ends[leaf] = end;
    for (size_t node = leaf / 2; node > 0; node /= 2)
        ends[node] = MIN(ends[2 * node], ends[2 * node + 1]);
    return (uint32_t)(leaf - packing->rows);
}

/* Viewers take an id for one process or thread, which several hosts and runs do not respect. */
static int32_t trace_claim_id(struct trace *trace, int64_t real)
{
    if (real <= 0 || real >= MADE_IDS_FROM || map_get(&trace->real_ids, (uint64_t)real))
        return MADE_IDS_FROM + trace->made_ids++;
    map_put(&trace->real_ids, (uint64_t)real, trace);
    return (int32_t)real;
}

/* Numbers the GPU, device or process. That fits in 28 bits, since the budget for memory bounds the
 * processes. */
static uint64_t subject_owner(const struct subject *subject, const struct run *run)
{
    if (subject->device)
        return (uint64_t)(subject->device - run->work.devices.items) << 2 | 2;
    if (subject->gpu)
        return (uint64_t)(subject->gpu - run->gpus.items) << 2 | 1;
    if (subject->component)
        return (uint64_t)(subject->component->number + 1) << 2;
    return subject->process ? (uint64_t)subject->process->number << 2 | 3 : 0;
}

static uint64_t subject_key(const struct subject *subject, const struct run *run)
{
    return (uint64_t)subject->kind << 60 | subject_owner(subject, run) << 32 | subject->number;
}

static void layout_name_group(struct layout *layout, const struct subject *subject,
                              struct group *group)
{
    const struct header_record *header = layout->run->header;
    const struct process *process = subject->process;
    CLEANUP(buffer_deinit) struct buffer label = {0}, name = {0};
    if (subject->gpu)
        buffer_printf(&label, "%s %s", subject->gpu->name ?: "GPU", subject->gpu->id);
    else if (subject->device)
        buffer_printf(&label, "%s", subject->device->name ?: subject->device->id);
    else if (subject->component && component_is_host(subject->component))
        buffer_printf(&label, "Host");
    else if (subject->component)
        buffer_printf(&label, "%s %s", subject->component->kind ?: "device",
                      subject->component->id);
    else if (process)
        buffer_printf(&label, "%s %" PRId64, process->name ?: "process", process->pid);
    if (label.size > 0)
        buffer_printf(&name, "%s, ", buffer_text(&label));
    else
        buffer_printf(&label, "%s@%" PRId64, header->name, header->run);
    buffer_printf(&name, "%s@%" PRId64 " on %s%s", header->name, header->run, header->host,
                  header->simulated && !process &&
                          !(subject->component && component_is_host(subject->component))
                      ? " (simulated)"
                      : "");

    group->label = texts_keep(&layout->texts, buffer_text(&label));
    group->name = texts_keep(&layout->texts, buffer_text(&name));
}

static const struct group *layout_group(struct layout *layout, const struct subject *subject)
{
    uint64_t owner = subject_owner(subject, layout->run);
    struct group *group = map_get(&layout->groups, owner);
    if (group)
        return group;

    struct trace *trace = layout->trace;
    group = map_add_new(&layout->groups, owner, sizeof(*group));
    group->pid = trace_claim_id(trace, subject->process ? subject->process->pid : 0);
    group->gpu = subject->gpu ? subject->gpu->id : NULL;
    group->device = subject->device ? subject->device->id : group->gpu;
    group->process = subject->process;
    group->content = subject->device ? "kernels and copies" : subject->gpu ? "metrics" : NULL;
    layout_name_group(layout, subject, group);
    if (trace->writer->group)
        trace->writer->group(trace->context, group);
    return group;
}

struct layout_lane *layout_lane(struct layout *layout, const struct subject *subject)
{
    uint64_t key = subject_key(subject, layout->run);
    struct layout_lane *lane = map_get(&layout->lanes, key);
    if (lane)
        return lane;

    struct trace *trace = layout->trace;
    const struct group *group = layout_group(layout, subject);
    bool is_main = subject->thread && subject->process && subject->thread == subject->process->pid;
    lane = map_add_new(&layout->lanes, key, sizeof(*lane));
    lane->time = INT64_MIN;
    lane->lane = (struct lane){
        .number = trace->lanes++,
        .group = group,
        .tid = is_main ? group->pid : trace_claim_id(trace, subject->thread),
        .kind = subject->kind,
        .name = texts_keep(&layout->texts, subject->name),
        .unit = subject->unit,
    };
    if (trace->writer->lane)
        trace->writer->lane(trace->context, &lane->lane);
    return lane;
}

/* A mark may come just before the start. */
static int64_t layout_time(const struct layout *layout, int64_t time)
{
    const struct run *run = layout->run;
    return run->header->start_unix_ns - layout->trace->origin_unix_ns + MAX(time - run->start, 0);
}

/* Call it right after writing, while errno still tells why a write failed. */
static void trace_check_output(struct trace *trace)
{
    if (trace->out && ferror_unlocked(trace->out))
        trace->error = errno ? -errno : -EIO;
}

void layout_slice(struct layout *layout, const struct subject *subject, struct slice slice)
{
    struct trace *trace = layout->trace;
    if (trace->error)
        return;
    slice.start = layout_time(layout, slice.start);
    slice.end = layout_time(layout, slice.end);
    trace->writer->slice(trace->context, &layout_lane(layout, subject)->lane, &slice);
    trace_check_output(trace);
}

void layout_packed_slice(struct layout *layout, struct subject subject, struct slice slice)
{
    subject.number = 0;
    uint64_t key = subject_key(&subject, layout->run);
    struct packing *packing =
        map_get(&layout->packings, key) ?: map_add_new(&layout->packings, key, sizeof(*packing));
    subject.number = packing_place(packing, slice.start, slice.end);
    layout_slice(layout, &subject, slice);
}

void layout_point(struct layout *layout, struct layout_lane *lane, struct point point)
{
    if (layout->trace->error)
        return;
    lane->time = point.time;
    point.time = layout_time(layout, point.time);
    layout->trace->writer->point(layout->trace->context, &lane->lane, &point);
    trace_check_output(layout->trace);
}

void layout_deinit(struct layout *layout)
{
    MAP_FOREACH(packing, &layout->packings)
        free(((struct packing *)packing->value)->ends);
    map_free_all(&layout->packings);
    map_free_all(&layout->lanes);
    map_free_all(&layout->groups);
    map_free_all(&layout->kernel_labels);
    texts_deinit(&layout->texts);
    ARRAY_FREE(&layout->gaps);
}
