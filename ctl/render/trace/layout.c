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

/* Viewers need unique pids and tids, and several hosts or runs may repeat one. A repeat gets a
 * made-up id. */
static int32_t trace_claim_id(struct trace *trace, int64_t real)
{
    if (real <= 0 || real >= MADE_IDS_FROM || map_get(&trace->real_ids, (uint64_t)real))
        return MADE_IDS_FROM + trace->made_ids++;
    map_put(&trace->real_ids, (uint64_t)real, trace);
    return (int32_t)real;
}

/* Numbers the GPU, device or process. That fits in 28 bits, since the budget for memory bounds the
 * processes. */
static uint64_t spec_owner(const struct lane_spec *spec, const struct run *run)
{
    if (spec->device)
        return (uint64_t)(spec->device - run->work.devices.items) << 2 | 2;
    if (spec->gpu)
        return (uint64_t)(spec->gpu - run->gpus.items) << 2 | 1;
    if (spec->component)
        return (uint64_t)(spec->component->number + 1) << 2;
    return spec->process ? (uint64_t)spec->process->number << 2 | 3 : 0;
}

static uint64_t spec_key(const struct lane_spec *spec, const struct run *run)
{
    return (uint64_t)spec->kind << 60 | spec_owner(spec, run) << 32 | spec->number;
}

static void layout_name_group(struct layout *layout, const struct lane_spec *spec,
                              struct group *group)
{
    const struct header_record *header = layout->run->header;
    const struct process *process = spec->process;
    CLEANUP(buffer_deinit) struct buffer label = {0}, name = {0};
    if (spec->gpu)
        buffer_printf(&label, "%s %s", spec->gpu->name ?: "GPU", spec->gpu->id);
    else if (spec->device)
        buffer_printf(&label, "%s", spec->device->name ?: spec->device->id);
    else if (spec->component && component_is_host(spec->component))
        buffer_printf(&label, "Host");
    else if (spec->component)
        buffer_printf(&label, "%s %s", spec->component->kind ?: "device", spec->component->id);
    else if (process)
        buffer_printf(&label, "%s %" PRId64, process->name ?: "process", process->pid);
    if (label.size > 0)
        buffer_printf(&name, "%s, ", buffer_text(&label));
    else
        buffer_printf(&label, "%s@%" PRId64, header->name, header->run);
    buffer_printf(&name, "%s@%" PRId64 " on %s%s", header->name, header->run, header->host,
                  header->simulated && !process &&
                          !(spec->component && component_is_host(spec->component))
                      ? " (simulated)"
                      : "");

    group->label = texts_keep(&layout->texts, buffer_text(&label));
    group->name = texts_keep(&layout->texts, buffer_text(&name));
}

static const struct group *layout_group(struct layout *layout, const struct lane_spec *spec)
{
    uint64_t owner = spec_owner(spec, layout->run);
    struct group *group = map_get(&layout->groups, owner);
    if (group)
        return group;

    struct trace *trace = layout->trace;
    group = map_add_new(&layout->groups, owner, sizeof(*group));
    group->pid = trace_claim_id(trace, spec->process ? spec->process->pid : 0);
    group->gpu = spec->gpu ? spec->gpu->id : NULL;
    group->device = spec->device ? spec->device->id : group->gpu;
    group->process = spec->process;
    group->content = spec->device ? "kernels and copies" : spec->gpu ? "metrics" : NULL;
    layout_name_group(layout, spec, group);
    if (trace->writer->group)
        trace->writer->group(trace->context, group);
    return group;
}

struct layout_lane *layout_lane(struct layout *layout, const struct lane_spec *spec)
{
    uint64_t key = spec_key(spec, layout->run);
    struct layout_lane *lane = map_get(&layout->lanes, key);
    if (lane)
        return lane;

    struct trace *trace = layout->trace;
    const struct group *group = layout_group(layout, spec);
    bool is_main = spec->thread && spec->process && spec->thread == spec->process->pid;
    lane = map_add_new(&layout->lanes, key, sizeof(*lane));
    lane->time = INT64_MIN;
    lane->lane = (struct lane){
        .number = trace->lanes++,
        .group = group,
        .tid = is_main ? group->pid : trace_claim_id(trace, spec->thread),
        .kind = spec->kind,
        .name = texts_keep(&layout->texts, spec->name),
        .unit = spec->unit,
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

void layout_slice(struct layout *layout, const struct lane_spec *spec, struct slice slice)
{
    struct trace *trace = layout->trace;
    if (trace->error)
        return;
    slice.start = layout_time(layout, slice.start);
    slice.end = layout_time(layout, slice.end);
    trace->writer->slice(trace->context, &layout_lane(layout, spec)->lane, &slice);
    trace_check_output(trace);
}

void layout_packed_slice(struct layout *layout, struct lane_spec spec, struct slice slice)
{
    spec.number = 0;
    uint64_t key = spec_key(&spec, layout->run);
    struct packing *packing =
        map_get(&layout->packings, key) ?: map_add_new(&layout->packings, key, sizeof(*packing));
    spec.number = packing_place(packing, slice.start, slice.end);
    layout_slice(layout, &spec, slice);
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
