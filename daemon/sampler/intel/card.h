/* Who Level Zero's devices are. */
#pragma once

#include <stdatomic.h>

#include "daemon/sampler/backend.h"
#include "daemon/sampler/drm/device.h"
#include "daemon/sampler/intel/loader.h"

#define PCI_VENDOR_INTEL (vendors[VENDOR_intel].pci_id)

enum card_standing {
    CARD_UNASKED, /* or it has not answered yet */
    CARD_SILENT,  /* it failed to say who it is */
    CARD_REVIVED, /* it was silent, and now answers */
    CARD_OTHER,   /* no Intel GPU */
    CARD_GPU,
};

/* Only the scanning thread changes a card once it stands as CARD_GPU, but for `lost`. */
struct intel_card {
    _Atomic enum card_standing standing;
    void *handle;
    char id[UUID_TEXT_SIZE], name[ZE_MAX_DEVICE_NAME], driver[ZES_STRING_PROPERTY_SIZE + 32];
    struct drm_device drm; /* only `pci` is set if /sys does not show it */
    uint32_t tiles;
    bool integrated, counts_pcie;
    struct maybe_int rank;
    atomic_bool lost;
};

/* Asks a card that has not answered yet. `kernel` is the kernel's list of Intel's GPUs. */
void intel_card_identify(struct intel_card *card, const struct ze_functions *ze,
                         const drm_device_array *kernel);

/* `cards` has one for each of `devices`. Lists in `gpus` those that are known to be distinct Intel
 * GPUs, with their ranks if all have answered, and gives how many. */
size_t intel_cards_list(const struct ze_devices *devices, struct intel_card *cards,
                        struct intel_card **gpus);
