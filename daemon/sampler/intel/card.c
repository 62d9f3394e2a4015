#include "daemon/sampler/intel/card.h"

#include <stdio.h>

#include "proto/base/text.h"

#define INTEGRATED_ADDRESS "0000:00:02.0"

static bool device_ask(const struct ze_functions *ze, void *handle, zes_device_properties_t *device,
                       zes_pci_properties_t *pci)
{
    *device = (zes_device_properties_t){.stype = ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES,
                                        .core.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    *pci = (zes_pci_properties_t){.stype = ZES_STRUCTURE_TYPE_PCI_PROPERTIES};
    return ze->zesDeviceGetProperties(handle, device) == ZE_RESULT_SUCCESS &&
           ze->zesDevicePciGetProperties(handle, pci) == ZE_RESULT_SUCCESS;
}

/* Under zesInit some drivers leave `core` empty but for the UUID. */
static enum card_standing card_describe(struct intel_card *card, const struct ze_functions *ze,
                                        const drm_device_array *kernel)
{
    zes_device_properties_t device;
    zes_pci_properties_t pci;
    if (!device_ask(ze, card->handle, &device, &pci))
        return CARD_SILENT;
    if (card->standing == CARD_SILENT)
        return CARD_REVIVED;

    pci_address_format(card->drm.pci, pci.address.domain, pci.address.bus, pci.address.device,
                       pci.address.function);
    ARRAY_FOREACH(drm, kernel)
        if (text_equal(drm->pci, card->drm.pci))
            card->drm = *drm;

    if (!uuid_format(card->id, device.core.uuid.id))
        snprintf(card->id, sizeof(card->id), "%s", card->drm.pci);
    snprintf(card->name, sizeof(card->name), "%.*s",
             device.core.name[0] ? ZE_MAX_DEVICE_NAME - 1 : ZES_STRING_PROPERTY_SIZE,
             device.core.name[0] ? device.core.name : device.modelName);
    snprintf(card->driver, sizeof(card->driver), "%s%s%.*s", card->drm.driver,
             card->drm.driver[0] ? " " : "", ZES_STRING_PROPERTY_SIZE, device.driverVersion);
    card->tiles = device.numSubdevices;
    card->counts_pcie = pci.haveBandwidthCounters;
    card->integrated = device.core.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED ||
                       text_equal(card->drm.pci, INTEGRATED_ADDRESS);
    bool gpu = device.core.type == ZE_DEVICE_TYPE_GPU && device.core.vendorId == PCI_VENDOR_INTEL;
    return card->drm.card[0] || gpu ? CARD_GPU : CARD_OTHER;
}

void intel_card_identify(struct intel_card *card, const struct ze_functions *ze,
                         const drm_device_array *kernel)
{
    if (card->standing == CARD_UNASKED || card->standing == CARD_SILENT)
        card->standing = card_describe(card, ze, kernel);
}

/* Sysman's own order is not the runtime's, which is discrete GPUs first, then by address. */
static int64_t card_rank(const struct intel_card *card, struct intel_card *const *gpus,
                         size_t count)
{
    int64_t rank = 0;
    for (size_t i = 0; i < count; i++)
        rank += gpus[i]->integrated != card->integrated
                    ? card->integrated
                    : pci_address_compare(gpus[i]->drm.pci, card->drm.pci) < 0;
    return rank;
}

/* Two installed drivers may both offer a GPU, and two GPUs may have one UUID. */
static bool card_is_new(struct intel_card *card, struct intel_card *const *earlier, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (text_equal(earlier[i]->drm.pci, card->drm.pci))
            return false;
        if (text_equal(earlier[i]->id, card->id))
            snprintf(card->id, sizeof(card->id), "%s", card->drm.pci);
    }
    return true;
}

size_t intel_cards_list(const struct ze_devices *devices, struct intel_card *cards,
                        struct intel_card **gpus)
{
    size_t count = 0;
    unsigned drivers = 0;
    bool ordered = true;

    for (size_t i = 0; i < devices->count; i++) {
        enum card_standing standing = cards[i].standing;
        ordered &= standing == CARD_GPU || standing == CARD_OTHER;
        if (standing == CARD_GPU && card_is_new(&cards[i], gpus, count)) {
            drivers |= 1U << devices->drivers[i];
            gpus[count++] = &cards[i];
        }
    }

    /* Each driver numbers its own GPUs. */
    ordered &= __builtin_popcount(drivers) == 1;
    for (size_t i = 0; i < count && ordered; i++)
        gpus[i]->rank = (struct maybe_int){true, devices->legacy ? (int64_t)i
                                                                 : card_rank(gpus[i], gpus, count)};
    return count;
}
