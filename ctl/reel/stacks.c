#include "ctl/reel/stacks.h"

#include "ctl/reel/directory.h"
#include "proto/base/text.h"
#include "proto/column.h"

/* The run's number for each of a record's frames. */
typedef ARRAY_OF(uint32_t) frame_numbers;

static uint32_t stacks_add_frame(struct stacks *stacks, struct stack_frame frame)
{
    const uint64_t members[] = {frame.caller, (uint64_t)frame.line, frame.own,
                                (uintptr_t)frame.file, (uintptr_t)frame.function};
    uint64_t key = text_hash((const char *)members, sizeof(members));
    struct stack_frame *known = map_get(&stacks->frames_by_hash, key);
    if (known)
        return known->number;

    const struct stack_frame *caller = stacks_frame(stacks, frame.caller);
    frame.number = (uint32_t)stacks->frames.count + 1;
    frame.place = frame.own ? frame.number : caller ? caller->place : NO_FRAME;
    frame.depth = caller ? caller->depth + 1 : 1;
    known = map_add_new(&stacks->frames_by_hash, key, sizeof(*known));
    *known = frame;
    ARRAY_PUSH(&stacks->frames, known);
    return frame.number;
}

static bool stacks_load_frames(struct run *run, const struct stacks_record *record,
                               struct budget *budget, frame_numbers *numbers)
{
    CLEANUP(array_cleanup) ARRAY_OF(const char *) texts = {0};
    ARRAY_FOREACH(text, &record->texts) {
        if (run_is_full(run, budget))
            return false;
        ARRAY_PUSH(&texts, texts_keep(&run->texts, *text ?: ""));
    }

    struct column_reader callers = column_read(record->callers), files = column_read(record->files),
                         functions = column_read(record->functions),
                         lines = column_read(record->lines), owns = column_read(record->own);
    for (int64_t caller, file, function, line, own; column_next(&callers, &caller);) {
        if (!column_next(&files, &file) || !column_next(&functions, &function) ||
            !column_next(&lines, &line) || !column_next(&owns, &own) ||
            numbers->count == RECORD_ROWS_MAX || (uint64_t)caller > numbers->count ||
            (uint64_t)file >= texts.count || (uint64_t)function >= texts.count ||
            (uint64_t)line > INT32_MAX || run_is_full(run, budget))
            return false;
        struct stack_frame frame = {.caller = caller ? numbers->items[caller - 1] : NO_FRAME,
                                    .line = (int32_t)line,
                                    .own = own != 0,
                                    .file = texts.items[file],
                                    .function = texts.items[function]};
        if (caller && stacks_frame(&run->stacks, frame.caller)->depth == STACKS_DEPTH_MAX)
            return false;
        ARRAY_PUSH(numbers, stacks_add_frame(&run->stacks, frame));
    }
    return true;
}

bool stacks_load(struct run *run, const struct stacks_record *record, struct budget *budget)
{
    if (!time_is_sane(record->time) || !time_is_sane(record->span) || record->span < 0)
        return false;
    if (!run_reaches(run, record->time, record->time + record->span))
        return true;

    CLEANUP(array_cleanup) frame_numbers numbers = {0};
    const struct process *process = directory_process(run, record->process);
    if (!process || !stacks_load_frames(run, record, budget, &numbers))
        return false;

    struct column_reader threads = column_read(record->threads),
                         frames = column_read(record->frames), starts = column_read(record->starts),
                         durations = column_read(record->durations);
    int64_t thread, frame, start, duration, units = record->span / STACKS_UNIT_NS;
    for (size_t rows = 0; column_next(&threads, &thread); rows++) {
        const struct stack_level *level = directory_stack_level(run, process, thread, 0, false);
        if (!level || !column_next(&frames, &frame) || !column_next(&starts, &start) ||
            !column_next(&durations, &duration) || rows == RECORD_ROWS_MAX ||
            (uint64_t)frame - 1 >= numbers.count || start < 0 || duration < 0 ||
            duration > units - start || run_is_full(run, budget))
            return false;
        start = record->time + start * STACKS_UNIT_NS;
        ARRAY_PUSH(&run->stacks.samples,
                   (struct stack_sample){start, start + duration * STACKS_UNIT_NS, level->number,
                                         numbers.items[frame - 1], thread == record->main});
    }
    return true;
}

static int sample_compare_start(const void *left, const void *right)
{
    const struct stack_sample *a = left, *b = right;
    return ORDER(a->start, b->start) ?: ORDER(a->stack_level, b->stack_level);
}

void stacks_settle(struct run *run)
{
    struct stacks *stacks = &run->stacks;
    if (stacks->samples.count == 0)
        return;
    CLEANUP(array_cleanup) __typeof__(stacks->samples) loaded = stacks->samples;
    memset(&stacks->samples, 0, sizeof(stacks->samples));
    ARRAY_SORT(&loaded, sample_compare_start);

    /* By stack level: the place of the thread's latest sample, plus 1. */
    AUTO_FREE size_t *latest = calloc(run->stack_levels.count, sizeof(*latest));
    ARRAY_FOREACH(sample, &loaded) {
        size_t *place = &latest[sample->stack_level];
        int64_t from =
            MAX(sample->start, *place ? stacks->samples.items[*place - 1].end : INT64_MIN);
        for (size_t i = windows_find(&run->recording, from); i < run->recording.count; i++) {
            struct stack_sample part = *sample;
            part.start = MAX(from, run->recording.items[i].start);
            part.end = MIN(sample->end, run->recording.items[i].end);
            if (part.start >= part.end)
                break;
            struct stack_sample *kept = stacks->samples.items;
            if (*place && kept[*place - 1].end == part.start &&
                kept[*place - 1].frame == part.frame) {
                kept[*place - 1].end = part.end;
                continue;
            }
            ARRAY_PUSH(&stacks->samples, part);
            *place = stacks->samples.count;
        }
        if (stacks->samples.count * sizeof(*sample) > budget_for(run->size).memory) {
            run_warn_of(run, LOSS_DETAIL, BUDGET_WARNING);
            break;
        }
    }
    ARRAY_SORT(&stacks->samples, sample_compare_start);
}

void stacks_deinit(struct stacks *stacks)
{
    ARRAY_FREE(&stacks->samples);
    ARRAY_FREE(&stacks->frames);
    map_free_all(&stacks->frames_by_hash);
}
