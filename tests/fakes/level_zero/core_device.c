/* The core API's calls on a device, and its contexts, as far as metrics need them. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/clock.h"
#include "tests/fakes/level_zero/metrics.h"

static void device_identity(const struct object *object, double fields[FIELDS_MAX])
{
    hardware_line(hardware_object(object->device, FAMILY_DEVICE, 0), fields);
}

void metrics_settings(const struct object *object, double fields[FIELDS_MAX])
{
    memset(fields, 0, FIELDS_MAX * sizeof(*fields));
    hardware_line(hardware_object(object->device, FAMILY_METRICS, 0), fields);
}

unsigned metrics_tile_count(const struct object *object)
{
    double fields[FIELDS_MAX] = {0};
    device_identity(object, fields);
    return (unsigned)fields[TILES];
}

uint64_t metrics_ticks(const struct object *object, int64_t time, double hz)
{
    return (uint32_t)llround(((double)time / NS_PER_S - object->clock_origin) * hz);
}

ze_result_t metrics_timestamps(const struct object *object, double hz, uint64_t *host,
                               uint64_t *ticks)
{
    int64_t before, raw, after;
    do {
        before = clock_now();
        raw = clock_read(CLOCK_MONOTONIC_RAW);
        after = clock_now();
    } while (after - before > 5 * NS_PER_US);
    *host = (uint64_t)raw;
    *ticks = metrics_ticks(object, after, hz);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_timestamps(ze_device_handle_t device, uint64_t *host, uint64_t *ticks)
{
    return metrics_timestamps((const struct object *)device, DEVICE_HZ, host, ticks);
}

static ze_result_t device_properties(ze_device_handle_t device, ze_device_properties_t *out)
{
    double fields[FIELDS_MAX] = {0};
    device_identity((const struct object *)device, fields);
    memset(out->uuid.id, (int)fields[SERIAL], sizeof(out->uuid.id));
    out->timerResolution =
        out->stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 ? DEVICE_HZ : NS_PER_S / DEVICE_HZ;
    out->timestampValidBits = 32;
    out->deviceId = 0x56a0; /* an Arc A770 */
    for (ze_base_properties_t *next = out->pNext; next; next = next->pNext)
        if (next->stype == ZE_STRUCTURE_TYPE_EU_COUNT_EXT)
            ((ze_eu_count_ext_t *)next)->numTotalEUs = 512;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_address(ze_device_handle_t device, ze_pci_ext_properties_t *out)
{
    double fields[FIELDS_MAX];
    EXPECT_TYPE(out, ZE_STRUCTURE_TYPE_PCI_EXT_PROPERTIES);
    metrics_settings((const struct object *)device, fields);
    if (fields[NO_ADDRESS])
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    device_identity((const struct object *)device, fields);
    out->address = (ze_pci_address_ext_t){0, (uint32_t)fields[BUS], (uint32_t)fields[SLOT], 0};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t device_tiles(ze_device_handle_t device, uint32_t *count, ze_device_handle_t *out)
{
    const struct object *object = (const struct object *)device;
    uint32_t tiles = object->family == FAMILY_DEVICE ? metrics_tile_count(object) : 0;
    if (*count == 0 || *count > tiles)
        *count = tiles;
    for (uint32_t i = 0; out && i < *count; i++)
        out[i] = (ze_device_handle_t)hardware_object(object->device, FAMILY_TILE, i);
    return ZE_RESULT_SUCCESS;
}

void metrics_fill_device_table(ze_device_dditable_t *table)
{
    table->pfnGetProperties = device_properties;
    table->pfnGetSubDevices = device_tiles;
    table->pfnGetGlobalTimestamps = device_timestamps;
    table->pfnPciGetPropertiesExt = device_address;
}

static ze_result_t context_create(ze_driver_handle_t driver, const ze_context_desc_t *description,
                                  ze_context_handle_t *context)
{
    (void)driver;
    EXPECT_TYPE(description, ZE_STRUCTURE_TYPE_CONTEXT_DESC);
    *context = malloc(1);
    return *context ? ZE_RESULT_SUCCESS : ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
}

static ze_result_t context_destroy(ze_context_handle_t context)
{
    free(context);
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetContextProcAddrTable(ze_api_version_t version, ze_context_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnCreate = context_create;
    pDdiTable->pfnDestroy = context_destroy;
    return ZE_RESULT_SUCCESS;
}
