#include "ctl/analysis/absorb.h"

#include "ctl/analysis/aliases.h"
#include "ctl/analysis/directory.h"
#include "proto/base/text.h"
#include "proto/column.h"
#include "proto/vendors.h"

union record {
    struct header_record header;
    struct clock_record clock;
    struct options_record options;
    struct state_record state;
    struct progress_record progress;
    struct gpu_record gpu;
    struct series_record series;
    struct gap_record gap;
    struct event_record event;
    struct shared_record shared;
    struct process_record process;
    struct cursor_record cursor;
    struct trace_record trace;
    struct refusal_record refusal;
    struct names_record names;
    struct ranges_record ranges;
    struct open_record open;
    struct mark_record mark;
    struct warning_record warning;
    struct device_record device;
    struct kernels_record kernels;
    struct calls_record calls;
};

struct intake {
    struct run *run;
    struct allowance *allowance;
    union record record;
};

bool run_is_full(const struct run *run, struct allowance *allowance)
{
    size_t notes = run->marks.count + run->warnings.count + run->events.count + run->gaps.count +
                   run->changes.count + run->clocks.count + run->traces.count + run->refusals.count;
    size_t ranges = run->ranges.count + run->open_ranges;
    size_t bytes = directory_bytes(run) + work_bytes(&run->work) + notes * sizeof(struct gap) +
                   ranges * sizeof(struct range);
    return !allowance_spend(allowance, STEPS_PER_ROW) || !allowance_hold(allowance, bytes);
}

static int absorb_header(struct intake *in)
{
    return text_equal(in->record.header.id, in->run->header->id) ? 0 : -EXDEV;
}

static int absorb_clock(struct intake *in)
{
    struct clock_record clock = in->record.clock;
    if (!time_is_sane(clock.time) || !unix_ns_is_sane(clock.unix_ns))
        return -EBADMSG;
    return ARRAY_PUSH(&in->run->clocks, clock);
}

static int absorb_options(struct intake *in)
{
    codec_free(in->run->options);
    in->run->options = codec_clone(&options_record_schema, &in->record.options);
    return in->run->options ? 0 : -ENOMEM;
}

static int absorb_state(struct intake *in)
{
    struct run *run = in->run;
    const struct state_record *record = &in->record.state;
    struct change change = {.time = record->time, .order = run->changes.count};
    while (change.state <= RUN_STOPPED && !text_equal(run_state_name(change.state), record->state))
        change.state++;
    if (change.state > RUN_STOPPED || !time_is_sane(change.time))
        return -EBADMSG;

    if (change.state == RUN_STOPPED && (!run->stop || change.time < run->stop->time)) {
        codec_free(run->stop);
        if (!(run->stop = codec_clone(&state_schema, record)))
            return -ENOMEM;
    }
    return ARRAY_PUSH(&run->changes, change);
}

static int absorb_progress(struct intake *in)
{
    if (!time_is_sane(in->record.progress.time))
        return -EBADMSG;
    in->run->end = MAX(in->run->end, in->record.progress.time);
    return 0;
}

static int absorb_gpu(struct intake *in)
{
    struct gpu_record *record = &in->record.gpu;
    int number = directory_rename_gpu(in->run, record->former_id, record->id)
                     ?: directory_gpu(in->run, record->id);
    if (number < 0)
        return number;

    struct gpu *gpu = &in->run->gpus.items[number];
    gpu->pci = record->pci;
    gpu->vendor = record->vendor;
    gpu->name = record->name;
    gpu->driver = record->driver;
    gpu->reason = record->reason;

    /* AMD's one part is the whole card by another name. A container may see just one MIG slice. */
    gpu->partitioned |=
        record->parts.count > (vendor_find(record->vendor)->lists_whole_as_part ? 1 : 0);
    const char **texts[] = {&gpu->pci, &gpu->vendor, &gpu->name, &gpu->driver, &gpu->reason};
    int r = 0;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        r = texts_keep(&in->run->texts, texts[i]) ?: r;
    return r;
}

static int absorb_series(struct intake *in)
{
    return directory_describe_series(in->run, &in->record.series);
}

static int absorb_gap(struct intake *in)
{
    const struct gap_record *record = &in->record.gap;
    struct gap gap = {record->start, record->end, GAP_ALL, GAP_ALL, record->reason ?: "unknown", 0};
    if (!time_is_sane(gap.start) || !time_is_sane(gap.end) || gap.end < gap.start)
        return -EBADMSG;
    if (record->gpu && (gap.gpu = directory_gpu(in->run, record->gpu)) < 0)
        return gap.gpu;
    if (record->metric && (gap.metric = directory_metric(in->run, record->metric)) < 0)
        return gap.metric;
    return texts_keep(&in->run->texts, &gap.reason) ?: ARRAY_PUSH(&in->run->gaps, gap);
}

static int absorb_warning(struct intake *in)
{
    const char *text = in->record.warning.text, *lacks = in->record.warning.lacks;
    if (lacks)
        in->run->losses |= text_equal(lacks, LACKS_GPUS) ? LOSS_GPUS : LOSS_DAMAGE;
    return text ? texts_keep(&in->run->texts, &text) ?: ARRAY_PUSH(&in->run->warnings, text)
                : -EBADMSG;
}

static int absorb_event(struct intake *in)
{
    const struct event_record *record = &in->record.event;
    int gpu = time_is_sane(record->time) ? directory_gpu(in->run, record->gpu) : -EBADMSG;
    if (gpu < 0)
        return gpu;

    struct event event = {record->time, gpu, record->name ?: "", record->text ?: "", record->code};
    if (texts_keep(&in->run->texts, &event.name) < 0 ||
        texts_keep(&in->run->texts, &event.text) < 0)
        return -ENOMEM;
    return ARRAY_PUSH(&in->run->events, event);
}

static int absorb_shared(struct intake *in)
{
    const struct shared_record *record = &in->record.shared;
    int number = directory_gpu(in->run, record->gpu);
    if (number < 0)
        return number;

    struct gpu *gpu = &in->run->gpus.items[number];
    int64_t *since = record->unsure ? &gpu->unsure_since : &gpu->shared_since;
    *since = MIN(*since, record->time);
    return 0;
}

static int absorb_process(struct intake *in)
{
    struct process *process;
    int r = directory_process(in->run, in->record.process.id, &process);
    if (r < 0)
        return r;
    process->pid = in->record.process.pid;
    process->name = in->record.process.name;
    return texts_keep(&in->run->texts, &process->name);
}

static int absorb_cursor(struct intake *in)
{
    struct process *process;
    const struct cursor_record *record = &in->record.cursor;
    int r = directory_process(in->run, record->process, &process);
    if (r < 0)
        return r;

    in->run->traced |= record->traced;
    process->traced |= record->traced;
    process->dropped = MAX(process->dropped, record->dropped);
    ARRAY_FOREACH(drop, &record->drops) {
        enum drop_cause cause = drop_cause_find(drop->cause);
        if (cause < DROP_CAUSES)
            process->drops[cause] = MAX(process->drops[cause], MIN(drop->count, record->dropped));
    }
    return 0;
}

int run_absorb_names(struct run *run, const struct names_record *record,
                     struct allowance *allowance)
{
    struct process *process;
    int r = directory_process(run, record->process, &process);
    for (size_t i = 0; r == 0 && i < record->names.count; i++)
        r = run_is_full(run, allowance)
                ? -EFBIG
                : aliases_describe(run, process, (int64_t)((uint64_t)record->first + i),
                                   record->names.items[i]);
    return r;
}

static int absorb_trace(struct intake *in)
{
    struct trace_record trace = in->record.trace;
    if (!trace.word)
        return -EBADMSG;
    if (texts_keep(&in->run->texts, &trace.word) < 0 ||
        texts_keep(&in->run->texts, &trace.reason) < 0)
        return -ENOMEM;
    return ARRAY_PUSH(&in->run->traces, trace);
}

static int absorb_refusal(struct intake *in)
{
    struct refusal_record refusal = in->record.refusal;
    if (!refusal.reason)
        return -EBADMSG;
    if (texts_keep(&in->run->texts, &refusal.name) < 0 ||
        texts_keep(&in->run->texts, &refusal.reason) < 0)
        return -ENOMEM;
    return ARRAY_PUSH(&in->run->refusals, refusal);
}

static int absorb_names(struct intake *in)
{
    return run_absorb_names(in->run, &in->record.names, in->allowance);
}

/* The columns that "ranges" and "open" share. */
struct places {
    struct process *process;
    bool unfinished;
    struct column_reader threads, depths, names;
    size_t rows;
};

static int places_next(struct intake *in, struct places *places, struct range *range)
{
    int64_t thread, depth, number;
    if (++places->rows > RECORD_ROWS_MAX || !column_next(&places->threads, &thread) ||
        !column_next(&places->depths, &depth) || !column_next(&places->names, &number))
        return -EBADMSG;
    if (run_is_full(in->run, in->allowance))
        return -EFBIG;

    const struct track *track;
    int r = directory_track(in->run, places->process, thread, depth, places->unfinished, &track);
    if (r < 0 || (r = aliases_refer(in->run, places->process, number, &range->name)) < 0)
        return r;
    range->track = track->number;
    return 0;
}

static int absorb_ranges(struct intake *in)
{
    const struct ranges_record *record = &in->record.ranges;
    struct places places = {.unfinished = record->unfinished,
                            .threads = column_read(record->threads),
                            .depths = column_read(record->depths),
                            .names = column_read(record->names)};
    struct column_reader ends = column_read(record->ends);
    struct column_reader durations = column_read(record->durations);
    int r = directory_process(in->run, record->process, &places.process);
    for (struct range range; r == 0 && column_next(&ends, &range.end);) {
        int64_t duration;
        if (!column_next(&durations, &duration) || duration < 0 || !time_is_sane(duration) ||
            !time_is_sane(range.end) || !time_is_sane(range.end - duration))
            return -EBADMSG;
        range.start = range.end - duration;
        r = places_next(in, &places, &range) ?: ARRAY_PUSH(&in->run->ranges, range);
    }
    return r;
}

static int absorb_open(struct intake *in)
{
    const struct open_record *record = &in->record.open;
    struct places places = {.unfinished = true,
                            .threads = column_read(record->threads),
                            .depths = column_read(record->depths),
                            .names = column_read(record->names)};
    struct column_reader starts = column_read(record->starts);
    int r = directory_process(in->run, record->process, &places.process);
    if (r < 0)
        return r;

    range_array *open = &places.process->open;
    places.process->open_partial = record->partial;
    in->run->open_ranges -= open->count;
    ARRAY_FREE(open);
    for (struct range range = {.end = TIME_LIMIT}; r == 0 && column_next(&starts, &range.start);) {
        if (!time_is_sane(range.start))
            return -EBADMSG;
        r = places_next(in, &places, &range) ?: ARRAY_PUSH(open, range);
        in->run->open_ranges += r == 0;
    }
    return r;
}

static int absorb_mark(struct intake *in)
{
    const struct mark_record *record = &in->record.mark;
    struct process *process = NULL;
    int r = time_is_sane(record->time) ? 0 : -EBADMSG;
    if (r < 0 || (record->process && (r = directory_process(in->run, record->process, &process))))
        return r;

    struct mark mark = {record->time, record->text ?: "", process, record->thread};
    return texts_keep(&in->run->texts, &mark.text) ?: ARRAY_PUSH(&in->run->marks, mark);
}

static int absorb_device(struct intake *in)
{
    return work_absorb_device(in->run, &in->record.device);
}

static int absorb_kernels(struct intake *in)
{
    return work_absorb_kernels(in->run, &in->record.kernels, false, in->allowance);
}

static int absorb_copies(struct intake *in)
{
    return work_absorb_kernels(in->run, &in->record.kernels, true, in->allowance);
}

static int absorb_calls(struct intake *in)
{
    return work_absorb_calls(in->run, &in->record.calls, in->allowance);
}

static int absorb_snapshot(struct intake *in)
{
    in->run->snapshot = true;
    return 0;
}

/* The most frequent first. */
static const struct {
    const struct schema *schema;
    int (*absorb)(struct intake *in);
} absorbers[] = {
    {&samples_schema, NULL},           {&progress_schema, absorb_progress},
    {&ranges_schema, absorb_ranges},   {&open_schema, absorb_open},
    {&cursor_schema, absorb_cursor},   {&series_schema, absorb_series},
    {&names_schema, absorb_names},     {&state_schema, absorb_state},
    {&mark_schema, absorb_mark},       {&header_schema, absorb_header},
    {&clock_schema, absorb_clock},     {&options_record_schema, absorb_options},
    {&gpu_schema, absorb_gpu},         {&gap_schema, absorb_gap},
    {&event_schema, absorb_event},     {&shared_schema, absorb_shared},
    {&process_schema, absorb_process}, {&kernels_schema, absorb_kernels},
    {&copies_schema, absorb_copies},   {&calls_schema, absorb_calls},
    {&device_schema, absorb_device},   {&trace_schema, absorb_trace},
    {&refusal_schema, absorb_refusal}, {&snapshot_schema, absorb_snapshot},
    {&warning_schema, absorb_warning},
};

int run_absorb(struct run *run, struct parsed *record, struct allowance *allowance)
{
    size_t i = 0;
    while (i < COUNT_OF(absorbers) && !codec_is(record, absorbers[i].schema))
        i++;
    if (i == COUNT_OF(absorbers) || !absorbers[i].absorb)
        return 0;

    struct intake in = {.run = run, .allowance = allowance};
    int r = run_is_full(run, allowance) ? -EFBIG
                                        : codec_decode(record, absorbers[i].schema, &in.record);
    if (r == 0)
        r = absorbers[i].absorb(&in);
    run->bad_records += r == -EBADMSG;
    return r == -EBADMSG ? 0 : r;
}
