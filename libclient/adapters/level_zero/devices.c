/* Level Zero's devices: who they are, and how their clocks relate to ours. */
#include "libclient/adapters/level_zero/lists.h"
#include "proto/base/map.h"

#define ANCHOR_LIFE_NS (100 * NS_PER_MS)
#define ANCHOR_TRIES 3

static struct map devices;
ZEROED_AT_FORK(devices);

static struct level_zero_device *devices_add(ze_device_handle_t handle)
{
    /* With this type the resolution is in ticks a second, and so exact. */
    ze_device_properties_t properties = {.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2};
    if (ze.zeDeviceGetProperties(handle, &properties) != ZE_RESULT_SUCCESS ||
        properties.timerResolution == 0)
        return NULL;
    struct level_zero_device *device = map_add_new(&devices, (uintptr_t)handle, sizeof(*device));
    if (!device)
        return NULL;

    unsigned bits = properties.kernelTimestampValidBits;
    *device = (struct level_zero_device){
        .handle = handle,
        .tick_ns = (double)NS_PER_S / (double)properties.timerResolution,
        .mask = bits > 0 && bits < 62 ? (UINT64_C(1) << bits) - 1 : UINT64_MAX >> 2};
    properties.name[sizeof(properties.name) - 1] = '\0';
    device_set_name(&device->description, properties.name);
    uuid_format(device->description.uuid, properties.uuid.id);

    ze_pci_ext_properties_t pci = {.stype = ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES};
    if (ze.zeDevicePciGetPropertiesExt(handle, &pci) == ZE_RESULT_SUCCESS)
        pci_address_format(device->description.pci, pci.address.domain, pci.address.bus,
                           pci.address.device, pci.address.function);
    return device;
}

struct level_zero_device *device_get(ze_device_handle_t handle)
{
    return map_get(&devices, (uintptr_t)handle) ?: devices_add(handle);
}

/* Reads the device's clock and ours at one instant; the driver's own host time is on another clock.
 * The quickest try is one that was not preempted. */
static void device_anchor(struct level_zero_device *device)
{
    int64_t narrowest = TIME_NEVER;
    for (int i = 0; i < ANCHOR_TRIES; i++) {
        uint64_t host, ticks;
        int64_t before = clock_now();
        if (ze.zeDeviceGetGlobalTimestamps(device->handle, &host, &ticks) != ZE_RESULT_SUCCESS)
            return;
        int64_t width = clock_now() - before;
        if (width < narrowest) {
            narrowest = width;
            device->anchor_ticks = ticks;
            device->anchor_time = before + width / 2;
        }
    }
}

/* Timestamps wrap, in as little as a few minutes. Work starts soon after its launch, however late
 * it is read, so the launch tells how many wraps have passed. */
bool device_place(struct level_zero_device *device, const ze_kernel_timestamp_data_t *ticks,
                  int64_t launched, struct work *work)
{
    if (clock_now() - device->anchor_time > ANCHOR_LIFE_NS)
        device_anchor(device);
    if (device->anchor_time == 0)
        return false;

    int64_t launch = (int64_t)((double)(launched - device->anchor_time) / device->tick_ns);
    int64_t earliest = launch - (int64_t)(device->mask / 16);
    uint64_t wait = (ticks->kernelStart - device->anchor_ticks - (uint64_t)earliest) & device->mask;
    uint64_t length = (ticks->kernelEnd - ticks->kernelStart) & device->mask;
    double start =
        (double)device->anchor_time + (double)(earliest + (int64_t)wait) * device->tick_ns;
    double end = start + (double)length * device->tick_ns;
    if (start < 0 || end > (double)(TIME_NEVER / 2))
        return false;
    work->start = (int64_t)start;
    work->end = (int64_t)end;
    return true;
}
