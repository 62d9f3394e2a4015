/* The GPU's own memory: how much is used, and how much of its bandwidth. */
#include <math.h>

#include "daemon/sampler/intel/device.h"
#include "proto/base/cleanup.h"

static ze_result_t memory_describe(const struct ze_functions *ze, struct part *memory)
{
    zes_mem_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_MEM_PROPERTIES};
    ze_result_t result = ze->zesMemoryGetProperties(memory->handle, &properties);
    memory->kind = properties.location;
    memory->tile = PART_TILE(properties);
    memory->size = properties.physicalSize;
    return result;
}

static void read_state(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    uint64_t total = 0, unused = 0;

    ARRAY_FOREACH(memory, &device->memories) {
        zes_mem_state_t state = {.stype = ZES_STRUCTURE_TYPE_MEM_STATE};
        if (!intel_check(device, reading, device->ze->zesMemoryGetState(memory->handle, &state)))
            return;
        total += state.size ?: memory->size; /* the first is deprecated */
        unused += state.free;
    }
    if (total == 0 || unused > total) {
        reading_failed(reading, "Intel's driver does not know the memory's size");
        return;
    }
    reading_value(reading, METRIC_MEMORY_TOTAL, (double)total);

    /* The driver itself always holds some. i915, and xe at first, call all of it free instead. */
    if (unused == total)
        reading_absent(reading, METRIC_MEMORY_USED,
                       "the kernel tells it only with CAP_PERFMON, which the system's gpureel "
                       "service has");
    else
        reading_value(reading, METRIC_MEMORY_USED, (double)(total - unused));
}

static void read_bandwidth(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    double used = 0, most = 0; /* bytes a second */
    if (intel_too_soon(&device->bandwidth_pace, INTEL_PERIOD_NS))
        return;

    bool comparable = pace_step(&device->bandwidth_pace, clock_now()) > 0;
    ARRAY_FOREACH(memory, &device->memories) {
        zes_mem_bandwidth_t bandwidth = {0};
        if (!intel_check(device, reading,
                         device->ze->zesMemoryGetBandwidth(memory->handle, &bandwidth)))
            return;

        struct intel_counter now = {bandwidth.readCounter + bandwidth.writeCounter,
                                    bandwidth.timestamp};
        used += memory->earlier.timestamp ? intel_counter_rate(memory->earlier, now) * 1e6 : NAN;
        most += (double)bandwidth.maxBandwidth;
        memory->earlier = now;
    }
    if (most == 0)
        reading_failed(reading, "Intel's driver does not know the memory's bandwidth");
    else if (comparable && !isnan(used))
        reading_value(reading, METRIC_MEMORY_BUSY, fmin(used / most, 1));
}

static const struct source sources[] = {
    {
        .name = "zesMemoryGetState",
        .read = read_state,
        SENSORS({.metric = METRIC_MEMORY_USED}, {.metric = METRIC_MEMORY_TOTAL}),
    },
    {
        .name = "zesMemoryGetBandwidth",
        .read = read_bandwidth,
        .period_ns = INTEL_PERIOD_NS,
        SENSORS({METRIC_MEMORY_BUSY, .window_ns = INTEL_PERIOD_NS}),
    },
};

void intel_add_memory(struct sampled_gpu *gpu, struct intel_device *device)
{
    CLEANUP(array_cleanup) part_array modules = {0};
    ze_result_t result =
        parts_list(device, device->ze->zesDeviceEnumMemoryModules, memory_describe, &modules);
    if (result == ZE_RESULT_SUCCESS) /* a sum of some would be wrong */
        parts_choose(&modules, ZES_MEM_LOC_DEVICE, &device->memories);

    for (size_t i = 0; i < COUNT_OF(sources); i++)
        intel_offer(gpu, &sources[i], &device->memories, result, "memory of its own");
}
