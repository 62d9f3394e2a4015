/* The AMD back end: rocm-smi-lib where it is present and safe, over amdgpu's own files. */
#include <stdio.h>
#include <sys/utsname.h>

#include "daemon/sampler/amd/device.h"
#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

extern const struct backend amd_counters_backend;

struct amd {
    struct rsmi *rsmi;          /* NULL without the library */
    amd_card_array cards;       /* of the last scan; only that thread uses them */
    amd_card_array first_cards; /* of `open`, whose events are passed on */
};

static int amd_open(struct host *host, void **state)
{
    AUTO_FREE struct amd *amd = calloc(1, sizeof(*amd));
    CLEANUP(array_cleanup) amd_card_array cards = {0};
    if (!amd || amd_cards_find(&cards, &amd->cards) < 0)
        return -ENOMEM;

    if (cards.count > 0) {
        CLEANUP(buffer_deinit) struct buffer text = {0};
        amd->rsmi = rsmi_start(&cards, &text);
        host_set_library(host, "%s%s", amd->rsmi ? "" : "amdgpu's files alone; ",
                         buffer_text(&text));
    }
    amd->first_cards = cards;
    cards = (amd_card_array){0};
    *state = TAKE(amd);
    return 0;
}

static void device_name(const struct amd_device *device, char *name, size_t size)
{
    const char *known = device->rsmi ? rsmi_name(device->rsmi, device->rsmi_index) : NULL;
    if (amd_card_read(&device->card, device->card.drm.folder, "product_name", name, size) == 0)
        return;
    if (known || !device->card.drm.model)
        snprintf(name, size, "%s", known ?: "AMD GPU");
    else
        snprintf(name, size, "AMD GPU 1002:%04x", device->card.drm.model);
}

/* AMD's own module has a version; the kernel's goes by the kernel's. */
static void driver_describe(char *text, size_t size)
{
    struct utsname system = {0};
    if (sysfs_read_text("/sys/module/amdgpu", "version", system.release, sizeof(system.release)) <
        0)
        uname(&system);
    snprintf(text, size, "amdgpu %s", system.release);
}

static int amd_add_card(struct amd *amd, struct host *host, const struct amd_card *card)
{
    struct amd_device device;
    memset(&device, 0, sizeof(device));
    device.card = *card;
    device.rsmi_index = rsmi_find(amd->rsmi, card);
    device.rsmi = device.rsmi_index < 0 ? NULL : amd->rsmi;

    char name[128], driver[80];
    device_name(&device, name, sizeof(name));
    driver_describe(driver, sizeof(driver));

    /* ROCm names a partition, and at times a whole card, by another UUID than the card's. */
    const char *parts[AMD_PARTITIONS_MAX];
    size_t part_count = 0;
    for (size_t i = 0; i < card->partition_count; i++) {
        parts[i] = card->partition_ids[i];
        if (parts[i][0] && !text_equal(parts[i], card->id))
            part_count = card->partition_count;
    }

    struct gpu_record record = {
        .id = card->id,
        .pci = card->drm.pci,
        .name = name,
        .driver = driver,
        .node = text_or_null(card->drm.node),
        .parts = {parts, part_count},
        .rank = {card->partition_count > 0, card->rank},
        .tiles = card->partition_count > 1 ? card->partition_count : 0,
    };
    return host_add_gpu(host, &record, &device, sizeof(device));
}

static int amd_scan(void *state, struct host *host)
{
    struct amd *amd = state;
    CLEANUP(array_cleanup) amd_card_array known = amd->cards;
    amd->cards = (amd_card_array){0};
    int result = amd_cards_find(&amd->cards, &known);
    if (result == 0 && amd->cards.count == 0)
        host_set_reason(host, "the amdgpu kernel driver runs no GPU; if there is one, load the "
                              "driver with `modprobe amdgpu`, and see dmesg for why it fails");

    for (size_t i = 0; i < amd->cards.count && result == 0; i++)
        result = amd_add_card(amd, host, &amd->cards.items[i]);
    return result;
}

static int amd_attach(void *state, struct sampled_gpu *gpu, void *opaque)
{
    static const enum metric of_package[] = {METRIC_POWER, METRIC_ENERGY, METRIC_POWER_LIMIT};
    struct amd_device *device = opaque;
    (void)state;

    device->memory = amd_memory_find(&device->card);
    device->usage.uses_host_memory = device->memory != AMD_MEMORY_VRAM;
    if (device->usage.uses_host_memory)
        amd_add_apu_memory(gpu, device);
    amd_add_gauges(gpu, device);
    amd_add_table(gpu, device);
    amd_add_processes(gpu);
    amd_add_health(gpu);

    for (size_t i = 0; i < COUNT_OF(of_package) && device->card.package_owner[0]; i++)
        gpu_lacks(gpu, of_package[i], "the other GPU of this package, %s, reports it for both",
                  device->card.package_owner);
    gpu_lacks(gpu, METRIC_THROTTLE_SETTING, "amdgpu does not report it");
    for (enum metric metric = METRIC_PCIE_RX; metric <= METRIC_PCIE_TX; metric++)
        gpu_lacks(gpu, metric,
                  "amdgpu counts only packets in each direction, and blocks for a "
                  "second to do so");
    return 0;
}

static const char *amd_obstacle(const void *opaque)
{
    const struct amd_device *device = opaque;
    return pci_device_obstacle(device->card.drm.folder);
}

static void amd_detach(void *opaque)
{
    struct amd_device *device = opaque;
    drm_usage_deinit(&device->usage);
}

static int amd_listen(void *state, struct host *host)
{
    const struct amd *amd = state;
    return amd_pass_events(&amd->first_cards, host);
}

const struct backend amd_backend = {
    .vendor = "amd",
    .open = amd_open,
    .scan = amd_scan,
    .attach = amd_attach,
    .obstacle = amd_obstacle,
    .detach = amd_detach,
    .listen = amd_listen,
    .counting = &amd_counters_backend,
};
