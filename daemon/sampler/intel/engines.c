/* How busy the GPU is. Groups overlap single engines and average over idle ones, so neither a sum
 * nor the group of all will do: a tile is as busy as its busiest, and the GPU is the tiles'
 * mean. */
#include <math.h>
#include <string.h>

#include "daemon/sampler/intel/device.h"
#include "daemon/sampler/privilege.h"

#define SUM_PERIOD_NS (250 * NS_PER_MS)

#define PERF_REMEDY                                                                                \
    "use the system's gpureel service, or be root; before version 26.22 of Intel's driver, "       \
    "CAP_PERFMON or kernel.perf_event_paranoid=0 will do"

static ze_result_t engine_describe(const struct ze_functions *ze, struct part *engine)
{
    zes_engine_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_ENGINE_PROPERTIES};
    ze_result_t result = ze->zesEngineGetProperties(engine->handle, &properties);
    engine->tile = PART_TILE(properties);
    return result;
}

/* `busiest` has the whole device's engines first; they count only if no tile has any. */
static double tiles_mean(const double busiest[1 + INTEL_TILES_MAX])
{
    double sum = 0;
    int count = 0;
    for (size_t i = 1; i <= INTEL_TILES_MAX; i++) {
        if (!isnan(busiest[i])) {
            sum += busiest[i];
            count++;
        }
    }
    return count > 0 ? sum / count : busiest[0];
}

static void read_engines(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    if (intel_too_soon(&device->engine_pace, INTEL_PERIOD_NS))
        return;

    bool comparable = pace_step(&device->engine_pace, clock_now()) > 0, answered = false;
    double busiest[1 + INTEL_TILES_MAX];
    for (size_t i = 0; i < COUNT_OF(busiest); i++)
        busiest[i] = NAN;

    ze_result_t result = ZE_RESULT_SUCCESS;
    ARRAY_FOREACH(engine, &device->engines) {
        zes_engine_stats_t stats = {0};
        result = device->ze->zesEngineGetActivity(engine->handle, &stats);
        if (result == ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)
            continue;
        answered = result == ZE_RESULT_SUCCESS;
        if (!answered)
            break;

        /* The unit is µs on i915 and ticks on xe, so only the ratio has a meaning. */
        struct intel_counter now = {stats.activeTime, stats.timestamp};
        double share = engine->earlier.timestamp ? intel_counter_rate(engine->earlier, now) : NAN;
        comparable &= !isnan(share);
        busiest[1 + engine->tile] = fmax(busiest[1 + engine->tile], fmin(share, 1));
        engine->earlier = now;
    }

    if (result == ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS)
        reading_failed(reading, "no permission: " PERF_REMEDY);
    else if (intel_check(device, reading, answered ? ZE_RESULT_SUCCESS : result) && comparable)
        reading_value(reading, METRIC_BUSY, tiles_mean(busiest));
}

static const struct source engine_source = {
    .name = "zesEngineGetActivity",
    .read = read_engines,
    .period_ns = INTEL_PERIOD_NS,
    SENSORS({METRIC_BUSY, .window_ns = INTEL_PERIOD_NS}),
};

/* The kernel gives only the sum of a class's engines on all tiles. */
static void read_processes(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    if (intel_too_soon(&device->engine_usage.pace, SUM_PERIOD_NS))
        return;

    int result = intel_read_usage(device, &device->engine_usage);
    double engines = drm_usage_busiest(&device->engine_usage);
    if (result < 0)
        reading_failed(reading, "cannot list processes: %s", strerror(-result));
    else if (device->engine_usage.untimed)
        reading_failed(reading, "Level Zero shows no engines, and %s",
                       device->engine_usage.untimed);
    else if (!isnan(engines))
        reading_value(reading, METRIC_BUSY, fmin(engines / MAX(device->tiles, 1), 1));
}

static const struct source process_source = {
    .name = "DRM fdinfo, summed",
    .read = read_processes,
    .period_ns = SUM_PERIOD_NS,
    .timeout_ns = DRM_USAGE_TIMEOUT_NS,
    SENSORS({METRIC_BUSY, .window_ns = SUM_PERIOD_NS}),
};

void intel_add_engines(struct sampled_gpu *gpu, struct intel_device *device)
{
    ze_result_t result = parts_list(device, device->ze->zesDeviceEnumEngineGroups, engine_describe,
                                    &device->engines);

    /* Without the right to open perf events, the driver may just list no engines. From version
     * 26.22 it refuses everyone but root, and so the service's sampler too. */
    device->engine_usage.is_summed = true;
    if (device->engines.count > 0)
        gpu_add_source(gpu, &engine_source);
    else if (device->drm.card[0] && process_may_inspect_all())
        gpu_add_source(gpu, &process_source);
    else if (result == ZE_RESULT_SUCCESS || result == ZE_RESULT_ERROR_INSUFFICIENT_PERMISSIONS)
        gpu_lacks(gpu, METRIC_BUSY, "Level Zero shows no engines; " PERF_REMEDY);
    else
        intel_lacks(gpu, METRIC_BUSY, result, "engines");
}
