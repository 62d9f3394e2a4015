/* Starting the driver, in either way, and listing its devices. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/fakes/level_zero/metrics.h"

/* Debian's headers lack these slots. */
#define ZES_SLOT_INIT 0
#define ZES_SLOT_DRIVER_GET 2

static struct {
    bool core, legacy_sysman, sysman, metrics;
    unsigned device_count;
} driver;

bool driver_has_sysman(void)
{
    return driver.legacy_sysman || driver.sysman;
}

/* Shows tests the variables that the driver was started with. */
static void driver_start(void)
{
    FILE *file = hardware_open("environment", "w");
    for (char **variable = environ; file && *variable; variable++)
        fprintf(file, "%s\n", *variable);
    if (file)
        fclose(file);
    driver.device_count = hardware_start();
}

static bool driver_lacks(const char *file_name)
{
    FILE *file = hardware_open(file_name, "r");
    return file && fclose(file) == 0;
}

/* A loader may call this twice. As in Intel's driver, only the first call reads the variables. */
static ze_result_t core_init(ze_init_flags_t flags)
{
    (void)flags;
    const char *metrics = getenv("ZET_ENABLE_METRICS");
    if (metrics && driver_lacks("no-metrics"))
        return ZE_RESULT_ERROR_DEPENDENCY_UNAVAILABLE;
    if (!driver.core) {
        driver.metrics = metrics && strcmp(metrics, "1") == 0;
        const char *sysman = getenv("ZES_ENABLE_SYSMAN");
        driver.legacy_sysman = sysman && strcmp(sysman, "1") == 0 && !driver_lacks("no-legacy");
        hardware_expect(!driver.legacy_sysman || !driver.sysman, "zeInit", "one way to Sysman");
        driver.core = true;
        driver_start();
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t sysman_init(uint32_t flags)
{
    hardware_expect(!driver.legacy_sysman, "zesInit", "one way to Sysman");
    hardware_expect(flags == 0, "zesInit", "no flags");
    if (driver_lacks("no-zesInit"))
        return ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    driver.sysman = true;
    driver_start();
    return ZE_RESULT_SUCCESS;
}

static ze_result_t drivers_list(uint32_t *count, ze_driver_handle_t *drivers)
{
    if (drivers && *count > 0)
        drivers[0] = (ze_driver_handle_t)&driver;
    *count = 1;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t devices_list(uint32_t *count, ze_device_handle_t *devices)
{
    for (uint32_t i = 0; devices && i < *count && i < driver.device_count; i++)
        devices[i] = (ze_device_handle_t)hardware_object(i, FAMILY_DEVICE, 0);
    if (*count == 0 || *count > driver.device_count)
        *count = driver.device_count;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t core_driver_get(uint32_t *count, ze_driver_handle_t *drivers)
{
    hardware_expect(driver.core, "zeDriverGet", "zeInit first");
    return drivers_list(count, drivers);
}

static ze_result_t core_device_get(ze_driver_handle_t handle, uint32_t *count,
                                   ze_device_handle_t *devices)
{
    hardware_expect(handle == (void *)&driver, "zeDeviceGet", "a driver");
    hardware_expect(!driver.sysman, "zeDeviceGet", "no core handles under zesInit");
    if (driver.legacy_sysman || driver.metrics)
        return devices_list(count, devices);
    *count = 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t sysman_driver_get(uint32_t *count, ze_driver_handle_t *drivers)
{
    hardware_expect(driver.sysman, "zesDriverGet", "zesInit first");
    return drivers_list(count, drivers);
}

ze_result_t sysman_device_get(ze_driver_handle_t handle, uint32_t *count,
                              ze_device_handle_t *devices)
{
    hardware_expect(handle == (void *)&driver, "zesDeviceGet", "a driver");
    hardware_expect(driver.sysman, "zesDeviceGet", "zesInit first");
    return devices_list(count, devices);
}

/* Newer loaders call these two on their own. */
static ze_result_t core_driver_properties(ze_driver_handle_t handle,
                                          ze_driver_properties_t *properties)
{
    (void)handle;
    properties->driverVersion = 1;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t core_driver_extensions(ze_driver_handle_t handle, uint32_t *count,
                                          ze_driver_extension_properties_t *extensions)
{
    (void)handle, (void)extensions;
    *count = 0;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetGlobalProcAddrTable(ze_api_version_t version, ze_global_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnInit = core_init;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDriverProcAddrTable(ze_api_version_t version, ze_driver_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnGet = core_driver_get;
    pDdiTable->pfnGetProperties = core_driver_properties;
    pDdiTable->pfnGetExtensionProperties = core_driver_extensions;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zeGetDeviceProcAddrTable(ze_api_version_t version, ze_device_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnGet = core_device_get;
    metrics_fill_device_table(pDdiTable);
    return ZE_RESULT_SUCCESS;
}

EXPORT ze_result_t sysman_global_table(ze_api_version_t version, void *table)
    NAMED("zesGetGlobalProcAddrTable");

ze_result_t sysman_global_table(ze_api_version_t version, void *table)
{
    (void)version;
    ((void **)table)[ZES_SLOT_INIT] = sysman_init;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zesGetDriverProcAddrTable(ze_api_version_t version, zes_driver_dditable_t *pDdiTable)
{
    if (version >= FIRST_VERSION_WITH_ZES_INIT)
        ((void **)pDdiTable)[ZES_SLOT_DRIVER_GET] = sysman_driver_get;
    return ZE_RESULT_SUCCESS;
}
