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

bool intel_device_answers(const struct ze_functions *ze, void *handle)
{
    return device_ask(ze, handle, &(zes_device_properties_t){0}, &(zes_pci_properties_t){0});
}

/* Whether it is an Intel GPU. Under zesInit some drivers leave `core` empty but for the UUID. */
static bool card_describe(struct intel_card *card, const struct ze_functions *ze,
                          const drm_device_array *kernel, bool *lost)
{
    zes_device_properties_t device;
    zes_pci_properties_t pci;
    *lost = !device_ask(ze, card->handle, &device, &pci);
    if (*lost)
        return false;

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
    return card->drm.card[0] ||
           (device.core.type == ZE_DEVICE_TYPE_GPU && device.core.vendorId == PCI_VENDOR_INTEL);
}

/* Sysman's own order is not the runtime's, which is discrete GPUs first, then by address. */
static int64_t card_rank(const struct intel_card *card, const struct intel_card *cards,
                         size_t count)
{
    int64_t rank = 0;
    for (const struct intel_card *other = cards; other < cards + count; other++)
        rank += other->integrated != card->integrated
                    ? card->integrated
                    : pci_address_compare(other->drm.pci, card->drm.pci) < 0;
    return rank;
}

/* Two installed drivers may both offer a GPU, and two GPUs may have one UUID. */
static bool card_is_new(struct intel_card *card, const struct intel_card *cards)
{
    for (const struct intel_card *earlier = cards; earlier < card; earlier++) {
        if (text_equal(earlier->drm.pci, card->drm.pci))
            return false;
        if (text_equal(earlier->id, card->id))
            snprintf(card->id, sizeof(card->id), "%s", card->drm.pci);
    }
    return true;
}

size_t intel_cards_describe(const struct ze_functions *ze, struct ze_devices *devices,
                            const drm_device_array *kernel, struct intel_card *cards)
{
    size_t count = 0;
    unsigned drivers = 0;
    bool ordered = true;

    for (size_t i = 0; i < devices->count; i++) {
        struct intel_card *card = memset(&cards[count], 0, sizeof(*card));
        char key[48];
        card->handle = devices->handles[i];
        snprintf(key, sizeof(key), "Level Zero device %zu", i);
        if (call_begin(key, "zesDeviceGetProperties", START_TIMEOUT_NS)) {
            ordered = false;
            continue;
        }
        if (card_describe(card, ze, kernel, &devices->lost[i]) && card_is_new(card, cards)) {
            drivers |= 1U << devices->drivers[i];
            count++;
        }
        call_end();
        ordered &= !devices->lost[i];
    }

    /* Each driver numbers its own GPUs. */
    ordered &= __builtin_popcount(drivers) == 1;
    for (size_t i = 0; i < count && ordered; i++)
        cards[i].rank = (struct maybe_int){
            true, devices->legacy ? (int64_t)i : card_rank(&cards[i], cards, count)};
    return count;
}
