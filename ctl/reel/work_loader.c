#include "ctl/reel/work_loader.h"

#include "ctl/reel/aliases.h"
#include "ctl/reel/directory.h"
#include "ctl/reel/launches.h"
#include "proto/base/text.h"
#include "proto/column.h"
#include "proto/gpu_id.h"

#define DEVICES_MAX 4096
#define DEVICE_UNKNOWN "(unknown device)"

/* NVIDIA's ids are UUIDs behind a prefix. */
static bool id_has_uuid(const char *id, const char *uuid)
{
    size_t length = strlen(id), wanted = strlen(uuid);
    return length >= wanted && strcasecmp(id + length - wanted, uuid) == 0;
}

/* Of GPUs with one UUID, the first to have been found may have it as its id. */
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
    texts_keep(&run->texts, &device.id);
    texts_keep(&run->texts, &device.name);
    texts_keep(&run->texts, &device.pci);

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

int work_load_device(struct run *run, const struct device_record *record)
{
    struct process *process;
    int r = directory_process(run, record->process, &process);
    int place = r < 0 ? r : work_place_device(run, record);
    if (place < 0)
        return place;

    uint64_t key = device_key(process, record->number);
    uint16_t *known = map_get(&run->work.device_numbers, key)
                          ?: map_add_new(&run->work.device_numbers, key, sizeof(*known));
    *known = (uint16_t)place;
    return 0;
}

/* A kernel outlives a description that was lost to damage. */
static int work_device(struct run *run, const struct process *process, int64_t number)
{
    const uint16_t *known = map_get(&run->work.device_numbers, device_key(process, number));
    return known ? *known : work_place_device(run, &(struct device_record){0});
}

/* The columns that records of kernels, copies and calls have in common. */
enum {
    TIME,
    DURATION,
    THREAD,
    NAME,
    COMMON_COLUMNS,
    COLUMNS_MAX = 8
};

struct work_row {
    int64_t values[COLUMNS_MAX];
    const struct process *process;
    uint32_t stack_level, name;
};

static int row_place(struct work_row *row, struct run *run)
{
    const struct stack_level *stack_level;
    int r = directory_stack_level(run, row->process, row->values[THREAD], 0, false, &stack_level);
    if (r < 0 || (r = aliases_refer(run, row->process, row->values[NAME], &row->name)) < 0)
        return r;
    row->stack_level = stack_level->number;
    return 0;
}

/* The first column tells how many rows there are. */
static int work_load_rows(struct run *run, struct budget *budget, int64_t process_id,
                          const struct bytes *columns, size_t count,
                          int (*add)(struct run *run, const struct work_row *row))
{
    struct column_reader readers[COLUMNS_MAX];
    for (size_t i = 0; i < count; i++)
        readers[i] = column_read(columns[i]);

    struct process *process = NULL;
    int r = directory_process(run, process_id, &process);
    struct work_row row = {.process = process};
    for (size_t rows = 0; r == 0 && column_next(&readers[TIME], &row.values[TIME]); rows++) {
        for (size_t i = 1; i < count; i++)
            if (!column_next(&readers[i], &row.values[i]))
                return -EBADMSG;
        if (rows == RECORD_ROWS_MAX || !time_is_sane(row.values[TIME]) ||
            row.values[DURATION] < 0 || !time_is_sane(row.values[DURATION]))
            return -EBADMSG;
        if (run_is_full(run, budget))
            return -EFBIG;
        r = row_place(&row, run) ?: add(run, &row);
    }
    return r;
}

static int work_add_launch(struct run *run, const struct work_row *row, bool is_copy)
{
    enum {
        START = COMMON_COLUMNS,
        DEVICE,
        QUEUE,
        ROLE
    };
    const int64_t *values = row->values;
    if (!time_is_sane(values[START]) || !time_is_sane(values[START] + values[DURATION]))
        return -EBADMSG;
    int device = work_device(run, row->process, values[DEVICE]);
    if (device < 0 || !(run_reaches(run, values[TIME], values[TIME]) ||
                        run_reaches(run, values[START], values[START] + values[DURATION])))
        return MIN(device, 0);
    return ARRAY_PUSH(&run->work.kernels, (struct kernel){.launch = values[TIME],
                                                          .start = values[START],
                                                          .end = values[START] + values[DURATION],
                                                          .name = row->name,
                                                          .stack_level = row->stack_level,
                                                          .queue = (uint32_t)values[QUEUE],
                                                          .device = (uint16_t)device,
                                                          .role = (uint8_t)values[ROLE],
                                                          .is_copy = is_copy});
}

static int work_add_kernel(struct run *run, const struct work_row *row)
{
    return work_add_launch(run, row, false);
}

static int work_add_copy(struct run *run, const struct work_row *row)
{
    return work_add_launch(run, row, true);
}

int work_load_kernels(struct run *run, const struct kernels_record *record, bool copies,
                      struct budget *budget)
{
    const struct bytes columns[] = {record->launches, record->durations, record->threads,
                                    record->names,    record->starts,    record->devices,
                                    record->queues,   record->roles};
    return work_load_rows(run, budget, record->process, columns, COUNT_OF(columns),
                          copies ? work_add_copy : work_add_kernel);
}

static int work_add_call(struct run *run, const struct work_row *row)
{
    struct api_call call = {.start = row->values[TIME] - row->values[DURATION],
                            .end = row->values[TIME],
                            .result = row->values[COMMON_COLUMNS],
                            .name = row->name,
                            .stack_level = row->stack_level};
    if (!time_is_sane(call.start))
        return -EBADMSG;
    if (run_reaches(run, call.start, call.start))
        ARRAY_PUSH(&run->work.calls, call);
    return 0;
}

int work_load_calls(struct run *run, const struct calls_record *record, struct budget *budget)
{
    const struct bytes columns[] = {record->ends, record->durations, record->threads, record->names,
                                    record->results};
    return work_load_rows(run, budget, record->process, columns, COUNT_OF(columns), work_add_call);
}

void work_cut(struct run *run)
{
    struct traced_work *work = &run->work;
    size_t kept = 0;
    ARRAY_FOREACH(kernel, &work->kernels) {
        if (!windows_hold(&run->recording, kernel->launch))
            continue;
        kernel->name = (uint32_t)aliases_resolve(run, kernel->name);
        work->kernels.items[kept++] = *kernel;
    }
    work->kernels.count = kept;

    kept = 0;
    ARRAY_FOREACH(call, &work->calls) {
        if (!windows_hold(&run->recording, call->start))
            continue;
        call->name = (uint32_t)aliases_resolve(run, call->name);
        work->calls.items[kept++] = *call;
    }
    work->calls.count = kept;
}

static int kernel_compare_start(const void *left, const void *right)
{
    const struct kernel *a = left, *b = right;
    return ORDER(a->start, b->start);
}

static int call_compare_end(const void *left, const void *right)
{
    const struct api_call *a = left, *b = right;
    return ORDER(a->end, b->end);
}

void work_settle(struct run *run)
{
    ARRAY_FOREACH(kernel, &run->work.kernels)
        if (!windows_hold(&run->recording, kernel->launch) &&
            windows_touch(&run->recording, kernel->start, kernel->end))
            ARRAY_PUSH(&run->work.carried_over, *kernel);

    work_cut(run);
    launches_attribute(run);
    ARRAY_SORT(&run->work.kernels, kernel_compare_start);
    ARRAY_SORT(&run->work.calls, call_compare_end);
}

void work_deinit(struct traced_work *work)
{
    ARRAY_FREE(&work->kernels);
    ARRAY_FREE(&work->carried_over);
    ARRAY_FREE(&work->calls);
    ARRAY_FREE(&work->devices);
    ARRAY_FREE(&work->scopes);
    free(TAKE(work->launched_ns));
    map_free_all(&work->device_numbers);
    map_free_all(&work->scopes_by_key);
}
