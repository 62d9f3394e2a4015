/* The CUDA driver, as far as CUPTI needs it. It numbers the GPUs in the reverse of NVML's order. */
#include <stdlib.h>

#include "tests/fakes/nvml/cupti.h"

#define CUDA_ERROR_NO_DEVICE 100
#define CUDA_ERROR_INVALID_DEVICE 101

int cuDriverGetVersion(int *version)
{
    uint64_t number = 0;
    fake_numbers(FAKE_SYSTEM, "cuda", &number, 1);
    *version = (int)number;
    return 0;
}

int cuInit(unsigned flags)
{
    if (flags || getenv("CUDA_VISIBLE_DEVICES"))
        return CUDA_ERROR_NO_DEVICE;
    return fake_enter(FAKE_SYSTEM, __func__);
}

int cuDeviceGetByPCIBusId(int *device, const char *pci)
{
    if (fake_gpu_at(pci) < 0)
        return CUDA_ERROR_INVALID_DEVICE;
    *device = fake_other_order(fake_gpu_at(pci));
    return 0;
}
