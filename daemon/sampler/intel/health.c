/* Errors, the need for a reset, and Xe Link. */
#include "daemon/sampler/drm/pcie_link.h"
#include "daemon/sampler/intel/device.h"
#include "proto/base/cleanup.h"

#define ERRORS_REST_NS (5 * NS_PER_S)

static ze_result_t error_set_describe(const struct ze_functions *ze, struct part *set)
{
    zes_ras_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_RAS_PROPERTIES};
    ze_result_t result = ze->zesRasGetProperties(set->handle, &properties);
    set->kind = properties.type;
    set->tile = PART_TILE(properties);
    return result;
}

/* The categories that are left out count programs' mistakes, engines' resets after those, and the
 * driver's own trouble. Memory is among the non-compute errors. */
static void read_errors(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    enum metric metric = reading_argument(reading);
    const part_array *sets =
        metric == METRIC_ERRORS_CORRECTED ? &device->corrected_sets : &device->uncorrected_sets;
    uint64_t errors = 0;
    ARRAY_FOREACH(set, sets) {
        zes_ras_state_t state = {.stype = ZES_STRUCTURE_TYPE_RAS_STATE};
        if (!intel_check(device, reading, device->ze->zesRasGetState(set->handle, false, &state)))
            return;
        errors += state.category[ZES_RAS_ERROR_CAT_COMPUTE_ERRORS] +
                  state.category[ZES_RAS_ERROR_CAT_NON_COMPUTE_ERRORS] +
                  state.category[ZES_RAS_ERROR_CAT_CACHE_ERRORS];
    }
    reading_value(reading, metric, (double)errors);
}

/* Intel's driver sets the other reason for a reset, a repair, on every card that has had one. */
static void read_state(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    zes_device_state_t state = {.stype = ZES_STRUCTURE_TYPE_DEVICE_STATE};
    if (intel_check(device, reading, device->ze->zesDeviceGetState(device->handle, &state)))
        reading_value(reading, METRIC_RESET_NEEDED,
                      (state.reset & ZES_RESET_REASON_FLAG_WEDGED) != 0);
}

/* A port that gives no traffic is left out, so that it cannot fail the sum. */
static ze_result_t port_describe(const struct ze_functions *ze, struct part *port)
{
    return ze->zesFabricPortGetThroughput(port->handle, &(zes_fabric_port_throughput_t){0});
}

static void read_traffic(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    double received = 0, sent = 0;
    ARRAY_FOREACH(port, &device->ports) {
        zes_fabric_port_throughput_t bytes = {0};
        if (!intel_check(device, reading,
                         device->ze->zesFabricPortGetThroughput(port->handle, &bytes)))
            return;
        received += (double)bytes.rxCounter;
        sent += (double)bytes.txCounter;
    }
    reading_value(reading, METRIC_LINK_RX, received);
    reading_value(reading, METRIC_LINK_TX, sent);
}

static void read_port_states(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    double active = 0;
    ARRAY_FOREACH(port, &device->ports) {
        zes_fabric_port_state_t state = {.stype = ZES_STRUCTURE_TYPE_FABRIC_PORT_STATE};
        if (!intel_check(device, reading, device->ze->zesFabricPortGetState(port->handle, &state)))
            return;
        active += state.status == ZES_FABRIC_PORT_STATUS_HEALTHY ||
                  state.status == ZES_FABRIC_PORT_STATUS_DEGRADED;
    }
    reading_value(reading, METRIC_LINK_ACTIVE, active);
}

static void read_port_errors(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    ze_port_error_reader get = device->ze->zesFabricPortGetFabricErrorCounters;
    double errors = 0;
    ARRAY_FOREACH(port, &device->ports) {
        struct ze_port_errors counts = {.stype = ZE_PORT_ERRORS_TYPE};
        if (!intel_check(device, reading,
                         get ? get(port->handle, &counts) : ZE_RESULT_ERROR_UNSUPPORTED_VERSION))
            return;
        errors += (double)(counts.link_failure_count + counts.link_degrade_count);
    }
    reading_value(reading, METRIC_LINK_ERRORS, errors);
}

static const struct source corrected_source = {
    .name = "zesRasGetState (correctable)",
    .read = read_errors,
    .argument = METRIC_ERRORS_CORRECTED,
    .rest_ns = ERRORS_REST_NS,
    SENSORS({METRIC_ERRORS_CORRECTED, .accumulator = true}),
};

static const struct source uncorrected_source = {
    .name = "zesRasGetState",
    .read = read_errors,
    .argument = METRIC_ERRORS_UNCORRECTED,
    .rest_ns = ERRORS_REST_NS,
    SENSORS({METRIC_ERRORS_UNCORRECTED, .accumulator = true}),
};

/* On i915 this makes and destroys a context. */
static const struct source state_source = {
    .name = "zesDeviceGetState",
    .read = read_state,
    .rest_ns = 2 * ERRORS_REST_NS,
    SENSORS({.metric = METRIC_RESET_NEEDED}),
};

static const struct source port_sources[] = {
    {.name = "zesFabricPortGetThroughput",
     .read = read_traffic,
     .rest_ns = 2 * NS_PER_S,
     SENSORS({METRIC_LINK_RX, .accumulator = true}, {METRIC_LINK_TX, .accumulator = true})},
    {.name = "zesFabricPortGetState",
     .read = read_port_states,
     .rest_ns = 2 * ERRORS_REST_NS,
     SENSORS({.metric = METRIC_LINK_ACTIVE})},
    {.name = "zesFabricPortGetFabricErrorCounters",
     .read = read_port_errors,
     .rest_ns = 2 * ERRORS_REST_NS,
     SENSORS({METRIC_LINK_ERRORS, .accumulator = true})},
};

void intel_add_health(struct sampled_gpu *gpu, struct intel_device *device)
{
    CLEANUP(array_cleanup) part_array sets = {0};
    ze_result_t result =
        parts_list(device, device->ze->zesDeviceEnumRasErrorSets, error_set_describe, &sets);
    parts_choose(&sets, ZES_RAS_ERROR_TYPE_CORRECTABLE, &device->corrected_sets);
    parts_choose(&sets, ZES_RAS_ERROR_TYPE_UNCORRECTABLE, &device->uncorrected_sets);
    intel_offer(gpu, &corrected_source, &device->corrected_sets, result, "counts of errors");
    intel_offer(gpu, &uncorrected_source, &device->uncorrected_sets, result, "counts of errors");

    result =
        parts_list(device, device->ze->zesDeviceEnumFabricPorts, port_describe, &device->ports);
    for (size_t i = 0; i < COUNT_OF(port_sources); i++)
        intel_offer(gpu, &port_sources[i], &device->ports, result, "Xe Link");

    gpu_add_source(gpu, &state_source);
    if (device->drm.folder[0])
        pcie_link_add(gpu, offsetof(struct intel_device, drm));
    gpu_lacks(gpu, METRIC_PCIE_REPLAYS, INTEL_NOT_REPORTED);
    for (enum metric metric = METRIC_REMAP_ROWS; metric <= METRIC_REMAP_FAILED; metric++)
        gpu_lacks(gpu, metric, INTEL_NOT_REPORTED);
}
