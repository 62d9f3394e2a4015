/* Sysman's calls on a device. They bear the public names without "zes", by which tests fail
 * them. */
#include <string.h>
#include <unistd.h>

#include "tests/fakes/level_zero/hardware.h"

#define ZES_SLOT_DEVICE_GET 29 /* our headers' table ends before it */

/* The numbers of a "pcie" line, and of "process". */
enum {
    RX_PER_S,
    TX_PER_S,
};
enum {
    PID,
    BYTES,
};

static ze_result_t DeviceGetProperties(zes_device_handle_t device, zes_device_properties_t *out)
{
    ENTER(device, FAMILY_DEVICE);
    EXPECT_TYPE(out, ZES_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    EXPECT_TYPE(&out->core, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
    out->core.type = ZE_DEVICE_TYPE_GPU;
    out->core.vendorId = 0x8086;
    memset(out->core.uuid.id, (int)fields[SERIAL], sizeof(out->core.uuid.id));
    snprintf(out->core.name, sizeof(out->core.name), "Intel test GPU");
    snprintf(out->driverVersion, sizeof(out->driverVersion), "1.2.3");
    out->numSubdevices = (uint32_t)fields[TILES];
    return ZE_RESULT_SUCCESS;
}

static bool device_line(zes_device_handle_t device, enum family family, unsigned index,
                        double fields[FIELDS_MAX])
{
    return hardware_line(hardware_object(((struct object *)device)->device, family, index), fields);
}

static ze_result_t DeviceGetState(zes_device_handle_t device, zes_device_state_t *out)
{
    ENTER(device, FAMILY_DEVICE);
    EXPECT_TYPE(out, ZES_STRUCTURE_TYPE_DEVICE_STATE);
    if (device_line(device, FAMILY_STATE, 0, fields))
        out->reset |= (zes_reset_reason_flags_t)fields[0];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t DevicePciGetProperties(zes_device_handle_t device, zes_pci_properties_t *out)
{
    ENTER(device, FAMILY_DEVICE);
    EXPECT_TYPE(out, ZES_STRUCTURE_TYPE_PCI_PROPERTIES);
    out->address = (zes_pci_address_t){0, (uint32_t)fields[BUS], (uint32_t)fields[SLOT], 0};
    out->haveBandwidthCounters = device_line(device, FAMILY_PCIE, 0, fields);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t DevicePciGetStats(zes_device_handle_t device, zes_pci_stats_t *out)
{
    ENTER(device, FAMILY_DEVICE);
    double now = hardware_time();
    if (!device_line(device, FAMILY_PCIE, 0, fields))
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    *out = (zes_pci_stats_t){.timestamp = (uint64_t)(now * 1e6),
                             .rxCounter = (uint64_t)(fields[RX_PER_S] * now),
                             .txCounter = (uint64_t)(fields[TX_PER_S] * now)};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t DeviceProcessesGetState(zes_device_handle_t device, uint32_t *count,
                                           zes_process_state_t *out)
{
    ENTER(device, FAMILY_DEVICE);
    uint32_t found = 0;
    for (; found < PARTS_MAX && device_line(device, FAMILY_PROCESS, found, fields); found++) {
        if (!out)
            continue;
        if (found == *count)
            return ZE_RESULT_ERROR_INVALID_SIZE;
        EXPECT_TYPE(&out[found], ZES_STRUCTURE_TYPE_PROCESS_STATE);
        out[found].processId = fields[PID] ? (uint32_t)fields[PID] : (uint32_t)getpid();
        out[found].memSize = (uint64_t)fields[BYTES]; /* of the GPU's own memory alone */
        out[found].engines = ZES_ENGINE_TYPE_FLAG_COMPUTE;
    }
    *count = found;
    return ZE_RESULT_SUCCESS;
}

#define ENUMERATOR(name, handle, family)                                                           \
    static ze_result_t name(zes_device_handle_t device, uint32_t *count, __typeof__(handle) *out)  \
    {                                                                                              \
        return parts_enumerate(__func__, device, family, count, out);                              \
    }

ENUMERATOR(DeviceEnumPowerDomains, zes_pwr_handle_t, FAMILY_POWER)
ENUMERATOR(DeviceEnumEngineGroups, zes_engine_handle_t, FAMILY_ENGINE)
ENUMERATOR(DeviceEnumFrequencyDomains, zes_freq_handle_t, FAMILY_CLOCK)
ENUMERATOR(DeviceEnumTemperatureSensors, zes_temp_handle_t, FAMILY_TEMPERATURE)
ENUMERATOR(DeviceEnumMemoryModules, zes_mem_handle_t, FAMILY_MEMORY)
ENUMERATOR(DeviceEnumRasErrorSets, zes_ras_handle_t, FAMILY_RAS)
ENUMERATOR(DeviceEnumFabricPorts, zes_fabric_port_handle_t, FAMILY_PORT)

ze_result_t zesGetDeviceProcAddrTable(ze_api_version_t version, zes_device_dditable_t *pDdiTable)
{
    pDdiTable->pfnGetProperties = DeviceGetProperties;
    pDdiTable->pfnGetState = DeviceGetState;
    pDdiTable->pfnPciGetProperties = DevicePciGetProperties;
    pDdiTable->pfnPciGetStats = DevicePciGetStats;
    pDdiTable->pfnProcessesGetState = DeviceProcessesGetState;
    pDdiTable->pfnEnumPowerDomains = DeviceEnumPowerDomains;
    pDdiTable->pfnEnumEngineGroups = DeviceEnumEngineGroups;
    pDdiTable->pfnEnumFrequencyDomains = DeviceEnumFrequencyDomains;
    pDdiTable->pfnEnumTemperatureSensors = DeviceEnumTemperatureSensors;
    pDdiTable->pfnEnumMemoryModules = DeviceEnumMemoryModules;
    pDdiTable->pfnEnumRasErrorSets = DeviceEnumRasErrorSets;
    pDdiTable->pfnEnumFabricPorts = DeviceEnumFabricPorts;
    if (version >= FIRST_VERSION_WITH_ZES_INIT)
        ((void **)pDdiTable)[ZES_SLOT_DEVICE_GET] = sysman_device_get;
    return ZE_RESULT_SUCCESS;
}
