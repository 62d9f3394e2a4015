/* Use by process. Sysman knows memory only; DRM fdinfo knows engine time too. */
#include <stdio.h>

#include "daemon/sampler/intel/device.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define SPARE_ROOM 16 /* for processes that start between the count and the list */

static void read_sysman(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    uint32_t count = 0;
    if (!intel_check(device, reading,
                     device->ze->zesDeviceProcessesGetState(device->handle, &count, NULL)))
        return;

    uint32_t room = count += SPARE_ROOM;
    AUTO_FREE zes_process_state_t *states = calloc(room, sizeof(*states));
    for (uint32_t i = 0; states && i < room; i++)
        states[i].stype = ZES_STRUCTURE_TYPE_PROCESS_STATE;
    if (!intel_check(device, reading,
                     states ? device->ze->zesDeviceProcessesGetState(device->handle, &count, states)
                            : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY))
        return;

    /* The sampler has the GPU open too, and is no user of it. */
    for (uint32_t i = 0; states && i < MIN(count, room); i++)
        if ((pid_t)states[i].processId != getpid() && (states[i].memSize || states[i].engines))
            reading_process(reading, METRIC_PROCESS_MEMORY, states[i].processId,
                            (double)states[i].memSize);
}

int intel_read_usage(const struct intel_device *device, struct drm_usage *usage)
{
    char nodes[2 * DRM_NODE_SIZE];
    snprintf(nodes, sizeof(nodes), "%s,%s", device->drm.card, basename(device->drm.node));
    return drm_usage_read(usage, device->drm.pci, nodes);
}

static void read_fdinfo(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    drm_usage_report(&device->usage, reading, intel_read_usage(device, &device->usage));
}

static const struct source sysman_source = {
    .name = "zesDeviceProcessesGetState",
    .read = read_sysman,
    .period_ns = NS_PER_S, /* the driver may search all of /proc each time */
    .timeout_ns = DRM_USAGE_TIMEOUT_NS,
    SENSORS({.metric = METRIC_PROCESS_MEMORY}),
};

void intel_add_processes(struct sampled_gpu *gpu, struct intel_device *device)
{
    /* Sysman counts only a GPU's own memory, and so gives 0 for an integrated one. */
    device->usage.uses_host_memory =
        text_equal(device->drm.pci, vendors[VENDOR_intel].integrated_pci);
    if (!device->usage.uses_host_memory)
        gpu_add_source(gpu, &sysman_source);
    if (device->drm.card[0]) {
        drm_usage_add_source(gpu, "DRM fdinfo", read_fdinfo);
    } else {
        gpu_lacks(gpu, METRIC_PROCESS_MEMORY, "/sys/class/drm does not show this GPU");
        gpu_lacks(gpu, METRIC_PROCESS_BUSY, "/sys/class/drm does not show this GPU");
    }
}
