#include "ctl/reel/record_loader.h"

#include "ctl/reel/components.h"
#include "ctl/reel/directory.h"
#include "ctl/reel/names/aliases.h"
#include "ctl/reel/traced_time.h"
#include "ctl/reel/weights.h"
#include "proto/base/text.h"
#include "proto/column.h"
#include "proto/gpu_id.h"
#include "proto/vendors.h"

#define DEVICES_MAX 4096
#define DEVICE_UNKNOWN "(unknown device)"

union record {
    struct header_record header;
    struct options_record options;
    struct clock_record clock;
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
    struct weights_record weights;
    struct mark_record mark;
    struct warning_record warning;
    struct device_record device;
    struct kernels_record kernels;
    struct calls_record calls;
    struct stacks_record stacks;
};

/* Each load_* function takes `record` into the run, and gives false if it makes no sense. */
struct record_loader {
    struct run *run;
    struct budget *budget;
    union record record;
    const struct schema *schema; /* tells kernels, copies and spans apart */
};

static const char *loader_keep(struct record_loader *in, const char *text)
{
    return texts_keep(&in->run->texts, text);
}

static bool load_clock(struct record_loader *in)
{
    struct clock_record clock = in->record.clock;
    if (!time_is_sane(clock.time) || !unix_ns_is_sane(clock.unix_ns))
        return false;
    ARRAY_PUSH(&in->run->clocks, clock);
    return true;
}

static bool load_state(struct record_loader *in)
{
    struct run *run = in->run;
    const struct state_record *record = &in->record.state;
    struct change change = {.time = record->time, .order = run->changes.count};
    while (change.state <= RUN_STOPPED && !text_equal(run_state_name(change.state), record->state))
        change.state++;
    if (change.state > RUN_STOPPED || !time_is_sane(change.time))
        return false;

    if (change.state == RUN_STOPPED && (!run->stop || change.time < run->stop->time)) {
        codec_free(run->stop);
        run->stop = codec_clone(&state_schema, record);
    }
    ARRAY_PUSH(&run->changes, change);
    return true;
}

static bool load_progress(struct record_loader *in)
{
    if (!time_is_sane(in->record.progress.time))
        return false;
    in->run->end = MAX(in->run->end, in->record.progress.time);
    return true;
}

static bool load_gpu(struct record_loader *in)
{
    struct gpu_record *record = &in->record.gpu;
    directory_rename_gpu(in->run, record->former_id, record->id);
    int number = directory_gpu(in->run, record->id);
    if (number < 0)
        return false;

    struct reel_gpu *gpu = &in->run->gpus.items[number];
    gpu->pci = loader_keep(in, record->pci);
    gpu->vendor = loader_keep(in, record->vendor);
    gpu->name = loader_keep(in, record->name);
    gpu->driver = loader_keep(in, record->driver);
    gpu->reason = loader_keep(in, record->reason);

    /* AMD's one part is the whole card by another name. A container may see just one MIG slice. */
    gpu->partitioned |=
        record->parts.count > (vendor_find(record->vendor)->lists_whole_as_part ? 1 : 0);
    return true;
}

static bool load_series(struct record_loader *in)
{
    return directory_describe_series(in->run, &in->record.series) == 0;
}

static bool load_component(struct record_loader *in)
{
    return components_describe(in->run, &in->record.gpu);
}

static bool load_device_series(struct record_loader *in)
{
    return components_describe_series(in->run, &in->record.series);
}

static bool load_device_gap(struct record_loader *in)
{
    return components_note_gap(in->run, &in->record.gap);
}

static bool load_gap(struct record_loader *in)
{
    const struct gap_record *record = &in->record.gap;
    struct gap gap = {record->start,
                      record->end,
                      GAP_ALL,
                      GAP_ALL,
                      loader_keep(in, record->reason ?: "unknown"),
                      0};
    if (!time_is_sane(gap.start) || !time_is_sane(gap.end) || gap.end < gap.start)
        return false;
    if (record->gpu && (gap.gpu = directory_gpu(in->run, record->gpu)) < 0)
        return false;
    if (record->metric && (gap.metric = directory_metric(in->run, record->metric)) < 0)
        return false;
    ARRAY_PUSH(&in->run->gaps, gap);
    return true;
}

static bool load_warning(struct record_loader *in)
{
    const char *text = in->record.warning.text, *lacks = in->record.warning.lacks;
    if (lacks)
        in->run->losses |= text_equal(lacks, LACKS_GPUS) ? LOSS_GPUS : LOSS_DAMAGE;
    if (text)
        ARRAY_PUSH(&in->run->warnings, loader_keep(in, text));
    return text;
}

static bool load_event(struct record_loader *in)
{
    const struct event_record *record = &in->record.event;
    int gpu = time_is_sane(record->time) ? directory_gpu(in->run, record->gpu) : -EBADMSG;
    if (gpu < 0)
        return false;

    struct event event = {record->time, gpu, loader_keep(in, record->name ?: ""),
                          loader_keep(in, record->text ?: ""), record->code};
    ARRAY_PUSH(&in->run->events, event);
    return true;
}

static bool load_shared(struct record_loader *in)
{
    const struct shared_record *record = &in->record.shared;
    int number = directory_gpu(in->run, record->gpu);
    if (number < 0)
        return false;

    struct reel_gpu *gpu = &in->run->gpus.items[number];
    int64_t *since = record->unsure ? &gpu->unsure_since : &gpu->shared_since;
    *since = MIN(*since, record->time);
    return true;
}

static bool load_process(struct record_loader *in)
{
    struct process *process = directory_process(in->run, in->record.process.id);
    if (!process)
        return false;
    process->pid = in->record.process.pid;
    process->name = loader_keep(in, in->record.process.name);
    process->is_command = in->record.process.token == 0;
    if (time_is_sane(in->record.process.joined))
        process->joined = in->record.process.joined;
    if (time_is_sane(in->record.process.left))
        process->left = in->record.process.left;
    if (process->left) {
        process->exit_status = in->record.process.exit_status;
        process->is_abrupt = in->record.process.abrupt;
    }
    if (in->record.process.rank.set && in->record.process.rank.value >= 0) {
        process->rank = in->record.process.rank.value;
        process->world_size = MAX(in->record.process.world_size, 0);
    }
    return true;
}

static bool load_cursor(struct record_loader *in)
{
    const struct cursor_record *record = &in->record.cursor;
    struct process *process = directory_process(in->run, record->process);
    if (!process || !traced_time_schedule(process, &record->schedule))
        return false;

    in->run->traced |= record->traced;
    process->traced |= record->traced;
    process->dropped = MAX(process->dropped, record->dropped);
    ARRAY_FOREACH(drop, &record->drops) {
        enum drop_cause cause = drop_cause_find(drop->cause);
        if (cause < DROP_CAUSES)
            process->drops[cause] = MAX(process->drops[cause], MIN(drop->count, record->dropped));
    }
    return true;
}

bool run_load_names(struct run *run, const struct names_record *record, struct budget *budget)
{
    struct process *process = directory_process(run, record->process);
    for (size_t i = 0; process && i < record->names.count && !run_is_full(run, budget); i++) {
        int64_t number = (int64_t)((uint64_t)record->first + i);
        if (number < 0)
            return false;
        aliases_describe(run, process, number, record->names.items[i]);
    }
    return process;
}

static bool load_trace(struct record_loader *in)
{
    struct trace_record trace = in->record.trace;
    trace.word = loader_keep(in, trace.word);
    trace.reason = loader_keep(in, trace.reason);
    if (trace.word)
        ARRAY_PUSH(&in->run->traces, trace);
    return trace.word;
}

static bool load_refusal(struct record_loader *in)
{
    struct refusal_record refusal = in->record.refusal;
    refusal.name = loader_keep(in, refusal.name);
    refusal.reason = loader_keep(in, refusal.reason);
    if (refusal.reason)
        ARRAY_PUSH(&in->run->refusals, refusal);
    return refusal.reason;
}

static bool load_names(struct record_loader *in)
{
    return run_load_names(in->run, &in->record.names, in->budget);
}

static bool load_mark(struct record_loader *in)
{
    const struct mark_record *record = &in->record.mark;
    struct mark mark = {record->time, loader_keep(in, record->text ?: ""), NULL, record->thread};
    if (!time_is_sane(mark.time) ||
        (record->process && !(mark.process = directory_process(in->run, record->process))))
        return false;
    ARRAY_PUSH(&in->run->marks, mark);
    return true;
}

/* NVIDIA's ids are UUIDs behind a prefix. */
static bool id_has_uuid(const char *id, const char *uuid)
{
    size_t length = strlen(id), wanted = strlen(uuid);
    return length >= wanted && strcasecmp(id + length - wanted, uuid) == 0;
}

/* Two GPUs may have the same UUID. The later one's id then has GPU_ID_TWIN_MARK, and only its
 * address tells it from the first. */
static bool gpu_is_twin_at(const struct reel_gpu *gpu, const struct device_record *record)
{
    return record->pci && text_equal(gpu->pci, record->pci) && strchr(gpu->id, GPU_ID_TWIN_MARK);
}

/* A tile or a partition has a UUID of its own, and its card's address. */
static int run_match_gpu(const struct run *run, const struct device_record *record)
{
    ARRAY_FOREACH(gpu, &run->gpus)
        if (gpu_is_twin_at(gpu, record))
            return (int)(gpu - run->gpus.items);

    int by_address = NOT_SAMPLED;
    for (size_t i = 0; i < run->gpus.count; i++) {
        const struct reel_gpu *gpu = &run->gpus.items[i];
        if (record->uuid && id_has_uuid(gpu->id, record->uuid))
            return (int)i;
        if (record->pci && text_equal(gpu->pci, record->pci))
            by_address = (int)i;
    }
    return by_address;
}

static int work_place_device(struct run *run, const struct device_record *record)
{
    struct traced_work *work = &run->work;
    struct device device = {.id = record->uuid ?: record->pci ?: record->name ?: DEVICE_UNKNOWN,
                            .name = record->name,
                            .pci = record->pci,
                            .gpu = run_match_gpu(run, record)};
    if (device.gpu != NOT_SAMPLED) {
        const struct reel_gpu *gpu = &run->gpus.items[device.gpu];
        device = (struct device){gpu->id, gpu->name ?: device.name, gpu->pci, device.gpu};
    }
    device.id = texts_keep(&run->texts, device.id);
    device.name = texts_keep(&run->texts, device.name);
    device.pci = texts_keep(&run->texts, device.pci);

    for (size_t i = 0; i < work->devices.count; i++)
        if (work->devices.items[i].id == device.id)
            return (int)i;
    if (work->devices.count == DEVICES_MAX)
        return -EBADMSG;
    ARRAY_PUSH(&work->devices, device);
    return (int)work->devices.count - 1;
}

static uint64_t device_key(const struct process *process, int64_t number)
{
    return (uint64_t)process->number << 32 | (uint32_t)number;
}

static bool load_device(struct record_loader *in)
{
    struct process *process = directory_process(in->run, in->record.device.process);
    int place = process ? work_place_device(in->run, &in->record.device) : -EBADMSG;
    if (place < 0)
        return false;

    struct map *numbers = &in->run->work.device_numbers;
    uint64_t key = device_key(process, in->record.device.number);
    uint16_t *known = map_get(numbers, key) ?: map_add_new(numbers, key, sizeof(*known));
    *known = (uint16_t)place;
    return true;
}

/* The columns of ranges, kernels, copies and calls. Those from RESULT on depend on the record. */
/* clang-format off */
enum { TIME, DURATION, THREAD, DEPTH, NAME, RESULT, START = RESULT, DEVICE, QUEUE, ROLE, BYTES,
       PINNED, GRID, BLOCK = GRID + 3, COLUMNS = BLOCK + 3 };
/* clang-format on */

/* Stands for a column that the record lacks. */
#define ZEROS ((struct column_reader){.repeats = UINT64_MAX})

/* For a column that released reels lack, and in which -1 stands for an unknown value. */
static struct column_reader column_read_optional(struct bytes column)
{
    return column.size > 0 ? column_read(column)
                           : (struct column_reader){.previous = -1, .repeats = UINT64_MAX};
}

/* A row on the same stack level as the row before adds little memory, so the budget's memory is
 * checked only once in so many. */
#define ROWS_PER_CHECK 256

struct event_row {
    struct process *process;
    bool unfinished;
    int64_t values[COLUMNS];
    uint32_t stack_level, name;
};

/* Set the first two members of `row`. The column TIME tells how many rows there are. This is
 * inlined so that `count` and `add` are constants in the loop, which takes most of a load's time.
 */
__attribute__((always_inline)) static inline bool
load_rows(struct record_loader *in, struct event_row row, struct column_reader *columns,
          size_t count, bool (*add)(struct record_loader *in, const struct event_row *row))
{
    int64_t *values = row.values, name = -1;
    const struct stack_level *level = NULL;
    for (size_t rows = 0; row.process && column_next(&columns[TIME], &values[TIME]); rows++) {
        for (size_t i = TIME + 1; i < count; i++)
            if (!column_next(&columns[i], &values[i]))
                return false;
        if (rows == RECORD_ROWS_MAX || !time_is_sane(values[TIME]) || values[DURATION] < 0 ||
            !time_is_sane(values[DURATION]) || values[NAME] < 0)
            return false;

        if (rows % ROWS_PER_CHECK > 0 && level->thread == values[THREAD] &&
            level->depth == values[DEPTH]) {
            if (!budget_spend(in->budget, STEPS_PER_ROW))
                return false;
        } else if (run_is_full(in->run, in->budget) ||
                   !(level = directory_stack_level(in->run, row.process, values[THREAD],
                                                   values[DEPTH], row.unfinished))) {
            return false;
        }
        row.stack_level = level->number;
        if (values[NAME] != name)
            row.name = aliases_refer(in->run, row.process, name = values[NAME]);
        if (!add(in, &row))
            return false;
    }
    return row.process;
}

static bool add_range(struct record_loader *in, const struct event_row *row)
{
    int64_t end = row->values[TIME], start = end - row->values[DURATION];
    if (time_is_sane(start) && run_reaches(in->run, start, end))
        ARRAY_PUSH(&in->run->ranges, (struct range){start, end, row->name, row->stack_level});
    return time_is_sane(start);
}

static bool load_ranges(struct record_loader *in)
{
    const struct ranges_record *record = &in->record.ranges;
    struct column_reader columns[] = {column_read(record->ends), column_read(record->durations),
                                      column_read(record->threads), column_read(record->depths),
                                      column_read(record->names)};
    struct event_row row = {directory_process(in->run, record->process),
                            .unfinished = record->unfinished};
    return load_rows(in, row, columns, COUNT_OF(columns), add_range);
}

static bool load_weights(struct record_loader *in)
{
    return weights_load(in->run, &in->record.weights, in->budget);
}

static bool add_open_range(struct record_loader *in, const struct event_row *row)
{
    struct range range = {row->values[TIME], TIME_LIMIT, row->name, row->stack_level};
    in->run->open_ranges++;
    ARRAY_PUSH(&row->process->open, range);
    return true;
}

static bool load_open(struct record_loader *in)
{
    const struct open_record *record = &in->record.open;
    struct column_reader columns[] = {column_read(record->starts), ZEROS,
                                      column_read(record->threads), column_read(record->depths),
                                      column_read(record->names)};
    struct event_row row = {directory_process(in->run, record->process), .unfinished = true};
    if (!row.process)
        return false;
    row.process->open_partial = record->partial;
    in->run->open_ranges -= row.process->open.count;
    ARRAY_FREE(&row.process->open);
    return load_rows(in, row, columns, COUNT_OF(columns), add_open_range);
}

static bool add_kernel(struct record_loader *in, const struct event_row *row)
{
    struct run *run = in->run;
    const int64_t *values = row->values;
    if (!time_is_sane(values[START]) || !time_is_sane(values[START] + values[DURATION]))
        return false;

    /* A kernel is kept even if its device's description was lost to damage. */
    const uint16_t *known =
        map_get(&run->work.device_numbers, device_key(row->process, values[DEVICE]));
    int device = known ? *known : work_place_device(run, &(struct device_record){0});
    struct kernel kernel = {
        .launch = values[TIME],
        .start = values[START],
        .end = values[START] + values[DURATION],
        .name = row->name,
        .stack_level = row->stack_level,
        .queue = (uint32_t)values[QUEUE],
        .device = (uint16_t)device,
        .role = (uint8_t)values[ROLE],
        .is_copy = in->schema == &copies_schema,
        .bytes = values[BYTES],
        .pinned = (int8_t)(values[PINNED] == 0 || values[PINNED] == 1 ? values[PINNED] : -1)};
    if (device < 0 || !(run_reaches(run, kernel.launch, kernel.launch) ||
                        run_reaches(run, kernel.start, kernel.end)))
        return device >= 0;

    struct kernel_shape shape;
    for (size_t i = 0; i < COUNT_OF(shape.grid); i++) {
        shape.grid[i] = (uint32_t)MAX(values[GRID + i], 0);
        shape.block[i] = (uint32_t)MAX(values[BLOCK + i], 0);
    }
    kernel.shape = work_add_shape(&run->work, &shape);
    if (in->schema == &spans_schema)
        ARRAY_PUSH(&run->work.spans,
                   (struct gpu_span){kernel.launch, kernel.start, kernel.end, kernel.name,
                                     kernel.stack_level, kernel.queue, kernel.device});
    else
        ARRAY_PUSH(&run->work.kernels, kernel);
    return true;
}

static bool load_kernels(struct record_loader *in)
{
    const struct kernels_record *record = &in->record.kernels;
    struct column_reader columns[] = {column_read(record->launches),
                                      column_read(record->durations),
                                      column_read(record->threads),
                                      ZEROS,
                                      column_read(record->names),
                                      column_read(record->starts),
                                      column_read(record->devices),
                                      column_read(record->queues),
                                      column_read(record->roles),
                                      column_read_optional(record->bytes),
                                      column_read_optional(record->pinned),
                                      column_read_optional(record->grid_x),
                                      column_read_optional(record->grid_y),
                                      column_read_optional(record->grid_z),
                                      column_read_optional(record->block_x),
                                      column_read_optional(record->block_y),
                                      column_read_optional(record->block_z)};
    struct event_row row = {.process = directory_process(in->run, record->process)};
    return load_rows(in, row, columns, COUNT_OF(columns), add_kernel);
}

static bool add_call(struct record_loader *in, const struct event_row *row)
{
    int64_t end = row->values[TIME], start = end - row->values[DURATION];
    struct api_call call = {start, end, row->values[RESULT], row->name, row->stack_level};
    if (time_is_sane(start) && run_reaches(in->run, start, start))
        ARRAY_PUSH(&in->run->work.calls, call);
    return time_is_sane(start);
}

static bool load_calls(struct record_loader *in)
{
    const struct calls_record *record = &in->record.calls;
    struct column_reader columns[] = {column_read(record->ends),    column_read(record->durations),
                                      column_read(record->threads), ZEROS,
                                      column_read(record->names),   column_read(record->results)};
    struct event_row row = {.process = directory_process(in->run, record->process)};
    return load_rows(in, row, columns, COUNT_OF(columns), add_call);
}

static bool load_stacks(struct record_loader *in)
{
    return stacks_load(in->run, &in->record.stacks, in->budget);
}

/* The most frequent first. run_load_record itself takes those that have no function. */
static const struct {
    const struct schema *schema;
    bool (*load)(struct record_loader *in);
} loaders[] = {
    {&progress_schema, load_progress},
    {&ranges_schema, load_ranges},
    {&open_schema, load_open},
    {&cursor_schema, load_cursor},
    {&series_schema, load_series},
    {&device_series_schema, load_device_series},
    {&names_schema, load_names},
    {&weights_schema, load_weights},
    {&state_schema, load_state},
    {&mark_schema, load_mark},
    {&header_schema, NULL},
    {&snapshot_schema, NULL},
    {&clock_schema, load_clock},
    {&options_record_schema, NULL},
    {&gpu_schema, load_gpu},
    {&gap_schema, load_gap},
    {&event_schema, load_event},
    {&shared_schema, load_shared},
    {&process_schema, load_process},
    {&kernels_schema, load_kernels},
    {&copies_schema, load_kernels},
    {&spans_schema, load_kernels},
    {&calls_schema, load_calls},
    {&stacks_schema, load_stacks},
    {&device_schema, load_device},
    {&trace_schema, load_trace},
    {&refusal_schema, load_refusal},
    {&warning_schema, load_warning},
    {&component_schema, load_component},
    {&device_gap_schema, load_device_gap},
};

int run_load_record(struct run *run, struct parsed *record, struct budget *budget)
{
    size_t i = codec_is(record, &samples_schema) ? COUNT_OF(loaders) : 0;
    while (i < COUNT_OF(loaders) && !codec_is(record, loaders[i].schema))
        i++;
    if (i == COUNT_OF(loaders))
        return 0;
    if (run_is_full(run, budget))
        return -EFBIG;

    const struct schema *schema = loaders[i].schema;
    struct record_loader in = {run, budget, .schema = schema};
    if (codec_decode(record, schema, &in.record) < 0 ||
        (loaders[i].load && !loaders[i].load(&in))) {
        run->bad_records += budget->steps >= 0;
    } else if (schema == &header_schema && !text_equal(in.record.header.id, run->header->id)) {
        return -EXDEV;
    } else if (schema == &options_record_schema) {
        codec_free(run->options);
        run->options = codec_clone(schema, &in.record);
    } else if (schema == &snapshot_schema) {
        run->snapshot = true;
    }
    return budget->steps < 0 ? -EFBIG : 0;
}
