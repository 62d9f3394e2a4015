/* Adds zesInit, metric timestamps and ports' errors to Debian's loader, which is older than those.
 * The dynamic linker takes every other symbol from the real loader, and these too if it has them.
 * Like loader 1.9.4, this runs the driver's zeInit within zesInit, so a failed zesInit spoils the
 * process for legacy Sysman. */
#include <dlfcn.h>

#include "tests/fakes/level_zero/metrics.h"

EXPORT __typeof__(sysman_init) later_init NAMED("zesInit");
EXPORT __typeof__(sysman_driver_get) later_driver_get NAMED("zesDriverGet");
EXPORT __typeof__(sysman_device_get) later_device_get NAMED("zesDeviceGet");
EXPORT __typeof__(metrics_group_timestamps)
    later_timestamps NAMED("zetMetricGroupGetGlobalTimestampsExp");
EXPORT __typeof__(port_get_errors) later_port_errors NAMED("zesFabricPortGetFabricErrorCounters");

ze_result_t later_init(uint32_t flags)
{
    __typeof__(zeInit) *init = dlsym(dlopen("libze_loader.so.1", RTLD_NOW), "zeInit");
    ze_result_t result = init(0);
    return result == ZE_RESULT_SUCCESS ? sysman_init(flags) : result;
}

ze_result_t later_driver_get(uint32_t *count, ze_driver_handle_t *drivers)
{
    return sysman_driver_get(count, drivers);
}

ze_result_t later_device_get(ze_driver_handle_t driver, uint32_t *count,
                             ze_device_handle_t *devices)
{
    return sysman_device_get(driver, count, devices);
}

ze_result_t later_timestamps(zet_metric_group_handle_t group, ze_bool_t with_host, uint64_t *host,
                             uint64_t *ticks)
{
    return metrics_group_timestamps(group, with_host, host, ticks);
}

ze_result_t later_port_errors(zes_fabric_port_handle_t port, struct port_error_counters *out)
{
    return port_get_errors(port, out);
}
