/* The Level Zero loader, loaded at run time. Debian 12's headers suffice for every later loader. */
#pragma once

#include <level_zero/zes_api.h>
#include <level_zero/zet_api.h>

#include "proto/base/array.h"
#include "proto/base/buffer.h"

/* Lists an object's children: called with NULL for the count, then with room for them. */
typedef ze_result_t (*ze_lister)(void *parent, uint32_t *count, void **handles);
typedef ze_result_t (*ze_driver_lister)(uint32_t *count, void **drivers);
typedef ze_result_t (*ze_starter)(uint32_t flags);
typedef ze_result_t (*ze_group_clock_reader)(void *group, ze_bool_t with_host, uint64_t *host,
                                             uint64_t *ticks);

/* Later headers' zes_fabric_port_error_counters_t. */
#define ZE_PORT_ERRORS_TYPE 0x2a
struct ze_port_errors {
    int stype;
    void *next;
    uint64_t link_failure_count, fw_comm_error_count, fw_error_count, link_degrade_count;
};
typedef ze_result_t (*ze_port_error_reader)(void *port, struct ze_port_errors *errors);

/* Each has the type that the headers have declared, or one of those above. An optional one is NULL
 * if the loader lacks it: Sysman got its own start in loader 1.9. */
#define ZE_FUNCTIONS(DECLARED, TYPED)                                                              \
    DECLARED(REQUIRED, zeInit)                                                                     \
    TYPED(REQUIRED, zeDriverGet, ze_driver_lister)                                                 \
    TYPED(REQUIRED, zeDeviceGet, ze_lister)                                                        \
    TYPED(OPTIONAL, zesInit, ze_starter)                                                           \
    TYPED(OPTIONAL, zesDriverGet, ze_driver_lister)                                                \
    TYPED(OPTIONAL, zesDeviceGet, ze_lister)                                                       \
    TYPED(REQUIRED, zesDeviceEnumPowerDomains, ze_lister)                                          \
    TYPED(REQUIRED, zesDeviceEnumEngineGroups, ze_lister)                                          \
    TYPED(REQUIRED, zesDeviceEnumFrequencyDomains, ze_lister)                                      \
    TYPED(REQUIRED, zesDeviceEnumTemperatureSensors, ze_lister)                                    \
    TYPED(REQUIRED, zesDeviceEnumMemoryModules, ze_lister)                                         \
    DECLARED(REQUIRED, zesDeviceGetProperties)                                                     \
    DECLARED(REQUIRED, zesDeviceGetState)                                                          \
    DECLARED(REQUIRED, zesDevicePciGetProperties)                                                  \
    DECLARED(REQUIRED, zesDevicePciGetStats)                                                       \
    DECLARED(REQUIRED, zesDeviceProcessesGetState)                                                 \
    DECLARED(REQUIRED, zesPowerGetProperties)                                                      \
    DECLARED(REQUIRED, zesPowerGetEnergyCounter)                                                   \
    DECLARED(REQUIRED, zesPowerGetLimits)                                                          \
    DECLARED(OPTIONAL, zesPowerGetLimitsExt)                                                       \
    DECLARED(REQUIRED, zesEngineGetProperties)                                                     \
    DECLARED(REQUIRED, zesEngineGetActivity)                                                       \
    DECLARED(REQUIRED, zesFrequencyGetProperties)                                                  \
    DECLARED(REQUIRED, zesFrequencyGetState)                                                       \
    DECLARED(REQUIRED, zesTemperatureGetProperties)                                                \
    DECLARED(REQUIRED, zesTemperatureGetState)                                                     \
    DECLARED(REQUIRED, zesMemoryGetProperties)                                                     \
    DECLARED(REQUIRED, zesMemoryGetState)                                                          \
    DECLARED(REQUIRED, zesMemoryGetBandwidth)                                                      \
    TYPED(REQUIRED, zesDeviceEnumRasErrorSets, ze_lister)                                          \
    DECLARED(REQUIRED, zesRasGetProperties)                                                        \
    DECLARED(REQUIRED, zesRasGetState)                                                             \
    TYPED(REQUIRED, zesDeviceEnumFabricPorts, ze_lister)                                           \
    DECLARED(REQUIRED, zesFabricPortGetState)                                                      \
    DECLARED(REQUIRED, zesFabricPortGetThroughput)                                                 \
    TYPED(OPTIONAL, zesFabricPortGetFabricErrorCounters, ze_port_error_reader)                     \
    /* For hardware counters. */                                                                   \
    TYPED(REQUIRED, zeDeviceGetSubDevices, ze_lister)                                              \
    TYPED(REQUIRED, zetMetricGroupGet, ze_lister)                                                  \
    TYPED(REQUIRED, zetMetricGet, ze_lister)                                                       \
    DECLARED(REQUIRED, zeDeviceGetProperties)                                                      \
    DECLARED(REQUIRED, zeDeviceGetGlobalTimestamps)                                                \
    DECLARED(REQUIRED, zeContextCreate)                                                            \
    DECLARED(REQUIRED, zeContextDestroy)                                                           \
    DECLARED(REQUIRED, zetMetricGroupGetProperties)                                                \
    DECLARED(REQUIRED, zetMetricGetProperties)                                                     \
    DECLARED(REQUIRED, zetContextActivateMetricGroups)                                             \
    DECLARED(REQUIRED, zetMetricStreamerOpen)                                                      \
    DECLARED(REQUIRED, zetMetricStreamerReadData)                                                  \
    DECLARED(REQUIRED, zetMetricStreamerClose)                                                     \
    DECLARED(REQUIRED, zetMetricGroupCalculateMetricValues)                                        \
    DECLARED(OPTIONAL, zeDevicePciGetPropertiesExt)                                                \
    TYPED(OPTIONAL, zetMetricGroupGetGlobalTimestampsExp, ze_group_clock_reader)

#define ZE_TYPED(need, name, type) type name;
#define ZE_DECLARED(need, name) ZE_TYPED(need, name, __typeof__(&(name)))

struct ze_functions {
    ZE_FUNCTIONS(ZE_DECLARED, ZE_TYPED)
};

/* Later headers' zet_metric_global_timestamps_resolution_exp_t, which a group's properties
 * chain. */
#define ZE_METRIC_RESOLUTION_TYPE 9
struct ze_metric_resolution {
    int stype;
    const void *next;
    uint64_t frequency, valid_bits;
};

#define ZE_METRICS_REMEDY                                                                          \
    "install Intel's metrics-discovery (libigdmd.so.1) and metrics-library (libigdml.so.1)"

#define ZE_DRIVERS_MAX 8
#define ZE_DEVICES_MAX 64
#define INTEL_TILES_MAX 8

struct ze_devices {
    size_t count;
    void *handles[ZE_DEVICES_MAX];    /* Sysman's, or after ze_start_core the core's */
    unsigned drivers[ZE_DEVICES_MAX]; /* places in: */
    void *driver_handles[ZE_DRIVERS_MAX];
    bool legacy; /* they are core handles too, in the order that applications see */
};

/* Replaces this process's Level Zero variables by its own, and loads the loader. Gives 0, or a
 * negative errno after appending the cause to `why`. */
int ze_load(struct ze_functions *ze, struct buffer *why);

/* Starts Sysman, once in a process, and fills a zeroed `devices`. Starting may wake them. */
void ze_start(const struct ze_functions *ze, bool legacy_possible, struct ze_devices *devices);

/* The same, in place of that, for the core API with the part that `variable` switches on. */
void ze_start_core(const struct ze_functions *ze, const char *variable, struct ze_devices *devices);

typedef ARRAY_OF(void *) ze_handles;

/* Fills an empty array. */
ze_result_t ze_list(ze_lister list, void *parent, ze_handles *handles);

/* Explains in `why` that a step failed, and gives -EIO. */
int ze_fail(ze_result_t result, const char *step, struct buffer *why);

/* The cause of a failure and any remedy, for people; NULL for a result with no clear cause. */
const char *ze_explain(ze_result_t result);
