#include "ctl/reel/record_loader.h"

#include "ctl/reel/aliases.h"
#include "ctl/reel/directory.h"
#include "ctl/reel/work_loader.h"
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

struct record_loader {
    struct run *run;
    struct budget *budget;
    union record record;
};

static int load_header(struct record_loader *in)
{
    return text_equal(in->record.header.id, in->run->header->id) ? 0 : -EXDEV;
}

static int load_clock(struct record_loader *in)
{
    struct clock_record clock = in->record.clock;
    if (!time_is_sane(clock.time) || !unix_ns_is_sane(clock.unix_ns))
        return -EBADMSG;
    return ARRAY_PUSH(&in->run->clocks, clock);
}

static int load_options(struct record_loader *in)
{
    codec_free(in->run->options);
    in->run->options = codec_clone(&options_record_schema, &in->record.options);
    return 0;
}

static int load_state(struct record_loader *in)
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
        run->stop = codec_clone(&state_schema, record);
    }
    return ARRAY_PUSH(&run->changes, change);
}

static int load_progress(struct record_loader *in)
{
    if (!time_is_sane(in->record.progress.time))
        return -EBADMSG;
    in->run->end = MAX(in->run->end, in->record.progress.time);
    return 0;
}

static int load_gpu(struct record_loader *in)
{
    struct gpu_record *record = &in->record.gpu;
    directory_rename_gpu(in->run, record->former_id, record->id);
    int number = directory_gpu(in->run, record->id);
    if (number < 0)
        return number;

    struct reel_gpu *gpu = &in->run->gpus.items[number];
    gpu->pci = record->pci;
    gpu->vendor = record->vendor;
    gpu->name = record->name;
    gpu->driver = record->driver;
    gpu->reason = record->reason;

    /* AMD's one part is the whole card by another name. A container may see just one MIG slice. */
    gpu->partitioned |=
        record->parts.count > (vendor_find(record->vendor)->lists_whole_as_part ? 1 : 0);
    const char **texts[] = {&gpu->pci, &gpu->vendor, &gpu->name, &gpu->driver, &gpu->reason};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        texts_keep(&in->run->texts, texts[i]);
    return 0;
}

static int load_series(struct record_loader *in)
{
    return directory_describe_series(in->run, &in->record.series);
}

static int load_gap(struct record_loader *in)
{
    const struct gap_record *record = &in->record.gap;
    struct gap gap = {record->start, record->end, GAP_ALL, GAP_ALL, record->reason ?: "unknown", 0};
    if (!time_is_sane(gap.start) || !time_is_sane(gap.end) || gap.end < gap.start)
        return -EBADMSG;
    if (record->gpu && (gap.gpu = directory_gpu(in->run, record->gpu)) < 0)
        return gap.gpu;
    if (record->metric && (gap.metric = directory_metric(in->run, record->metric)) < 0)
        return gap.metric;
    texts_keep(&in->run->texts, &gap.reason);
    return ARRAY_PUSH(&in->run->gaps, gap);
}

static int load_warning(struct record_loader *in)
{
    const char *text = in->record.warning.text, *lacks = in->record.warning.lacks;
    if (lacks)
        in->run->losses |= text_equal(lacks, LACKS_GPUS) ? LOSS_GPUS : LOSS_DAMAGE;
    texts_keep(&in->run->texts, &text);
    return text ? ARRAY_PUSH(&in->run->warnings, text) : -EBADMSG;
}

static int load_event(struct record_loader *in)
{
    const struct event_record *record = &in->record.event;
    int gpu = time_is_sane(record->time) ? directory_gpu(in->run, record->gpu) : -EBADMSG;
    if (gpu < 0)
        return gpu;

    struct event event = {record->time, gpu, record->name ?: "", record->text ?: "", record->code};
    texts_keep(&in->run->texts, &event.name);
    texts_keep(&in->run->texts, &event.text);
    return ARRAY_PUSH(&in->run->events, event);
}

static int load_shared(struct record_loader *in)
{
    const struct shared_record *record = &in->record.shared;
    int number = directory_gpu(in->run, record->gpu);
    if (number < 0)
        return number;

    struct reel_gpu *gpu = &in->run->gpus.items[number];
    int64_t *since = record->unsure ? &gpu->unsure_since : &gpu->shared_since;
    *since = MIN(*since, record->time);
    return 0;
}

static int load_process(struct record_loader *in)
{
    struct process *process;
    int r = directory_process(in->run, in->record.process.id, &process);
    if (r < 0)
        return r;
    process->pid = in->record.process.pid;
    process->name = in->record.process.name;
    texts_keep(&in->run->texts, &process->name);
    return 0;
}

static int load_cursor(struct record_loader *in)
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

int run_load_names(struct run *run, const struct names_record *record, struct budget *budget)
{
    struct process *process;
    int r = directory_process(run, record->process, &process);
    for (size_t i = 0; r == 0 && i < record->names.count; i++)
        r = run_is_full(run, budget)
                ? -EFBIG
                : aliases_describe(run, process, (int64_t)((uint64_t)record->first + i),
                                   record->names.items[i]);
    return r;
}

static int load_trace(struct record_loader *in)
{
    struct trace_record trace = in->record.trace;
    if (!trace.word)
        return -EBADMSG;
    texts_keep(&in->run->texts, &trace.word);
    texts_keep(&in->run->texts, &trace.reason);
    return ARRAY_PUSH(&in->run->traces, trace);
}

static int load_refusal(struct record_loader *in)
{
    struct refusal_record refusal = in->record.refusal;
    if (!refusal.reason)
        return -EBADMSG;
    texts_keep(&in->run->texts, &refusal.name);
    texts_keep(&in->run->texts, &refusal.reason);
    return ARRAY_PUSH(&in->run->refusals, refusal);
}

static int load_names(struct record_loader *in)
{
    return run_load_names(in->run, &in->record.names, in->budget);
}

/* The columns that "ranges" and "open" share. */
struct range_columns_reader {
    struct process *process;
    bool unfinished;
    struct column_reader threads, depths, names;
    size_t rows;
};

static int range_columns_next(struct record_loader *in, struct range_columns_reader *columns,
                              struct range *range)
{
    int64_t thread, depth, number;
    if (++columns->rows > RECORD_ROWS_MAX || !column_next(&columns->threads, &thread) ||
        !column_next(&columns->depths, &depth) || !column_next(&columns->names, &number))
        return -EBADMSG;
    if (run_is_full(in->run, in->budget))
        return -EFBIG;

    const struct stack_level *stack_level;
    int r = directory_stack_level(in->run, columns->process, thread, depth, columns->unfinished,
                                  &stack_level);
    if (r < 0 || (r = aliases_refer(in->run, columns->process, number, &range->name)) < 0)
        return r;
    range->stack_level = stack_level->number;
    return 0;
}

static int load_ranges(struct record_loader *in)
{
    const struct ranges_record *record = &in->record.ranges;
    struct range_columns_reader columns = {.unfinished = record->unfinished,
                                           .threads = column_read(record->threads),
                                           .depths = column_read(record->depths),
                                           .names = column_read(record->names)};
    struct column_reader ends = column_read(record->ends);
    struct column_reader durations = column_read(record->durations);
    int r = directory_process(in->run, record->process, &columns.process);
    for (struct range range; r == 0 && column_next(&ends, &range.end);) {
        int64_t duration;
        if (!column_next(&durations, &duration) || duration < 0 || !time_is_sane(duration) ||
            !time_is_sane(range.end) || !time_is_sane(range.end - duration))
            return -EBADMSG;
        range.start = range.end - duration;
        r = range_columns_next(in, &columns, &range);
        if (r == 0 && run_reaches(in->run, range.start, range.end))
            ARRAY_PUSH(&in->run->ranges, range);
    }
    return r;
}

static int load_open(struct record_loader *in)
{
    const struct open_record *record = &in->record.open;
    struct range_columns_reader columns = {.unfinished = true,
                                           .threads = column_read(record->threads),
                                           .depths = column_read(record->depths),
                                           .names = column_read(record->names)};
    struct column_reader starts = column_read(record->starts);
    int r = directory_process(in->run, record->process, &columns.process);
    if (r < 0)
        return r;

    range_array *open = &columns.process->open;
    columns.process->open_partial = record->partial;
    in->run->open_ranges -= open->count;
    ARRAY_FREE(open);
    for (struct range range = {.end = TIME_LIMIT}; r == 0 && column_next(&starts, &range.start);) {
        if (!time_is_sane(range.start))
            return -EBADMSG;
        r = range_columns_next(in, &columns, &range) ?: ARRAY_PUSH(open, range);
        in->run->open_ranges += r == 0;
    }
    return r;
}

static int load_mark(struct record_loader *in)
{
    const struct mark_record *record = &in->record.mark;
    struct process *process = NULL;
    int r = time_is_sane(record->time) ? 0 : -EBADMSG;
    if (r < 0 || (record->process && (r = directory_process(in->run, record->process, &process))))
        return r;

    struct mark mark = {record->time, record->text ?: "", process, record->thread};
    texts_keep(&in->run->texts, &mark.text);
    return ARRAY_PUSH(&in->run->marks, mark);
}

static int load_device(struct record_loader *in)
{
    return work_load_device(in->run, &in->record.device);
}

static int load_kernels(struct record_loader *in)
{
    return work_load_kernels(in->run, &in->record.kernels, false, in->budget);
}

static int load_copies(struct record_loader *in)
{
    return work_load_kernels(in->run, &in->record.kernels, true, in->budget);
}

static int load_calls(struct record_loader *in)
{
    return work_load_calls(in->run, &in->record.calls, in->budget);
}

static int load_snapshot(struct record_loader *in)
{
    in->run->snapshot = true;
    return 0;
}

/* The most frequent first. */
static const struct {
    const struct schema *schema;
    int (*load)(struct record_loader *in);
} loaders[] = {
    {&samples_schema, NULL},         {&progress_schema, load_progress},
    {&ranges_schema, load_ranges},   {&open_schema, load_open},
    {&cursor_schema, load_cursor},   {&series_schema, load_series},
    {&names_schema, load_names},     {&state_schema, load_state},
    {&mark_schema, load_mark},       {&header_schema, load_header},
    {&clock_schema, load_clock},     {&options_record_schema, load_options},
    {&gpu_schema, load_gpu},         {&gap_schema, load_gap},
    {&event_schema, load_event},     {&shared_schema, load_shared},
    {&process_schema, load_process}, {&kernels_schema, load_kernels},
    {&copies_schema, load_copies},   {&calls_schema, load_calls},
    {&device_schema, load_device},   {&trace_schema, load_trace},
    {&refusal_schema, load_refusal}, {&snapshot_schema, load_snapshot},
    {&warning_schema, load_warning},
};

int run_load_record(struct run *run, struct parsed *record, struct budget *budget)
{
    size_t i = 0;
    while (i < COUNT_OF(loaders) && !codec_is(record, loaders[i].schema))
        i++;
    if (i == COUNT_OF(loaders) || !loaders[i].load)
        return 0;

    struct record_loader in = {.run = run, .budget = budget};
    int r = run_is_full(run, budget) ? -EFBIG : codec_decode(record, loaders[i].schema, &in.record);
    if (r == 0)
        r = loaders[i].load(&in);
    run->bad_records += r == -EBADMSG;
    return r == -EBADMSG ? 0 : r;
}
