/* Each thread's Python stacks as a flame chart: a slice for each frame, for as long as it stays. */
#include <inttypes.h>

#include "ctl/render/trace/layout.h"
#include "proto/base/text.h"

static int sample_compare_thread(const void *left, const void *right)
{
    const struct stack_sample *a = left, *b = right;
    return ORDER(a->stack_level, b->stack_level) ?: ORDER(a->start, b->start);
}

static void layout_stack_slice(struct layout *layout, const struct stack_sample *sample,
                               struct slice slice)
{
    const struct stack_level *level = layout->run->stack_levels.items[sample->stack_level];
    char lane[48];
    snprintf(lane, sizeof(lane), "Python stack of %" PRId64, level->thread);
    struct lane_spec spec = {LANE_STACK, .process = level->process, .number = level->number,
                             .name = lane};
    layout_slice(layout, &spec, slice);
}

char *frame_text(const struct stack_frame *frame)
{
    const char *slash = strrchr(frame->file, '/');
    return text_format("%s (%s:%" PRId32 ")", frame->function, slash ? slash + 1 : frame->file,
                       frame->line);
}

static void layout_frame(struct layout *layout, const struct stack_sample *first,
                         const struct stack_frame *frame, int64_t end)
{
    AUTO_FREE char *name = frame_text(frame);
    layout_stack_slice(layout, first,
                       (struct slice){first->start, end, name, frame->depth - 1,
                                      .details = {{"file", frame->file},
                                                  {"code", frame->own ? "own" : "library"}}});
}

/* The frame at that depth of the sample's stack, or NULL. */
static const struct stack_frame *sample_frame_at(const struct stacks *stacks,
                                                 const struct stack_sample *sample, uint32_t depth)
{
    const struct stack_frame *frame = stacks_frame(stacks, sample->frame);
    while (frame->depth > depth)
        frame = stacks_frame(stacks, frame->caller);
    return frame->depth == depth ? frame : NULL;
}

/* Adds the slices from `depth` inwards, for samples that have the same frames further out. */
static void layout_depth(struct layout *layout, const struct stack_sample *first,
                         const struct stack_sample *end, uint32_t depth)
{
    const struct stacks *stacks = &layout->run->stacks;
    for (const struct stack_sample *next; first < end; first = next) {
        const struct stack_frame *frame = sample_frame_at(stacks, first, depth);
        for (next = first + 1; next < end && next->stack_level == first->stack_level &&
                               next->start == next[-1].end &&
                               sample_frame_at(stacks, next, depth) == frame;)
            next++;
        if (!frame || !budget_spend(&layout->budget, STEPS_PER_RECORD))
            continue;
        layout_frame(layout, first, frame, next[-1].end);
        layout_depth(layout, first, next, depth + 1);
    }
}

void layout_stacks(struct layout *layout)
{
    CLEANUP(array_cleanup) ARRAY_OF(struct stack_sample) samples = {0};
    ARRAY_FOREACH(sample, &layout->run->stacks.samples)
        ARRAY_PUSH(&samples, *sample);
    ARRAY_SORT(&samples, sample_compare_thread);
    if (layout->trace->writer->whole_stacks) {
        ARRAY_FOREACH(sample, &samples)
            layout_stack_slice(layout, sample,
                               (struct slice){sample->start, sample->end, .frame = sample->frame});
        return;
    }
    if (samples.count > 0)
        layout_depth(layout, samples.items, samples.items + samples.count, 1);
    if (layout->budget.steps < 0)
        run_warn(layout->run, BUDGET_WARNING);
}
