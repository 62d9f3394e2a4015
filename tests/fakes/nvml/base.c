/* The least with which a GPU can be found. */
#include <stdio.h>

#include "tests/fakes/nvml/library.h"

nvmlReturn_t nvmlInit_v2(void)
{
    return fake_start(true);
}

const char *nvmlErrorString(nvmlReturn_t status)
{
    return status == NVML_SUCCESS ? "Success" : "Unknown Error";
}

nvmlReturn_t nvmlDeviceGetCount_v2(unsigned *count)
{
    FAKE_ENTER(FAKE_SYSTEM);
    for (*count = 0; fake_gpu_listed(*count) >= 0;)
        ++*count;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetHandleByIndex_v2(unsigned index, nvmlDevice_t *device)
{
    int gpu = fake_gpu_listed(index);
    return gpu < 0 ? NVML_ERROR_INVALID_ARGUMENT : fake_open(gpu, __func__, device);
}

nvmlReturn_t nvmlDeviceGetPciInfo_v2(nvmlDevice_t device, nvmlPciInfo_t *pci)
{
    nvmlReturn_t status = fake_get_narrow(device, __func__, "bus", &pci->bus);
    pci->domain = pci->device = 0;
    snprintf(pci->busIdLegacy, sizeof(pci->busIdLegacy), "0000:%02X:00.0", pci->bus & 0xff);
    snprintf(pci->busId, sizeof(pci->busId), "0000%s", pci->busIdLegacy);
    return status;
}
