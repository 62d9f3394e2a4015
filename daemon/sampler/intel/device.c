#include "daemon/sampler/intel/device.h"

#include <stdio.h>

#include "proto/base/cleanup.h"

#define FAILURE_SIZE 128

ze_result_t parts_list(const struct intel_device *device, ze_lister list, part_describer describe,
                       part_array *parts)
{
    CLEANUP(array_cleanup) ze_handles handles = {0};
    ze_result_t result = ze_list(list, device->handle, &handles);
    if (result != ZE_RESULT_SUCCESS)
        return result;

    ARRAY_FOREACH(handle, &handles) {
        struct part part = {.handle = *handle};
        ze_result_t described = describe(device->ze, &part);
        if (described != ZE_RESULT_SUCCESS)
            result = described;
        else if (ARRAY_PUSH(parts, part) < 0)
            return ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    return result;
}

void parts_choose(const part_array *parts, int kind, part_array *chosen)
{
    bool whole = false;
    ARRAY_FOREACH(part, parts)
        whole |= part->kind == kind && part->tile == WHOLE_DEVICE;
    if (ARRAY_RESERVE(chosen, chosen->count + parts->count) < 0)
        return;
    ARRAY_FOREACH(part, parts)
        if (part->kind == kind && whole == (part->tile == WHOLE_DEVICE))
            chosen->items[chosen->count++] = *part;
}

static const char *failure_describe(ze_result_t result, char text[FAILURE_SIZE])
{
    snprintf(text, FAILURE_SIZE, "Level Zero failed with error %#x", result);
    return ze_explain(result) ?: text;
}

void intel_lacks(struct sampled_gpu *gpu, enum metric metric, ze_result_t result, const char *what)
{
    char text[FAILURE_SIZE];
    if (result == ZE_RESULT_SUCCESS)
        gpu_lacks(gpu, metric, "Level Zero shows no %s on this GPU", what);
    else
        gpu_lacks(gpu, metric, "%s", failure_describe(result, text));
}

void intel_offer(struct sampled_gpu *gpu, const struct source *source, const part_array *parts,
                 ze_result_t result, const char *what)
{
    if (parts->count > 0)
        gpu_add_source(gpu, source);
    for (size_t i = 0; i < source->sensor_count && parts->count == 0; i++)
        intel_lacks(gpu, source->sensors[i].metric, result, what);
}

/* A source that has never worked may report a loss in every new sampler, so it is not believed. */
bool intel_check(struct intel_device *device, struct reading *reading, ze_result_t result)
{
    char text[FAILURE_SIZE];
    if (result == ZE_RESULT_SUCCESS)
        return true;

    if (ze_result_is_loss(result) && reading_source_has_worked(reading)) {
        *device->lost = true;
        gpu_lost(reading_gpu(reading), "%s", ze_explain(result));
    } else {
        reading_failed(reading, "%s", failure_describe(result, text));
    }
    return false;
}

void intel_detach(void *opaque)
{
    struct intel_device *device = opaque;
    ARRAY_FREE(&device->meters);
    ARRAY_FREE(&device->limits);
    ARRAY_FREE(&device->engines);
    ARRAY_FREE(&device->clocks);
    ARRAY_FREE(&device->memory_clocks);
    ARRAY_FREE(&device->thermometers);
    ARRAY_FREE(&device->memory_thermometers);
    ARRAY_FREE(&device->memories);
    ARRAY_FREE(&device->corrected_sets);
    ARRAY_FREE(&device->uncorrected_sets);
    ARRAY_FREE(&device->ports);
    drm_usage_deinit(&device->usage);
    drm_usage_deinit(&device->engine_usage);
}
