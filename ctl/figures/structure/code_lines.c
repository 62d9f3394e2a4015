#include "ctl/figures/structure/code_lines.h"

#include "proto/base/cleanup.h"

#define BUSIEST_SHARE_MIN 0.01

/* A call is to blame for a time if it has so much more of that time than of the rest. */
#define CALL_EXCESS_MIN 0.4

/* The nanoseconds of one line, over all chains of callers that reach it. */
struct line_time {
    const struct stack_frame *frame; /* the last to be numbered, and so after its callers' */
    double innermost, during, whole;
};

struct quantity code_line_text(struct code_line line)
{
    struct quantity text;
    const char *slash = strrchr(line.file, '/'), *name = slash ? slash + 1 : line.file;
    snprintf(text.text, sizeof(text.text), "%.*s:%d", (int)text_cut(name, strlen(name), 80), name,
             line.line);
    return text;
}

static struct line_time *lines_get(struct map *lines, const struct stack_frame *frame)
{
    uint64_t key = (uintptr_t)frame->file * 1000003 + (uint32_t)frame->line;
    struct line_time *line = map_get(lines, key) ?: map_add_new(lines, key, sizeof(*line));
    line->frame = line->frame ?: frame;
    return line;
}

/* Fills `lines`, and gives the totals of all samples. */
static struct line_time lines_tally(struct map *lines, const struct stacks *stacks,
                                    const stack_sample_array *samples, const windows *during,
                                    const windows *whole)
{
    AUTO_FREE struct line_time *frames = calloc(stacks->frames.count + 1, sizeof(*frames));
    ARRAY_FOREACH(slot, samples) {
        const struct stack_sample *sample = *slot;
        double inside = (double)windows_overlap(during, sample->start, sample->end);
        frames[sample->frame].during += inside;
        frames[sample->frame].whole += (double)windows_overlap(whole, sample->start, sample->end);
        frames[stacks_frame(stacks, sample->frame)->place].innermost += inside;
    }
    for (size_t number = stacks->frames.count; number > NO_FRAME; number--) {
        const struct stack_frame *frame = stacks_frame(stacks, (uint32_t)number);
        frames[frame->caller].during += frames[number].during;
        frames[frame->caller].whole += frames[number].whole;
        if (!frame->own || frames[number].whole == 0)
            continue;
        struct line_time *line = lines_get(lines, frame);
        line->innermost += frames[number].innermost;
        line->during += frames[number].during;
        line->whole += frames[number].whole;
    }
    return frames[NO_FRAME];
}

static struct code_line line_describe(const struct line_time *line, double share)
{
    return (struct code_line){line->frame->file, line->frame->function, line->frame->line, share};
}

struct code_line code_line_during(const struct run *run, const stack_sample_array *samples,
                                  const windows *during, const windows *whole)
{
    CLEANUP(map_free_all) struct map lines = {0};
    if (during->count == 0 || samples->count == 0)
        return (struct code_line){0};
    struct line_time all = lines_tally(&lines, &run->stacks, samples, during, whole);
    const struct line_time *commonest = NULL, *call = NULL;
    MAP_FOREACH(entry, &lines) {
        const struct line_time *line = entry->value;
        double share = line->during / all.during;
        if (line->innermost > 0 &&
            (!commonest || (ORDER(line->innermost, commonest->innermost)
                                ?: ORDER(line->frame->number, commonest->frame->number)) > 0))
            commonest = line;
        if (share >= 0.5 &&
            share - (line->whole - line->during) / (all.whole - all.during) >= CALL_EXCESS_MIN &&
            (!call || line->frame->number > call->frame->number))
            call = line;
    }
    if (!commonest)
        return (struct code_line){0};
    return call && commonest->innermost < all.during / 2
               ? line_describe(call, call->during / all.during)
               : line_describe(commonest, commonest->innermost / all.during);
}

code_line_array code_lines_busiest(const struct run *run, const stack_sample_array *samples,
                                   const windows *time)
{
    CLEANUP(map_free_all) struct map lines = {0};
    code_line_array busiest = {0};
    if (samples->count == 0)
        return busiest;
    lines_tally(&lines, &run->stacks, samples, time, time);
    MAP_FOREACH(entry, &lines) {
        const struct line_time *line = entry->value;
        double share = line->innermost / (double)windows_length(time);
        if (share >= BUSIEST_SHARE_MIN)
            ARRAY_PUSH(&busiest, line_describe(line, share));
    }
    return busiest;
}
