#include "ctl/render/trace/trace.h"

#include <inttypes.h>

#include "ctl/render/message.h"
#include "ctl/render/trace/layout.h"

static int layout_state(struct layout *layout, enum run_state state, int64_t start, int64_t end)
{
    static const struct subject subject = {LANE_STATE, .name = "State"};
    if (start >= end)
        return 0;
    return layout_slice(layout, &subject,
                        (struct slice){start, end, .name = run_state_name(state)});
}

static int layout_states(struct layout *layout)
{
    int64_t since = layout->run->from;
    int r = 0;
    ARRAY_FOREACH(window, &layout->run->recording) {
        r = r ?: layout_state(layout, RUN_PAUSED, since, window->start);
        r = r ?: layout_state(layout, RUN_RECORDING, window->start, window->end);
        since = window->end;
    }
    return r ?: layout_state(layout, RUN_PAUSED, since, layout->run->to);
}

static int layout_mark(struct layout *layout, const struct mark *mark)
{
    static const struct subject subject = {LANE_MARKS, .name = "Marks"};
    char pid[24];
    snprintf(pid, sizeof(pid), "%" PRId64, mark->process ? mark->process->pid : 0);
    return layout_slice(layout, &subject,
                        (struct slice){mark->time, mark->time, mark->text,
                                       .details = {{"pid", mark->process ? pid : NULL}}});
}

static int layout_event(struct layout *layout, const struct event *event)
{
    struct subject subject = {LANE_EVENTS, &layout->run->gpus.items[event->gpu],
                              .name = "Driver events"};
    CLEANUP(buffer_deinit) struct buffer name = {0};
    buffer_printf(&name, "%s %" PRId64, event->name, event->code);
    struct slice slice = {event->time, event->time, buffer_text(&name),
                          .details = {{"text", event->text}}};
    return name.failed ? -ENOMEM : layout_slice(layout, &subject, slice);
}

static int layout_gap(struct layout *layout, const struct gap *gap)
{
    const struct run *run = layout->run;
    struct subject subject = {LANE_GAPS, gap->gpu == GAP_ALL ? NULL : &run->gpus.items[gap->gpu],
                              .name = "Gaps"};
    struct slice slice = {MAX(gap->start, run->from), MIN(gap->end, run->to), gap->reason,
                          .details = {{"metric", gap_metric(run, gap)}}};
    return windows_touch(&run->recording, gap->start, gap->end)
               ? layout_loose_slice(layout, subject, slice)
               : 0;
}

static int gap_compare_start(const void *left, const void *right)
{
    const struct gap *a = left, *b = right;
    return ORDER(a->start, b->start);
}

static int layout_gaps(struct layout *layout)
{
    int r = 0;
    ARRAY_FOREACH(gap, &layout->run->gaps)
        r = r ?: ARRAY_PUSH(&layout->gaps, *gap);
    ARRAY_SORT(&layout->gaps, gap_compare_start);
    ARRAY_FOREACH(gap, &layout->gaps)
        r = r ?: layout_gap(layout, gap);
    return r;
}

int trace_add(struct trace *trace, struct run *run)
{
    if (trace->runs++ == 0)
        trace->origin_unix_ns = run->header->start_unix_ns;

    CLEANUP(layout_deinit)
    struct layout layout = {.trace = trace, .run = run, .budget = budget_for(run->size)};
    int r = layout_states(&layout);
    ARRAY_FOREACH(mark, &run->marks)
        r = r ?: layout_mark(&layout, mark);
    ARRAY_FOREACH(event, &run->events)
        r = r ?: layout_event(&layout, event);
    r = r ?: layout_ranges(&layout);
    r = r ?: layout_kernels(&layout);
    r = r ?: layout_samples(&layout);
    return r ?: layout_gaps(&layout);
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
    CLEANUP(trace_deinit) struct trace trace = {.writer = writer, .context = context};
    return runs_visit(reels, cut, output, trace_visit, &trace);
}
