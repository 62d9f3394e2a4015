/* One Intel GPU, as its thread holds it, and the files that give it sources. */
#pragma once

#include <stdatomic.h>

#include "daemon/sampler/backend.h"
#include "daemon/sampler/drm/usage.h"
#include "daemon/sampler/intel/loader.h"
#include "daemon/sampler/intel/sysman_counter.h"

#define INTEL_PERIOD_NS (100 * NS_PER_MS) /* the least that Intel advises between two readings */
#define INTEL_NOT_REPORTED "Intel's driver does not report it"
#define WHOLE_DEVICE (-1)

/* A power domain, engine group, clock domain, temperature sensor, memory module, set of errors or
 * fabric port. */
struct part {
    void *handle;
    int kind;      /* a value of the family's own enumeration */
    int tile;      /* or WHOLE_DEVICE */
    uint64_t size; /* of memory */
    struct intel_counter earlier;
};

typedef ARRAY_OF(struct part) part_array;

struct intel_device {
    const struct ze_functions *ze;
    void *handle;
    struct drm_device drm; /* only `pci` is set if /sys does not show it */
    uint32_t tiles;        /* 0 if it is not divided */
    bool counts_pcie;
    atomic_bool *lost; /* tells the scan that the handles have died */

    part_array meters, limits, engines, clocks, memory_clocks, thermometers, memory_thermometers,
        memories, corrected_sets, uncorrected_sets, ports;
    struct pace power_pace, engine_pace, bandwidth_pace;
    uint64_t energy_uj; /* the meters' sum, with their wraps undone */
    int64_t power_window_ns;
    uint32_t throttles_known; /* the flags that the driver is known to set */
    struct drm_usage usage, engine_usage;
};

void intel_add_power(struct sampled_gpu *gpu, struct intel_device *device);
void intel_add_engines(struct sampled_gpu *gpu, struct intel_device *device);
void intel_add_memory(struct sampled_gpu *gpu, struct intel_device *device);
void intel_add_gauges(struct sampled_gpu *gpu, struct intel_device *device);
void intel_add_processes(struct sampled_gpu *gpu, struct intel_device *device);
void intel_add_health(struct sampled_gpu *gpu, struct intel_device *device);

/* drm_usage_read, for this GPU. */
int intel_read_usage(const struct intel_device *device, struct drm_usage *usage);

void intel_detach(void *opaque);

/* Fills in a part's `kind` and `tile` from its properties. */
typedef ze_result_t (*part_describer)(const struct ze_functions *ze, struct part *part);

#define PART_TILE(properties)                                                                      \
    ((properties).onSubdevice ? (int)((properties).subdeviceId % INTEL_TILES_MAX) : WHOLE_DEVICE)

/* Appends the parts of one family that can be described. */
ze_result_t parts_list(const struct intel_device *device, ze_lister list, part_describer describe,
                       part_array *parts);

/* Appends those of one kind: the whole device's if it has any, else the tiles'. Never both, since
 * the first contain the second. */
void parts_choose(const part_array *parts, int kind, part_array *chosen);

/* Says why a metric has no source: `result`, or if that is success, that there is no `what`. */
void intel_lacks(struct sampled_gpu *gpu, enum metric metric, ze_result_t result, const char *what);

/* Adds a source that reads `parts`; if there are none, says the same of each of its metrics. */
void intel_offer(struct sampled_gpu *gpu, const struct source *source, const part_array *parts,
                 ze_result_t result, const char *what);

/* Whether a call succeeded. If not, fails the read, and a lost device as a whole. */
bool intel_check(struct intel_device *device, struct reading *reading, ze_result_t result);

static inline bool ze_result_is_loss(ze_result_t result)
{
    return result == ZE_RESULT_ERROR_DEVICE_LOST || result == ZE_RESULT_ERROR_DEVICE_REQUIRES_RESET;
}

/* Whether the counters were last read so recently that a rate would be mostly noise. */
static inline bool intel_too_soon(const struct pace *pace, int64_t window_ns)
{
    return pace->time && clock_now() - pace->time < window_ns - INTEL_PERIOD_NS / 2;
}
