/* The MIG slices of a GPU, each as a partition with its own memory, processes and, from Hopper on,
 * load. */
#include "daemon/sampler/nvidia/device.h"
#include "daemon/sampler/nvidia/gpm.h"

#define SLICES_KEY "MIG devices"

/* A GPU may have seven slices, so each is read less often than a whole GPU. */
#define SLICE_REST_NS NS_PER_S

static void slice_read_memory(struct reading *reading, void *handle)
{
    const struct mig_slice *slice = handle;
    struct nv_memory memory = {0};
    if (!device_succeeded(slice->whole, reading,
                          NV_CALL(slice->whole->nvml, memory, slice->handle, &memory)))
        return;
    reading_raw(reading, METRIC_MEMORY_USED, memory.used, 64, 1);
    reading_raw(reading, METRIC_MEMORY_TOTAL, memory.total, 64, 1);
}

/* Only root may list the whole card's processes under MIG. This also tells which slice is whose. */
static void slice_read_processes(struct reading *reading, void *handle)
{
    const struct mig_slice *slice = handle;
    CLEANUP(array_cleanup) nv_process_array processes = {0};
    if (!device_succeeded(
            slice->whole, reading,
            processes_append(&processes, slice->whole->nvml, slice->handle, PROCESSES_COMPUTE)))
        return;
    ARRAY_FOREACH(process, &processes)
        if (process->gpu_instance_id == slice->instance)
            reading_process(reading, METRIC_PROCESS_MEMORY, process->pid,
                            (double)process->used_gpu_memory);
}

/* The load is the mean since the previous read, so the first read gives no value. */
static void slice_read_load(struct reading *reading, void *handle)
{
    struct mig_slice *slice = handle;
    struct nv_gpm_query *query = slice->query;
    int64_t now = clock_now();
    if (!query) {
        reading_failed(reading, "the driver gives a slice's load only from Hopper on");
        return;
    }
    if (slice->since && now - slice->since < GPM_SURE_NS)
        return;

    enum nv_status status =
        DEVICE_CALL(slice->whole, gpm_mig_sample, slice->instance, query->sample2);
    if (status == NV_SUCCESS && slice->since)
        status = slice->whole->nvml->gpm_metrics(query) ?: query->metrics[0].nvml_return;
    if (!device_succeeded(slice->whole, reading, status)) {
        slice->since = 0;
        return;
    }
    if (slice->since)
        reading_value(reading, METRIC_BUSY, query->metrics[0].value / 100);

    gpm_query_advance(query);
    slice->since = now;
}

static const struct source sources[] = {
    {.name = "nvmlDeviceGetMemoryInfo of a MIG device",
     .read = slice_read_memory,
     .cost_ns = 110 * NS_PER_US,
     .rest_ns = SLICE_REST_NS,
     SENSORS({.metric = METRIC_MEMORY_USED}, {.metric = METRIC_MEMORY_TOTAL})},
    {.name = "nvmlDeviceGetComputeRunningProcesses of a MIG device",
     .read = slice_read_processes,
     .cost_ns = 80 * NS_PER_US,
     .rest_ns = SLICE_REST_NS,
     SENSORS({.metric = METRIC_PROCESS_MEMORY})},
    {.name = "nvmlGpmMigSampleGet",
     .read = slice_read_load,
     .cost_ns = 135 * NS_PER_US,
     .period_ns = GPM_PERIOD_NS,
     .rest_ns = SLICE_REST_NS,
     SENSORS({.metric = METRIC_BUSY})},
};

static void slice_attach(struct sampled_gpu *gpu, const struct nvidia_device *device,
                         struct mig_slice *slice)
{
    const struct nvml *nvml = device->nvml;
    char name[NV_DEVICE_NAME_V2_BUFFER_SIZE];
    slice->whole = device;
    if (DEVICE_CALL(device, mig_handle, slice->index, &slice->handle) != NV_SUCCESS)
        return;
    if (NV_CALL(nvml, mig_instance, slice->handle, &slice->instance) == NV_SUCCESS)
        slice->query = gpm_query_new(device->nvml, device->handle);
    if (slice->query) {
        slice->query->num_metrics = 1;
        slice->query->metrics[0].metric_id = NV_GPM_METRIC_GRAPHICS_UTIL;
    }

    bool named = NV_CALL(nvml, name, slice->handle, name, sizeof(name)) == NV_SUCCESS;
    struct sampled_gpu *partition = gpu_add_partition(gpu, slice->id, named ? name : NULL, slice);
    for (size_t i = 0; partition && i < COUNT_OF(sources); i++)
        gpu_add_source(partition, &sources[i]);
}

void nvidia_attach_slices(struct sampled_gpu *gpu, struct nvidia_device *device)
{
    for (size_t i = 0; i < device->slice_count; i++) {
        if (call_begin(gpu_id(gpu), SLICES_KEY, CALL_TIMEOUT_NS))
            return;
        slice_attach(gpu, device, &device->slices[i]);
        call_end();
    }
}
