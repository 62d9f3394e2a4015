/* Who Level Zero's devices are. */
#pragma once

#include <stdatomic.h>

#include "daemon/sampler/backend.h"
#include "daemon/sampler/drm/device.h"
#include "daemon/sampler/intel/loader.h"

#define PCI_VENDOR_INTEL 0x8086

/* Constant, but for `lost`. */
struct intel_card {
    void *handle;
    char id[UUID_TEXT_SIZE], name[ZE_MAX_DEVICE_NAME], driver[ZES_STRING_PROPERTY_SIZE + 32];
    struct drm_device drm; /* only `pci` is set if /sys does not show it */
    uint32_t tiles;
    bool integrated, counts_pcie;
    struct maybe_int rank;
    atomic_bool lost;
};

/* Fills `cards`, which has room for all `devices`, with those that are Intel GPUs and answer.
 * `kernel` is the kernel's list of them. Gives how many. */
size_t intel_cards_describe(const struct ze_functions *ze, struct ze_devices *devices,
                            const drm_device_array *kernel, struct intel_card *cards);

bool intel_device_answers(const struct ze_functions *ze, void *handle);
