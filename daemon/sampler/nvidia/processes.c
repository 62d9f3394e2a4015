/* The processes on a GPU, with their memory and their load. */
#include <math.h>

#include "daemon/sampler/nvidia/device.h"

#define ROOM_AT_FIRST 64
#define ATTEMPTS 4

#define LOAD_WINDOW_NS (LOAD_TICKS * LOAD_TICK_NS)

/* Less memory than any context takes. If no more is unaccounted for, the driver hides no process,
 * as it may from a container. */
#define UNLISTED_BYTES_MAX (64 << 20)

/* How old the device's memory may be to stand for now, and how long a list is trusted. */
#define MEMORY_FRESH_NS (20 * NS_PER_MS)
#define LIST_AGE_MAX_NS (5 * NS_PER_S)

static enum nv_status list_call(const struct nvml *nvml, nv_device handle, int list,
                                unsigned *count, struct nv_process *processes)
{
    if (nvml->processes[list])
        return NV_CALL(nvml, processes[list], handle, count, processes);

    unsigned room = *count;
    AUTO_FREE struct nv_process_v1 *old = calloc(room, sizeof(*old));
    if (!old)
        return NV_ERROR_MEMORY;
    enum nv_status status = NV_CALL(nvml, processes_v1[list], handle, count, old);
    for (unsigned i = 0; status == NV_SUCCESS && i < MIN(*count, room); i++)
        processes[i] =
            (struct nv_process){.pid = old[i].pid, .used_gpu_memory = old[i].used_gpu_memory};
    return status;
}

enum nv_status processes_append(nv_process_array *processes, const struct nvml *nvml,
                                nv_device handle, int list)
{
    enum nv_status status = NV_ERROR_INSUFFICIENT_SIZE;
    unsigned count = 0;
    for (int attempt = 0; attempt < ATTEMPTS && status == NV_ERROR_INSUFFICIENT_SIZE; attempt++) {
        unsigned room = count += ROOM_AT_FIRST;
        if (ARRAY_RESERVE(processes, processes->count + room) < 0)
            return NV_ERROR_MEMORY;
        status = list_call(nvml, handle, list, &count, processes->items + processes->count);
        if (status == NV_SUCCESS)
            processes->count += MIN(count, room);
    }
    return status;
}

static enum nv_status list_append(struct nvidia_device *device, int list)
{
    return processes_append(&device->processes, device->nvml, device->handle, list);
}

/* A process that both computes and draws is in two lists, with all its memory in each. */
static bool process_is_repeat(const struct nvidia_device *device, const struct nv_process *process)
{
    for (const struct nv_process *other = device->processes.items; other < process; other++)
        if (other->pid == process->pid && other->gpu_instance_id == process->gpu_instance_id)
            return true;
    return false;
}

static bool processes_list(struct nvidia_device *device, struct reading *reading)
{
    /* A process that comes, goes or grows moves the device's memory, which is cheaper to ask. */
    int64_t now = clock_now();
    bool fresh = now - device->memory.time < MEMORY_FRESH_NS;
    if (fresh && device->memory.bytes == device->memory_listed.bytes &&
        now - device->memory_listed.time < LIST_AGE_MAX_NS)
        return true;

    device->memory_listed.time = 0;
    device->processes.count = 0;
    if (!device_succeeded(device, reading, list_append(device, PROCESSES_COMPUTE)))
        return false;

    /* Many GPUs and drivers have neither of these. */
    list_append(device, PROCESSES_GRAPHICS);
    list_append(device, PROCESSES_MPS);
    for (size_t i = device->processes.count; i-- > 0;)
        if (process_is_repeat(device, &device->processes.items[i]))
            ARRAY_REMOVE(&device->processes, i, 1);
    if (fresh)
        device->memory_listed = device->memory;
    return true;
}

static void memory_read(struct reading *reading, void *handle)
{
    struct nvidia_device *device = handle;
    if (!processes_list(device, reading))
        return;
    ARRAY_FOREACH(process, &device->processes)
        reading_process(reading, METRIC_PROCESS_MEMORY, process->pid,
                        (double)process->used_gpu_memory);
}

/* Fills `device->loads`. The driver gives each process's mean over its ticks since a given time. */
static enum nv_status loads_fetch(struct nvidia_device *device, int64_t from)
{
    int64_t since = from + clock_unix_offset();
    enum nv_status status = NV_ERROR_INSUFFICIENT_SIZE;
    unsigned count = device->loads.capacity, room = 0;
    for (int attempt = 0; attempt < ATTEMPTS && status == NV_ERROR_INSUFFICIENT_SIZE; attempt++) {
        room = count = MAX(count, 2 * MAX(room, ROOM_AT_FIRST));
        if (ARRAY_RESERVE(&device->loads, room) < 0)
            return NV_ERROR_MEMORY;
        status = DEVICE_CALL(device, process_load, device->loads.items, &count, since / NS_PER_US);
    }
    device->loads.count = status == NV_SUCCESS ? MIN(count, room) : 0;
    device->load_works = status == NV_SUCCESS || status == NV_ERROR_NOT_FOUND;
    return device->load_works ? NV_SUCCESS : status;
}

/* The driver leaves out a process that ran nothing. */
static double loads_mean(const struct nvidia_device *device, unsigned pid)
{
    double sum = 0;
    int count = 0;
    ARRAY_FOREACH(load, &device->loads) {
        if (load->pid == pid) {
            sum += load->sm_util;
            count++;
        }
    }
    return count > 0 ? sum / count / 100 : 0;
}

/* The whole device's load in the last window, or NAN if it was not read in every tick. */
static double device_load(const struct nvidia_device *device, int64_t now)
{
    double sum = 0;
    for (size_t i = 0; i < LOAD_TICKS; i++) {
        if (device->ticks[i].number <= now / LOAD_TICK_NS - LOAD_TICKS)
            return NAN;
        sum += device->ticks[i].percent;
    }
    return sum / LOAD_TICKS / 100;
}

/* Whether one process has had the GPU to itself for the whole window. */
static bool device_has_lone_process(struct nvidia_device *device, int64_t now)
{
    const struct nv_process *first = device->processes.items;
    bool lone = device->processes.count == 1 && now - device->memory.time < LOAD_WINDOW_NS &&
                first->used_gpu_memory != UINT64_MAX &&
                device->memory.bytes <= first->used_gpu_memory + UNLISTED_BYTES_MAX;
    unsigned pid = lone ? first->pid : 0;
    if (pid != device->lone_pid)
        device->lone_since = now;
    device->lone_pid = pid;
    return lone && now - device->lone_since >= LOAD_WINDOW_NS;
}

static void load_read(struct reading *reading, void *handle);

#define LOAD_SOURCE_NAME "nvmlDeviceGetProcessUtilization"

/* A source's argument is its window. */
static const struct source load_each_second = {
    .name = LOAD_SOURCE_NAME,
    .read = load_read,
    .argument = LOAD_WINDOW_NS,
    .period_ns = LOAD_TICK_NS,
    .rest_ns = LOAD_WINDOW_NS,
    SENSORS({.metric = METRIC_PROCESS_BUSY, .window_ns = LOAD_WINDOW_NS})};

/* Energy is divided by the loads of processes that share a GPU. So every tick is read then, and as
 * with a buffer, every session records them all, whatever its interval. */
static const struct source load_each_tick = {
    .name = LOAD_SOURCE_NAME,
    .read = load_read,
    .argument = LOAD_TICK_NS,
    .period_ns = LOAD_TICK_NS,
    .buffer_ns = 2 * LOAD_TICK_NS,
    SENSORS({.metric = METRIC_PROCESS_BUSY, .window_ns = LOAD_TICK_NS})};

/* Asking the driver takes up to 2.8 ms. Once that is known to work, it is done only where the
 * device's own load does not give the answer: on a busy GPU that processes share. */
static void load_read(struct reading *reading, void *handle)
{
    struct nvidia_device *device = handle;
    int64_t now = clock_now(), window = reading_argument(reading);
    bool due = !device->load_works || now - device->load_read_at >= LOAD_TICK_NS / 2;

    /* The regular reads of one second share a list. */
    bool listed = window == LOAD_TICK_NS && due &&
                  now / LOAD_WINDOW_NS == device->load_read_at / LOAD_WINDOW_NS;
    if (!listed && !processes_list(device, reading))
        return;

    const struct source *fitting =
        device->processes.count > 1 && device->load_works ? &load_each_tick : &load_each_second;
    if (fitting->argument != window)
        reading_change_source(reading, fitting);
    if (device->processes.count == 0 && device->load_works)
        return;

    double whole = device_load(device, now);
    bool lone = device_has_lone_process(device, now);
    bool known = device->load_works && (whole == 0 || (lone && !isnan(whole)));
    if (due && !known && !device_succeeded(device, reading, loads_fetch(device, now - window)))
        return;
    if (due)
        device->load_read_at = now;
    ARRAY_FOREACH(process, &device->processes)
        reading_process(reading, METRIC_PROCESS_BUSY, process->pid,
                        !due    ? NAN
                        : known ? whole
                                : loads_mean(device, process->pid));
}

static const struct source memory_source = {.name = "nvmlDeviceGetComputeRunningProcesses",
                                            .read = memory_read,
                                            .cost_ns = 80 * NS_PER_US,
                                            .rest_ns = 500 * NS_PER_MS,
                                            SENSORS({.metric = METRIC_PROCESS_MEMORY})};

void nvidia_attach_processes(struct sampled_gpu *gpu)
{
    gpu_add_source(gpu, &memory_source);
    gpu_add_source(gpu, &load_each_second);
}
