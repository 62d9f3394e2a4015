#include "ctl/analysis/work.h"

#include "ctl/analysis/absorb.h"
#include "ctl/analysis/directory.h"
#include "ctl/analysis/launches.h"
#include "proto/base/text.h"
#include "proto/column.h"

#define DEVICES_MAX 4096
#define DEVICE_UNKNOWN "(unknown device)"

/* NVIDIA's ids are UUIDs behind a prefix. */
static bool id_has_uuid(const char *id, const char *uuid)
{
    size_t length = strlen(id), wanted = strlen(uuid);
    return length >= wanted && strcasecmp(id + length - wanted, uuid) == 0;
}

/* A tile or a partition has a UUID of its own, and its card's address. */
static int run_match_gpu(const struct run *run, const struct device_record *record)
{
    int by_address = NOT_SAMPLED;
    for (size_t i = 0; i < run->gpus.count; i++) {
        const struct gpu *gpu = &run->gpus.items[i];
        if (record->uuid && id_has_uuid(gpu->id, record->uuid))
            return (int)i;
        if (record->pci && text_equal(gpu->pci, record->pci))
            by_address = (int)i;
    }
    return by_address;
}

static int work_place_device(struct run *run, const struct device_record *record)
{
    struct work *work = &run->work;
    struct device device = {.id = record->uuid ?: record->pci ?: record->name ?: DEVICE_UNKNOWN,
                            .name = record->name,
                            .pci = record->pci,
                            .gpu = run_match_gpu(run, record)};
    if (device.gpu != NOT_SAMPLED) {
        const struct gpu *gpu = &run->gpus.items[device.gpu];
        device = (struct device){gpu->id, gpu->name ?: device.name, gpu->pci, device.gpu};
    }
    if (texts_keep(&run->texts, &device.id) < 0 || texts_keep(&run->texts, &device.name) < 0 ||
        texts_keep(&run->texts, &device.pci) < 0)
        return -ENOMEM;

    for (size_t i = 0; i < work->devices.count; i++)
        if (work->devices.items[i].id == device.id)
            return (int)i;
    if (work->devices.count == DEVICES_MAX)
        return -EBADMSG;
    return ARRAY_PUSH(&work->devices, device) ?: (int)work->devices.count - 1;
}

static uint64_t device_key(const struct process *process, int64_t number)
{
    return (uint64_t)process->number << 32 | (uint32_t)number;
}

int work_absorb_device(struct run *run, const struct device_record *record)
{
    struct process *process;
    int r = directory_process(run, record->process, &process);
    int place = r < 0 ? r : work_place_device(run, record);
    if (place < 0)
        return place;

    uint64_t key = device_key(process, record->number);
    uint16_t *known = map_get(&run->work.device_numbers, key)
                          ?: map_add_new(&run->work.device_numbers, key, sizeof(*known));
    if (!known)
        return -ENOMEM;
    *known = (uint16_t)place;
    return 0;
}

/* A kernel outlives a description that was lost to damage. */
static int work_device(struct run *run, const struct process *process, int64_t number)
{
    const uint16_t *known = map_get(&run->work.device_numbers, device_key(process, number));
    return known ? *known : work_place_device(run, &(struct device_record){0});
}

static bool columns_next(struct column_reader *columns, int64_t *row, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (!column_next(&columns[i], &row[i]))
            return false;
    return true;
}

static int work_place(struct run *run, const struct process *process, int64_t thread,
                      int64_t number, uint32_t *track_number, uint32_t *name)
{
    const struct track *track;
    struct alias *alias;
    int r = directory_track(run, process, thread, 0, false, &track);
    if (r < 0 || (r = directory_alias(run, process, number, &alias)) < 0)
        return r;
    *track_number = track->number;
    *name = alias->number;
    return 0;
}

static bool span_is_sane(int64_t start, int64_t duration)
{
    return duration >= 0 && time_is_sane(duration) && time_is_sane(start) &&
           time_is_sane(start + duration);
}

int work_absorb_kernels(struct run *run, const struct kernels_record *record, bool copies,
                        struct allowance *allowance)
{
    enum {
        LAUNCH,
        THREAD,
        ROLE,
        NAME,
        DEVICE,
        QUEUE,
        START,
        DURATION,
        COLUMNS
    };
    struct column_reader columns[COLUMNS] = {
        column_read(record->launches), column_read(record->threads),  column_read(record->roles),
        column_read(record->names),    column_read(record->devices),  column_read(record->queues),
        column_read(record->starts),   column_read(record->durations)};
    struct process *process;
    int r = directory_process(run, record->process, &process);
    for (int64_t row[COLUMNS], rows = 0; r == 0 && column_next(columns, row); rows++) {
        if (rows == RECORD_ROWS_MAX || !columns_next(columns + 1, row + 1, COLUMNS - 1) ||
            !time_is_sane(row[LAUNCH]) || !span_is_sane(row[START], row[DURATION]))
            return -EBADMSG;
        int device = run_is_full(run, allowance) ? -EFBIG : work_device(run, process, row[DEVICE]);
        if (device < 0)
            return device;

        struct kernel kernel = {.launch = row[LAUNCH],
                                .start = row[START],
                                .end = row[START] + row[DURATION],
                                .queue = (uint32_t)row[QUEUE],
                                .device = (uint16_t)device,
                                .role = (uint8_t)row[ROLE],
                                .is_copy = copies};
        r = work_place(run, process, row[THREAD], row[NAME], &kernel.track, &kernel.name)
                ?: ARRAY_PUSH(&run->work.kernels, kernel);
    }
    return r;
}

int work_absorb_calls(struct run *run, const struct calls_record *record,
                      struct allowance *allowance)
{
    enum {
        END,
        DURATION,
        THREAD,
        NAME,
        RESULT,
        COLUMNS
    };
    struct column_reader columns[COLUMNS] = {
        column_read(record->ends), column_read(record->durations), column_read(record->threads),
        column_read(record->names), column_read(record->results)};
    struct process *process;
    int r = directory_process(run, record->process, &process);
    for (int64_t row[COLUMNS], rows = 0; r == 0 && column_next(columns, row); rows++) {
        if (rows == RECORD_ROWS_MAX || !columns_next(columns + 1, row + 1, COLUMNS - 1) ||
            !time_is_sane(row[END]) || !time_is_sane(row[DURATION]) ||
            !span_is_sane(row[END] - row[DURATION], row[DURATION]))
            return -EBADMSG;
        if (run_is_full(run, allowance))
            return -EFBIG;

        struct api_call call = {
            .start = row[END] - row[DURATION], .end = row[END], .result = row[RESULT]};
        r = work_place(run, process, row[THREAD], row[NAME], &call.track, &call.name)
                ?: ARRAY_PUSH(&run->work.calls, call);
    }
    return r;
}

static int name_settle(struct run *run, uint32_t *name)
{
    int number = directory_alias_name(run, run->aliases.items[*name]);
    *name = (uint32_t)number;
    return MIN(number, 0);
}

int work_cut(struct run *run)
{
    struct work *work = &run->work;
    int r = 0;
    size_t kept = 0;
    ARRAY_FOREACH(kernel, &work->kernels)
        if (r == 0 && windows_hold(&run->recording, kernel->launch) &&
            (r = name_settle(run, &kernel->name)) == 0)
            work->kernels.items[kept++] = *kernel;
    work->kernels.count = kept;

    kept = 0;
    ARRAY_FOREACH(call, &work->calls)
        if (r == 0 && windows_hold(&run->recording, call->start) &&
            (r = name_settle(run, &call->name)) == 0)
            work->calls.items[kept++] = *call;
    work->calls.count = kept;
    return r;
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

int work_settle(struct run *run)
{
    int r = work_cut(run) ?: launches_attribute(run);
    ARRAY_SORT(&run->work.kernels, kernel_compare_start);
    ARRAY_SORT(&run->work.calls, call_compare_end);
    return r;
}

size_t work_bytes(const struct work *work)
{
    return work->kernels.count * sizeof(struct kernel) +
           work->calls.count * sizeof(struct api_call) +
           (work->device_numbers.count + work->scopes.count) * DIRECTORY_ITEM_BYTES;
}

void work_deinit(struct work *work)
{
    ARRAY_FREE(&work->kernels);
    ARRAY_FREE(&work->calls);
    ARRAY_FREE(&work->devices);
    ARRAY_FREE(&work->scopes);
    free(TAKE(work->launched_ns));
    map_free_all(&work->device_numbers);
    map_free_all(&work->scopes_by_key);
}
