#include "ctl/render/trace/trace.h"

#include <inttypes.h>

#include "ctl/figures/kernels/kernel_names.h"
#include "ctl/reel/components.h"
#include "ctl/reel/stream.h"
#include "ctl/render/message.h"
#include "ctl/render/trace/layout.h"
#include "ctl/stats/quantity.h"

static void layout_state(struct layout *layout, enum run_state state, int64_t start, int64_t end)
{
    static const struct lane_spec spec = {LANE_STATE, .name = "State"};
    if (start < end)
        layout_slice(layout, &spec, (struct slice){start, end, .name = run_state_name(state)});
}

static void layout_states(struct layout *layout)
{
    int64_t since = layout->run->from;
    ARRAY_FOREACH(window, &layout->run->recording) {
        layout_state(layout, RUN_PAUSED, since, window->start);
        layout_state(layout, RUN_RECORDING, window->start, window->end);
        since = window->end;
    }
    layout_state(layout, RUN_PAUSED, since, layout->run->to);
}

static void layout_mark(struct layout *layout, const struct mark *mark)
{
    static const struct lane_spec spec = {LANE_MARKS, .name = "Marks"};
    char pid[24];
    snprintf(pid, sizeof(pid), "%" PRId64, mark->process ? mark->process->pid : 0);
    layout_slice(layout, &spec,
                 (struct slice){mark->time, mark->time, mark->text,
                                .details = {{"pid", mark->process ? pid : NULL}}});
}

static void layout_event(struct layout *layout, const struct event *event)
{
    struct lane_spec spec = {LANE_EVENTS, &layout->run->gpus.items[event->gpu],
                             .name = "Driver events"};
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%s %" PRId64, event->name, event->code);
    struct slice slice = {event->time, event->time, buffer_text(&name),
                          .details = {{"text", event->text}}};
    layout_slice(layout, &spec, slice);
}

static void layout_gap(struct layout *layout, const struct gap *gap)
{
    const struct run *run = layout->run;
    struct lane_spec spec = {LANE_GAPS, gap->gpu == GAP_ALL ? NULL : &run->gpus.items[gap->gpu],
                             .name = "Gaps"};
    struct slice slice = {MAX(gap->start, run->from), MIN(gap->end, run->to), gap->reason,
                          .details = {{"metric", gap_metric(run, gap)}}};
    if (windows_touch(&run->recording, gap->start, gap->end))
        layout_packed_slice(layout, spec, slice);
}

static int gap_compare_start(const void *left, const void *right)
{
    const struct gap *a = left, *b = right;
    return ORDER(a->start, b->start);
}

/* A stretch in which kernels were not collected must not look like one without any. */
static void layout_add_untraced(struct layout *layout)
{
    CLEANUP(array_cleanup) windows untraced = {0};
    windows_unite(&untraced, &layout->run->recording, 0);
    windows_keep(&untraced, &layout->run->work.traced_time, false);
    ARRAY_FOREACH(window, &untraced)
        ARRAY_PUSH(&layout->gaps, (struct gap){window->start, window->end, GAP_ALL, GAP_ALL,
                                               .reason = "kernels were not traced, to stay cheap"});
}

static void layout_gaps(struct layout *layout)
{
    ARRAY_FOREACH(gap, &layout->run->gaps)
        ARRAY_PUSH(&layout->gaps, *gap);
    layout_add_untraced(layout);
    ARRAY_SORT(&layout->gaps, gap_compare_start);
    ARRAY_FOREACH(gap, &layout->gaps)
        layout_gap(layout, gap);
}

struct kernel_label {
    char short_name[KERNEL_SHORT_NAME_SIZE];
    const char *category;
};

static const struct kernel_label *layout_kernel_label(struct layout *layout, uint32_t name)
{
    struct kernel_label *label = map_get(&layout->kernel_labels, name);
    if (!label) {
        const char *text = texts_get(&layout->run->names, name);
        label = map_add_new(&layout->kernel_labels, name, sizeof(*label));
        kernel_short_name(text, label->short_name);
        label->category = kernel_category_name(kernel_category(text));
    }
    return label;
}

static struct lane_spec device_lane_spec(const struct run *run, size_t number, enum lane_kind kind,
                                         const char *name)
{
    const struct device *device = &run->work.devices.items[number];
    return (struct lane_spec){kind,
                              device->gpu == NOT_SAMPLED ? NULL : &run->gpus.items[device->gpu],
                              .device = device, .name = name};
}

static void layout_span(struct layout *layout, const struct gpu_span *span)
{
    const struct run *run = layout->run;
    char pid[24];
    snprintf(pid, sizeof(pid), "%" PRId64,
             run->stack_levels.items[span->stack_level]->process->pid);
    layout_packed_slice(layout, device_lane_spec(run, span->device, LANE_SPANS, "GPU spans"),
                        (struct slice){span->start, span->end, texts_get(&run->names, span->name),
                                       .details = {{"pid", pid}}});
}

static void layout_kernel(struct layout *layout, const struct kernel *kernel)
{
    const struct run *run = layout->run;
    const struct scope *scope = work_scope(&run->work, kernel->scope);
    struct lane_spec spec = kernel->is_copy
                                ? device_lane_spec(run, kernel->device, LANE_COPIES, "Copies")
                                : device_lane_spec(run, kernel->device, LANE_KERNELS, "Kernels");

    char pid[24], queue[24], bytes[24], delay[24], grid[EXTENT_TEXT_SIZE], block[EXTENT_TEXT_SIZE];
    snprintf(pid, sizeof(pid), "%" PRId64,
             run->stack_levels.items[kernel->stack_level]->process->pid);
    snprintf(queue, sizeof(queue), "%" PRIu32, kernel->queue);
    snprintf(delay, sizeof(delay), "%" PRId64, kernel_delay(kernel));
    struct slice slice = {
        kernel->start, kernel->end, texts_get(&run->names, kernel->name),
        .details = {{"pid", pid},
                    {"queue", queue},
                    {"range", scope ? texts_get(&run->names, scope->name) : NULL}}};
    if (kernel->is_copy) {
        snprintf(bytes, sizeof(bytes), "%" PRId64, kernel->bytes);
        slice.details[3] = (struct detail){"bytes", kernel->bytes < 0 ? NULL : bytes};
        slice.details[4] = (struct detail){"host_memory", kernel->pinned < 0 ? NULL
                                                          : kernel->pinned   ? "pinned"
                                                                             : "pageable"};
    } else {
        const struct kernel_label *label = layout_kernel_label(layout, kernel->name);
        slice.details[3] = (struct detail){"short_name", label->short_name};
        slice.details[4] = (struct detail){"category", label->category};
    }
    slice.details[5] = (struct detail){"delay_ns", delay};
    const struct kernel_shape *shape = work_shape(&run->work, kernel->shape);
    if (shape) {
        slice.details[6] = (struct detail){"grid", extent_text(shape->grid, grid)};
        slice.details[7] = (struct detail){"block", extent_text(shape->block, block)};
    }
    layout_packed_slice(layout, spec, slice);
}

static bool run_recorded_throughout(const struct run *run, int64_t start, int64_t end)
{
    return start >= run->start && windows_overlap(&run->recording, start, end) == end - start;
}

static struct layout_lane *channel_lane(struct layout *layout, const struct channel *channel)
{
    CLEANUP(buffer_deinit) struct buffer name = {0};
    struct lane_spec spec = {.kind = LANE_METRIC,
                             .number = (uint32_t)channel->number,
                             .name = channel_metric_name(layout->run, channel),
                             .unit = channel->unit};
    if (channel->component)
        spec.component = channel->component;
    else
        spec.gpu = &layout->run->gpus.items[channel->gpu];
    if (channel->pid != 0) {
        buffer_printf(&name, "%s of %" PRId64, spec.name, channel->pid);
        if (channel->component && channel->process)
            buffer_printf(&name, " %s", channel->process);
        spec.name = buffer_text(&name);
    }
    return layout_lane(layout, &spec);
}

static void layout_readings(void *context, const struct readings *readings)
{
    struct layout *layout = context;
    struct layout_lane *lane = NULL;
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        struct point point = {readings->times[i], readings->values[i], false};
        if (!windows_hold(&layout->run->recording, point.time) || !isfinite(point.value))
            continue;

        lane = lane ?: channel_lane(layout, readings->series->channel);
        point.joined = i > 0 && readings->times[i - 1] == lane->time &&
                       run_recorded_throughout(layout->run, lane->time, point.time);
        layout_point(layout, lane, point);
    }
}

/* A counter cannot show such a number, so each process's first one under a name is an instant. */
static void layout_not_finite(struct layout *layout, struct lane_spec spec,
                              const struct number *number)
{
    spec.kind = LANE_MARKS;
    spec.unit = NULL;
    if (layout_lane(layout, &spec)->total++ == 0)
        layout_slice(
            layout, &spec,
            (struct slice){number->time, number->time, .name = not_finite_word(number->value)});
}

static void layout_number(void *context, const struct number *number)
{
    struct layout *layout = context;
    struct lane_spec spec = {.kind = number->is_count ? LANE_COUNT : LANE_VALUE,
                             .process = number->process,
                             .number = (uint32_t)number->name,
                             .name = texts_get(&layout->run->names, number->name),
                             .unit = number->is_count ? "total" : NULL};
    if (!isfinite(number->value)) {
        layout_not_finite(layout, spec, number);
        return;
    }
    struct layout_lane *lane = layout_lane(layout, &spec);

    /* A process's threads take turns in the reel, and a running total cannot go back in time. */
    struct point point = {number->time, number->value, false};
    if (number->is_count) {
        point.time = MAX(point.time, lane->time);
        point.value = lane->total += number->value;
    }
    point.joined = run_recorded_throughout(layout->run, MIN(lane->time, point.time), point.time);
    if (isfinite(point.value))
        layout_point(layout, lane, point);
}

static void layout_hole(void *context, const struct gap *gap)
{
    struct layout *layout = context;
    ARRAY_PUSH(&layout->gaps, *gap);
}

int trace_add(struct trace *trace, struct run *run)
{
    struct stream_visitor visitor = {.readings = layout_readings,
                                     .device_readings = layout_readings,
                                     .number = layout_number,
                                     .hole = layout_hole,
                                     .gathers = true,
                                     .error = &trace->error};
    if (trace->runs++ == 0)
        trace->origin_unix_ns = run->header->start_unix_ns;

    CLEANUP(layout_deinit)
    struct layout layout = {.trace = trace, .run = run, .budget = budget_for(run->size)};
    layout_states(&layout);
    ARRAY_FOREACH(mark, &run->marks)
        layout_mark(&layout, mark);
    ARRAY_FOREACH(event, &run->events)
        layout_event(&layout, event);
    layout_ranges(&layout);
    layout_stacks(&layout);
    ARRAY_FOREACH(span, &run->work.spans)
        layout_span(&layout, span);
    ARRAY_FOREACH(kernel, &run->work.kernels)
        layout_kernel(&layout, kernel);
    int r = run_stream(run, &visitor, &layout);
    layout_gaps(&layout);
    return r ?: trace->error;
}

void trace_deinit(struct trace *trace)
{
    map_deinit(&trace->real_ids);
}

static int trace_visit(void *trace, struct run *run)
{
    int r = trace_add(trace, run);
    run_note_warnings(run);
    if (run_folding_note(run))
        note("%s", run_folding_note(run));
    return r;
}

int trace_write(const opened_reels *reels, struct cut cut, const struct output_file *output,
                const struct trace_writer *writer, void *context)
{
    CLEANUP(trace_deinit)
    struct trace trace = {.writer = writer, .context = context, .out = output->stream};
    return runs_visit(reels, cut, output, trace_visit, &trace);
}
