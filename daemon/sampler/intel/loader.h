/* The Level Zero loader, loaded at run time. Debian 12's headers suffice for every later loader. */
#pragma once

#include <level_zero/zes_api.h>
#include <level_zero/zet_api.h>

#include "proto/base/array.h"
#include "proto/base/buffer.h"

/* Lists an object's children: called with NULL for the count, then with room for them. */
typedef ze_result_t (*ze_lister)(void *parent, uint32_t *count, void **handles);

#define ZE_FUNCTION(name) __typeof__(name) *name /* NOLINT(bugprone-macro-parentheses) */

struct ze_functions {
    ZE_FUNCTION(zeInit);
    ze_result_t (*zeDriverGet)(uint32_t *count, void **drivers);
    ze_lister zeDeviceGet;

    /* From loader 1.9; else NULL. */
    ze_result_t (*zesInit)(uint32_t flags);
    ze_result_t (*zesDriverGet)(uint32_t *count, void **drivers);
    ze_lister zesDeviceGet;

    ze_lister zesDeviceEnumPowerDomains, zesDeviceEnumEngineGroups, zesDeviceEnumFrequencyDomains,
        zesDeviceEnumTemperatureSensors, zesDeviceEnumMemoryModules;
    ZE_FUNCTION(zesDeviceGetProperties);
    ZE_FUNCTION(zesDeviceGetState);
    ZE_FUNCTION(zesDevicePciGetProperties);
    ZE_FUNCTION(zesDevicePciGetStats);
    ZE_FUNCTION(zesDeviceProcessesGetState);
    ZE_FUNCTION(zesPowerGetProperties);
    ZE_FUNCTION(zesPowerGetEnergyCounter);
    ZE_FUNCTION(zesPowerGetLimits);
    ZE_FUNCTION(zesPowerGetLimitsExt); /* may be NULL */
    ZE_FUNCTION(zesEngineGetProperties);
    ZE_FUNCTION(zesEngineGetActivity);
    ZE_FUNCTION(zesFrequencyGetProperties);
    ZE_FUNCTION(zesFrequencyGetState);
    ZE_FUNCTION(zesTemperatureGetProperties);
    ZE_FUNCTION(zesTemperatureGetState);
    ZE_FUNCTION(zesMemoryGetProperties);
    ZE_FUNCTION(zesMemoryGetState);
    ZE_FUNCTION(zesMemoryGetBandwidth);

    /* For hardware counters. The last two may be NULL. */
    ze_lister zeDeviceGetSubDevices, zetMetricGroupGet, zetMetricGet;
    ZE_FUNCTION(zeDeviceGetProperties);
    ZE_FUNCTION(zeDeviceGetGlobalTimestamps);
    ZE_FUNCTION(zeContextCreate);
    ZE_FUNCTION(zeContextDestroy);
    ZE_FUNCTION(zetMetricGroupGetProperties);
    ZE_FUNCTION(zetMetricGetProperties);
    ZE_FUNCTION(zetContextActivateMetricGroups);
    ZE_FUNCTION(zetMetricStreamerOpen);
    ZE_FUNCTION(zetMetricStreamerReadData);
    ZE_FUNCTION(zetMetricStreamerClose);
    ZE_FUNCTION(zetMetricGroupCalculateMetricValues);
    ZE_FUNCTION(zeDevicePciGetPropertiesExt);
    ze_result_t (*zetMetricGroupGetGlobalTimestampsExp)(void *group, ze_bool_t with_host,
                                                        uint64_t *host, uint64_t *ticks);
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

struct ze_devices {
    size_t count;
    void *handles[ZE_DEVICES_MAX];    /* Sysman's, or after ze_start_metrics the core's */
    unsigned drivers[ZE_DEVICES_MAX]; /* places in: */
    void *driver_handles[ZE_DRIVERS_MAX];
    bool legacy; /* they are core handles too, in the order that applications see */
};

/* Replaces this process's Level Zero variables by its own, and loads the loader. Gives 0, or a
 * negative errno after appending the cause to `why`. */
int ze_load(struct ze_functions *ze, struct buffer *why);

/* Starts Sysman, once in a process, and lists its devices. Starting may wake them. */
void ze_start(const struct ze_functions *ze, bool legacy_possible, struct ze_devices *devices);

/* The same, in place of that, for the core API with metrics. */
void ze_start_metrics(const struct ze_functions *ze, struct ze_devices *devices);

typedef ARRAY_OF(void *) ze_handles;

/* Fills an empty array. */
ze_result_t ze_list(ze_lister list, void *parent, ze_handles *handles);

/* Explains in `why` that a step failed, and gives -EIO. */
int ze_fail(ze_result_t result, const char *step, struct buffer *why);

/* The cause of a failure and any remedy, for people; NULL for a result with no clear cause. */
const char *ze_explain(ze_result_t result);
