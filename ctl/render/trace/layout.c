#include "ctl/render/trace/layout.h"

#include <inttypes.h>

/* Linux gives no pid or tid this high. */
#define MADE_IDS_FROM (1 << 22)

/* Viewers take an id for one process or thread, which several hosts and runs do not respect. */
static int32_t trace_claim_id(struct trace *trace, int64_t real)
{
    if (real <= 0 || real >= MADE_IDS_FROM || map_get(&trace->real_ids, (uint64_t)real))
        return MADE_IDS_FROM + trace->made_ids++;
    return map_put(&trace->real_ids, (uint64_t)real, trace) ?: (int32_t)real;
}

/* It fits in 28 bits, since the budget for memory bounds the processes. */
static uint64_t subject_owner(const struct subject *subject, const struct run *run)
{
    if (subject->gpu)
        return (uint64_t)(subject->gpu - run->gpus.items) << 2 | 1;
    if (subject->device)
        return (uint64_t)(subject->device - run->work.devices.items) << 2 | 2;
    return subject->process ? (uint64_t)subject->process->number << 2 | 3 : 0;
}

static uint64_t subject_key(const struct subject *subject, const struct run *run)
{
    return (uint64_t)subject->kind << 60 | subject_owner(subject, run) << 32 | subject->number;
}

static int layout_name_group(struct layout *layout, const struct subject *subject,
                             struct group *group)
{
    const struct header_record *header = layout->run->header;
    const struct process *process = subject->process;
    CLEANUP(buffer_deinit) struct buffer label = {0}, name = {0};
    if (subject->gpu)
        buffer_printf(&label, "%s %s", subject->gpu->name ?: "GPU", subject->gpu->id);
    else if (subject->device)
        buffer_printf(&label, "%s", subject->device->name ?: subject->device->id);
    else if (process)
        buffer_printf(&label, "%s %" PRId64, process->name ?: "process", process->pid);
    if (label.size > 0)
        buffer_printf(&name, "%s, ", buffer_text(&label));
    else
        buffer_printf(&label, "%s@%" PRId64, header->name, header->run);
    buffer_printf(&name, "%s@%" PRId64 " on %s%s", header->name, header->run, header->host,
                  header->simulated && !process ? " (simulated)" : "");

    group->label = buffer_text(&label);
    group->name = buffer_text(&name);
    if (label.failed || name.failed)
        return -ENOMEM;
    return texts_keep(&layout->texts, &group->label) ?: texts_keep(&layout->texts, &group->name);
}

static int layout_group(struct layout *layout, const struct subject *subject,
                        const struct group **found)
{
    uint64_t owner = subject_owner(subject, layout->run);
    if ((*found = map_get(&layout->groups, owner)))
        return 0;

    struct trace *trace = layout->trace;
    struct group *group = map_add_new(&layout->groups, owner, sizeof(*group));
    if (!group)
        return -ENOMEM;
    group->pid = trace_claim_id(trace, subject->process ? subject->process->pid : 0);
    group->gpu = subject->gpu ? subject->gpu->id : NULL;
    if (group->pid < 0 || layout_name_group(layout, subject, group) < 0)
        return -ENOMEM;
    *found = group;
    return trace->writer->group ? trace->writer->group(trace->context, group) : 0;
}

int layout_lane(struct layout *layout, const struct subject *subject, struct layout_lane **lane)
{
    uint64_t key = subject_key(subject, layout->run);
    if ((*lane = map_get(&layout->lanes, key)))
        return 0;

    const struct group *group;
    int r = layout_group(layout, subject, &group);
    if (r < 0)
        return r;
    struct layout_lane *made = *lane = map_add_new(&layout->lanes, key, sizeof(*made));
    if (!made)
        return -ENOMEM;

    bool is_main = subject->thread && subject->process && subject->thread == subject->process->pid;
    made->time = INT64_MIN;
    made->lane = (struct lane){
        .number = layout->trace->lanes++,
        .group = group,
        .tid = is_main ? group->pid : trace_claim_id(layout->trace, subject->thread),
        .kind = subject->kind,
        .name = subject->name,
        .unit = subject->unit,
    };
    if (texts_keep(&layout->texts, &made->lane.name) < 0 || made->lane.tid < 0)
        return -ENOMEM;
    const struct trace *trace = layout->trace;
    return trace->writer->lane ? trace->writer->lane(trace->context, &made->lane) : 0;
}

/* A mark may come just before the start. */
static int64_t layout_time(const struct layout *layout, int64_t time)
{
    const struct run *run = layout->run;
    return run->header->start_unix_ns - layout->trace->origin_unix_ns + MAX(time - run->start, 0);
}

int layout_slice(struct layout *layout, const struct subject *subject, struct slice slice)
{
    struct layout_lane *lane;
    int r = layout_lane(layout, subject, &lane);
    slice.start = layout_time(layout, slice.start);
    slice.end = layout_time(layout, slice.end);
    return r < 0 ? r : layout->trace->writer->slice(layout->trace->context, &lane->lane, &slice);
}

int layout_loose_slice(struct layout *layout, struct subject subject, struct slice slice)
{
    subject.number = 0;
    uint64_t key = subject_key(&subject, layout->run);
    struct packing *packing =
        map_get(&layout->packings, key) ?: map_add_new(&layout->packings, key, sizeof(*packing));
    int row = packing ? packing_place(packing, slice.start, slice.end) : -ENOMEM;
    if (row < 0)
        return row;
    subject.number = (uint32_t)row;
    return layout_slice(layout, &subject, slice);
}

int layout_point(struct layout *layout, struct layout_lane *lane, struct point point)
{
    lane->time = point.time;
    point.time = layout_time(layout, point.time);
    return layout->trace->writer->point(layout->trace->context, &lane->lane, &point);
}

void layout_deinit(struct layout *layout)
{
    for (size_t i = 0; i < layout->packings.capacity; i++)
        if (layout->packings.entries[i].value)
            packing_deinit(layout->packings.entries[i].value);
    map_free_all(&layout->packings);
    map_free_all(&layout->lanes);
    map_free_all(&layout->groups);
    texts_deinit(&layout->texts);
    ARRAY_FREE(&layout->gaps);
}
