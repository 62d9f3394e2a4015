#include "libclient/adapters/opencl/devices.h"

#include <CL/cl_ext.h>

#include "proto/base/array.h"
#include "proto/base/lock.h"
#include "proto/base/map.h"

/* From cl_nv_device_attribute_query. Khronos's headers lack them. */
enum {
    CL_DEVICE_PCI_BUS_ID_NV = 0x4008,
    CL_DEVICE_PCI_SLOT_ID_NV = 0x4009,
    CL_DEVICE_PCI_DOMAIN_ID_NV = 0x400a,
};

static struct map devices;
static pthread_mutex_t devices_lock = PTHREAD_MUTEX_INITIALIZER;

#define ASK(id, name, answer) (next.clGetDeviceInfo(id, name, sizeof(answer), &(answer), NULL) == 0)

static void device_find_address(cl_device_id id, struct pool_device *device)
{
    cl_device_pci_bus_info_khr pci = {0};
    cl_device_topology_amd amd = {0};
    if (ASK(id, CL_DEVICE_PCI_BUS_INFO_KHR, pci))
        pci_address_format(device->pci, pci.pci_domain, pci.pci_bus, pci.pci_device,
                           pci.pci_function);
    else if (ASK(id, CL_DEVICE_PCI_DOMAIN_ID_NV, pci.pci_domain) &&
             ASK(id, CL_DEVICE_PCI_BUS_ID_NV, pci.pci_bus) &&
             ASK(id, CL_DEVICE_PCI_SLOT_ID_NV, pci.pci_device))
        pci_address_format(device->pci, pci.pci_domain, pci.pci_bus, pci.pci_device >> 3,
                           pci.pci_device);
    else if (ASK(id, CL_DEVICE_TOPOLOGY_AMD, amd) &&
             amd.raw.type == CL_DEVICE_TOPOLOGY_TYPE_PCIE_AMD)
        pci_address_format(device->pci, 0, (uint8_t)amd.pcie.bus, amd.pcie.device,
                           amd.pcie.function);
}

static struct opencl_device *devices_add(cl_device_id id)
{
    struct opencl_device *device = map_add_new(&devices, (uintptr_t)id, sizeof(*device));
    if (!device)
        return NULL;

    char name[1024];
    uint8_t uuid[16];
    if (ASK(id, CL_DEVICE_NAME, name))
        device_set_name(&device->description, name);
    if (ASK(id, CL_DEVICE_UUID_KHR, uuid))
        uuid_format(device->description.uuid, uuid);
    device_find_address(id, &device->description);
    return device;
}

struct opencl_device *device_of_queue(cl_command_queue queue)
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
int64_t device_calibrate(struct opencl_device *device, uint64_t reading, int64_t earliest,
                         int64_t latest)
{
    int64_t low = (int64_t)((uint64_t)earliest - reading);
    int64_t high = (int64_t)((uint64_t)latest - reading);
    int64_t known = device->offset;
    int64_t offset = known == 0 ? low : MIN(MAX(known, low), high);
    device->offset = offset;
    return offset;
}
