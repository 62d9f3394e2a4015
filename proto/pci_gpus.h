/* The GPUs that the kernel sees, whether or not any library does. Only sysfs is read, and only
 * files that leave a suspended card asleep. */
#pragma once

#include <stdbool.h>

#include "proto/base/array.h"
#include "proto/vendors.h"

/* A text is empty if there is no such thing. */
struct pci_gpu {
    char address[32];
    const struct vendor *vendor;
    unsigned device;
    bool displays; /* by its class; otherwise it is a processing accelerator */
    char driver[64], driver_version[64];
    char node[64];
};

typedef ARRAY_OF(struct pci_gpu) pci_gpus;

/* In the order of their addresses. Gives 0, or an unprinted errno if the bus cannot be listed. */
int pci_gpus_find(pci_gpus *gpus);

/* Whether the GPU's driver holds it for a virtual machine. */
bool pci_gpu_is_passed_through(const struct pci_gpu *gpu);

/* Whether the vendor has a GPU here that this host's jobs would use if its driver worked. */
bool pci_has_gpu_for_work(const char *vendor);
