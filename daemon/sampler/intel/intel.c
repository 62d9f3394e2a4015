/* The Intel back end: Level Zero's Sysman.
 *
 * Its driver lists GPUs once in a process, and its handles die with a reset. So the kernel's list
 * is watched, and a GPU that is new, or lost and still there, calls for a fresh process. */
#include <fcntl.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/stat.h>

#include "daemon/sampler/device_files.h"
#include "daemon/sampler/drm/device.h"
#include "daemon/sampler/intel/device.h"
#include "daemon/sampler/intel/loader.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

enum card_state {
    CARD_UNASKED, /* or it has not answered yet */
    CARD_SILENT,  /* it failed to say who it is */
    CARD_REVIVED, /* it was silent, and now answers */
    CARD_OTHER,   /* no Intel GPU */
    CARD_GPU,
};

/* Only the scanning thread changes a card once its state is CARD_GPU, but for `lost`. */
struct intel_card {
    _Atomic enum card_state state;
    void *handle;
    char id[UUID_TEXT_SIZE], name[ZE_MAX_DEVICE_NAME], driver[ZES_STRING_PROPERTY_SIZE + 32];
    struct drm_device drm; /* only `pci` is set if /sys does not show it */
    uint32_t tiles;
    bool integrated, counts_pcie;
    struct maybe_int rank;
    atomic_bool lost;
};

/* Under zesInit some drivers leave `core` empty but for the UUID. */
static enum card_state card_describe(struct intel_card *card, const struct ze_functions *ze,
                                     const drm_device_array *kernel)
{
    zes_device_properties_t device = {.stype = ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES,
                                      .core.stype = ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES};
    zes_pci_properties_t pci = {.stype = ZES_STRUCTURE_TYPE_PCI_PROPERTIES};
    if (!card->handle || ze->zesDeviceGetProperties(card->handle, &device) != ZE_RESULT_SUCCESS ||
        ze->zesDevicePciGetProperties(card->handle, &pci) != ZE_RESULT_SUCCESS)
        return CARD_SILENT;
    if (card->state == CARD_SILENT)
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
                       text_equal(card->drm.pci, vendors[VENDOR_intel].integrated_pci);
    bool gpu = device.core.type == ZE_DEVICE_TYPE_GPU &&
               device.core.vendorId == vendors[VENDOR_intel].pci_id;
    return card->drm.card[0] || gpu ? CARD_GPU : CARD_OTHER;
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

/* `cards` has one for each of `devices`. Lists in `gpus` those that are known to be distinct Intel
 * GPUs, with their ranks if all have answered, and gives how many. */
static size_t intel_cards_list(const struct ze_devices *devices, struct intel_card *cards,
                               struct intel_card **gpus)
{
    size_t count = 0;
    unsigned drivers = 0;
    bool ordered = true;

    for (size_t i = 0; i < devices->count; i++) {
        enum card_state state = cards[i].state;
        ordered &= state == CARD_GPU || state == CARD_OTHER;
        if (state == CARD_GPU && card_is_new(&cards[i], gpus, count)) {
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

#define CARD_NOUN "Level Zero device"
#define SILENT "a GPU does not answer Level Zero, and may have hung; see dmesg"
#define DRIVER_PACKAGES "libze-intel-gpu1, or intel-opencl-icd on Debian 12"

/* A GPU that the driver could have opened when it started. */
struct opened {
    const char *pci;
    ino_t inode; /* of its entry in /sys, which is new each time the kernel's driver binds it */
};

struct intel {
    struct ze_functions ze;
    ARRAY_OF(struct opened) opened;
    struct ze_devices devices;
    ARRAY_OF(const char *) addresses, nodes; /* those of `opened` */
    drm_device_array kernel;                 /* the kernel's GPUs when the driver started */
    struct intel_card cards[ZE_DEVICES_MAX]; /* one for each of `devices` */

    /* The cards that the latest scan knew to be GPUs. */
    struct intel_card *gpus[ZE_DEVICES_MAX];
    size_t gpu_count;
};

static bool device_may_open(const struct drm_device *device)
{
    return faccessat(AT_FDCWD, device->node, R_OK | W_OK, AT_EACCESS) == 0;
}

static ino_t device_inode(const struct drm_device *device)
{
    struct stat status;
    return lstat(device->folder, &status) == 0 ? status.st_ino : 0;
}

/* Puts the devices at their places in the roster. A GPU that was refused has no handle. */
static void intel_place_devices(struct intel *intel)
{
    const struct ze_devices listed = intel->devices;
    intel->devices.count = MIN(listed.count + device_files_refused().count, ZE_DEVICES_MAX);
    for (size_t place = 0; place < intel->devices.count; place++) {
        size_t index = device_files_library_index(place);
        intel->cards[place].handle = index < listed.count ? listed.handles[index] : NULL;
        intel->devices.drivers[place] = index < listed.count ? listed.drivers[index] : 0;
    }
}

static int intel_start(struct intel *intel, struct host *host)
{
    int result = drm_devices_find(vendors[VENDOR_intel].pci_id, &intel->kernel);
    bool legacy_possible = intel->kernel.count == 0;
    ARRAY_FOREACH(device, &intel->kernel) {
        legacy_possible |= !text_equal(device->driver, "xe");
        if (result == 0 && device_may_open(device))
            result = ARRAY_PUSH(&intel->opened, (struct opened){device->pci, device_inode(device)})
                         ?: ARRAY_PUSH(&intel->addresses, device->pci) ?: ARRAY_PUSH(&intel->nodes, device->node);
    }
    if (result < 0)
        return result;

    device_files_begin(host, &(struct device_files){CARD_NOUN,
                                                    "/dev/dri/renderD",
                                                    true,
                                                    {intel->nodes.items, intel->nodes.count},
                                                    intel->opened.count});
    ze_start(&intel->ze, legacy_possible, &intel->devices);
    device_files_end(host);
    host_set_library(host, "libze_loader.so.1, Sysman through %s",
                     intel->devices.legacy ? "ZES_ENABLE_SYSMAN" : "zesInit");
    intel_place_devices(intel);
    return 0;
}

static int intel_open(struct host *host, void **state)
{
    CLEANUP(buffer_deinit) struct buffer why = {0};
    AUTO_FREE struct intel *intel = calloc(1, sizeof(*intel));
    if (!intel)
        return -ENOMEM;
    int result = ze_load(&intel->ze, &why);
    if (result < 0) {
        host_set_reason(host,
                        "%s; install the Level Zero loader (libze1) and Intel's driver for it "
                        "(" DRIVER_PACKAGES ")",
                        buffer_text(&why));
        return result;
    }
    *state = TAKE(intel);
    return intel_start(*state, host);
}

static bool intel_has_seen(const struct intel *intel, const struct drm_device *device)
{
    ARRAY_FOREACH(opened, &intel->opened)
        if (text_equal(opened->pci, device->pci) && opened->inode == device_inode(device))
            return true;
    return !device_may_open(device);
}

/* Why Level Zero lacks a GPU of the kernel's; NULL if it has it. */
static const char *missing_explain(const struct intel *intel, const struct drm_device *device)
{
    for (size_t i = 0; i < intel->gpu_count; i++)
        if (text_equal(intel->gpus[i]->drm.pci, device->pci))
            return NULL;

    if (access(device->node, F_OK) < 0)
        return "its render node is not in /dev/dri; pass it into the container";
    if (!device_may_open(device))
        return "no permission to open its render node in /dev/dri; join that file's group, "
               "usually render";
    if (text_equal(device->driver, "xe") && !intel->ze.zesInit)
        return "the Level Zero loader is too old for the xe driver; install 1.9 or later";
    return "Intel's Level Zero driver is missing, or too old or too new for this GPU; install one "
           "that supports it (" DRIVER_PACKAGES ")";
}

/* Neighbours with one cause share its text, which keeps the whole short. */
static void missing_list(const struct intel *intel, const drm_device_array *kernel,
                         struct buffer *why)
{
    ARRAY_FOREACH(device, kernel) {
        const char *cause = missing_explain(intel, device);
        bool shared = device + 1 < kernel->items + kernel->count &&
                      text_equal(cause, missing_explain(intel, device + 1));
        if (cause && shared)
            buffer_printf(why, "%s, ", device->pci);
        else if (cause)
            buffer_printf(why, "%s: %s; ", device->pci, cause);
    }
}

static bool card_is_present(const struct intel_card *card, const drm_device_array *kernel)
{
    ARRAY_FOREACH(device, kernel)
        if (text_equal(device->pci, card->drm.pci))
            return true;
    return !card->drm.card[0];
}

static int intel_add_card(struct intel *intel, struct host *host, struct intel_card *card)
{
    struct intel_device device;
    memset(&device, 0, sizeof(device));
    device.ze = &intel->ze;
    device.handle = card->handle;
    device.drm = card->drm;
    device.tiles = card->tiles;
    device.counts_pcie = card->counts_pcie;
    device.lost = &card->lost;

    struct gpu_record record = {
        .id = card->id,
        .pci = card->drm.pci,
        .name = card->name,
        .driver = card->driver,
        .node = text_or_null(card->drm.node),
        .rank = card->rank,
        .tiles = card->tiles,
    };
    return host_add_identified(host, card - intel->cards, &record, &device, sizeof(device));
}

static bool intel_has_card(const struct intel *intel, enum card_state state)
{
    for (size_t i = 0; i < intel->devices.count; i++)
        if (intel->cards[i].state == state)
            return true;
    return false;
}

static void intel_identify(void *state, size_t index)
{
    struct intel *intel = state;
    struct intel_card *card = &intel->cards[index];
    if (card->state == CARD_UNASKED || card->state == CARD_SILENT)
        card->state = card_describe(card, &intel->ze, &intel->kernel);
}

static int intel_identify_all(struct intel *intel, struct host *host)
{
    struct backend_roster roster = {
        .noun = CARD_NOUN,
        .count = intel->devices.count,
        .addresses = {intel->addresses.items, intel->addresses.count},
        .nodes = {intel->nodes.items, intel->nodes.count},
        .refused = device_files_refused(),
        .identify = intel_identify,
    };
    int result = host_identify(host, &roster);
    intel->gpu_count = intel_cards_list(&intel->devices, intel->cards, intel->gpus);
    return result;
}

static void intel_explain(const struct intel *intel, const drm_device_array *kernel,
                          struct host *host)
{
    /* A card that has not answered here may be any of the kernel's. */
    if (intel_has_card(intel, CARD_UNASKED))
        return;

    CLEANUP(buffer_deinit) struct buffer why = {0};
    missing_list(intel, kernel, &why);
    if (intel_has_card(intel, CARD_SILENT))
        host_set_reason(host, SILENT);
    else if (why.size > 0)
        host_set_reason(host, "%.*s", (int)(why.size - strlen("; ")), buffer_text(&why));
    else if (intel->gpu_count == 0)
        host_set_reason(host, "neither i915 nor xe runs a GPU; if there is one, see dmesg for why");
}

static int intel_scan(void *state, struct host *host)
{
    struct intel *intel = state;
    CLEANUP(array_cleanup) drm_device_array kernel = {0};
    int result = drm_devices_find(vendors[VENDOR_intel].pci_id, &kernel);
    ARRAY_FOREACH(device, &kernel)
        if (!intel_has_seen(intel, device))
            return -ESTALE;
    result = result ?: intel_identify_all(intel, host);
    if (intel_has_card(intel, CARD_REVIVED))
        return -ESTALE;

    intel_explain(intel, &kernel, host);
    for (size_t i = 0; i < intel->devices.count; i++)
        if (intel->cards[i].state == CARD_SILENT)
            host_add_broken(host, i, device_files_reason() ?: SILENT);
    for (size_t i = 0; i < intel->gpu_count && result == 0; i++) {
        struct intel_card *card = intel->gpus[i];
        if (card_is_present(card, &kernel))
            result = card->lost ? -ESTALE : intel_add_card(intel, host, card);
    }
    return result;
}

static int intel_attach(void *state, struct sampled_gpu *gpu, void *opaque)
{
    struct intel_device *device = opaque;
    zes_device_state_t status = {.stype = ZES_STRUCTURE_TYPE_DEVICE_STATE};
    (void)state;

    ze_result_t result = device->ze->zesDeviceGetState(device->handle, &status);
    if (ze_result_is_loss(result) || *device->lost) {
        gpu_lost(gpu, "%s", ze_explain(ZE_RESULT_ERROR_DEVICE_LOST));
        return -ENODEV;
    }

    intel_add_power(gpu, device);
    intel_add_engines(gpu, device);
    intel_add_memory(gpu, device);
    intel_add_gauges(gpu, device);
    intel_add_processes(gpu, device);
    intel_add_health(gpu, device);
    return 0;
}

static const char *intel_obstacle(const void *opaque)
{
    const struct intel_device *device = opaque;
    return pci_device_obstacle(device->drm.folder);
}

extern const struct backend intel_counters_backend;

const struct backend intel_backend = {
    .vendor = "intel",
    .counting = &intel_counters_backend,
    .open = intel_open,
    .scan = intel_scan,
    .attach = intel_attach,
    .obstacle = intel_obstacle,
    .detach = intel_detach,
};
