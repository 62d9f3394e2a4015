#include "libclient/adapters/opencl/devices.h"

#include "proto/base/array.h"
#include "proto/base/lock.h"
#include "proto/base/map.h"

/* From cl_khr_device_uuid, cl_khr_pci_bus_info and two vendors' older extensions. */
enum {
    DEVICE_UUID = 0x106a,
    DEVICE_PCI_BUS_INFO = 0x410f,
    DEVICE_PCI_BUS_NVIDIA = 0x4008,
    DEVICE_PCI_SLOT_NVIDIA = 0x4009,
    DEVICE_PCI_DOMAIN_NVIDIA = 0x400a,
    DEVICE_TOPOLOGY_AMD = 0x4037,
    TOPOLOGY_PCIE_AMD = 1,
};

struct topology_amd {
    cl_uint type;
    uint8_t unused[17];
    uint8_t bus, slot, function;
};

static struct map devices;
static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;

#define ASK(id, name, answer) (next.clGetDeviceInfo(id, name, sizeof(answer), &(answer), NULL) == 0)

static void device_find_address(cl_device_id id, struct pool_device *device)
{
    struct {
        cl_uint domain, bus, slot, function;
    } pci = {0};
    struct topology_amd amd = {0};
    if (ASK(id, DEVICE_PCI_BUS_INFO, pci))
        pci_address_format(device->pci, pci.domain, pci.bus, pci.slot, pci.function);
    else if (ASK(id, DEVICE_PCI_DOMAIN_NVIDIA, pci.domain) &&
             ASK(id, DEVICE_PCI_BUS_NVIDIA, pci.bus) && ASK(id, DEVICE_PCI_SLOT_NVIDIA, pci.slot))
        pci_address_format(device->pci, pci.domain, pci.bus, pci.slot >> 3, pci.slot);
    else if (ASK(id, DEVICE_TOPOLOGY_AMD, amd) && amd.type == TOPOLOGY_PCIE_AMD)
        pci_address_format(device->pci, 0, amd.bus, amd.slot, amd.function);
}

static struct device *devices_add(cl_device_id id)
{
    struct device *device = map_add_new(&devices, (uintptr_t)id, sizeof(*device));
    if (!device)
        return NULL;

    char name[1024];
    uint8_t uuid[16];
    if (ASK(id, CL_DEVICE_NAME, name))
        device_set_name(&device->description, name);
    if (ASK(id, DEVICE_UUID, uuid))
        uuid_format(device->description.uuid, uuid);
    device_find_address(id, &device->description);
    return device;
}

struct device *device_of_queue(cl_command_queue queue)
{
    cl_device_id id, parent;
    if (next.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof(id), &id, NULL) != CL_SUCCESS)
        return NULL;

    /* A sub-device's handle can be freed and used again; a root device's cannot. */
    while (ASK(id, CL_DEVICE_PARENT_DEVICE, parent) && parent && parent != id)
        id = parent;
    LOCKED(&devices_lock);
    return map_get(&devices, (uintptr_t)id) ?: devices_add(id);
}

/* Not every device can tell its time, but each stamps a command while it is being enqueued. Moving
 * the offset no more than each such stamp demands closes in on the truth, and follows drift. */
int64_t device_calibrate(struct device *device, uint64_t reading, int64_t earliest, int64_t latest)
{
    int64_t low = (int64_t)((uint64_t)earliest - reading);
    int64_t high = (int64_t)((uint64_t)latest - reading);
    int64_t known = device->offset;
    int64_t offset = known == 0 ? low : MIN(MAX(known, low), high);
    device->offset = offset;
    return offset;
}
