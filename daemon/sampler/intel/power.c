/* Energy, power and its limit. Domains nest: a card holds the package, which holds the tiles. */
#include <math.h>

#include "daemon/sampler/intel/device.h"
#include "proto/base/cleanup.h"

#define ZE_POWER_DOMAIN_GPU 5 /* newer than our headers */
#define LIMITS_MAX 8
#define UJ_PER_J 1000000
#define WHOLE_JOULES_WINDOW_NS (500 * NS_PER_MS)

/* The widest first. A driver that does not tell kinds has one domain for the device or each
 * tile. */
static const int domain_kinds[] = {ZES_POWER_DOMAIN_CARD, ZES_POWER_DOMAIN_PACKAGE,
                                   ZES_POWER_DOMAIN_UNKNOWN, ZES_POWER_DOMAIN_STACK,
                                   ZE_POWER_DOMAIN_GPU};

static ze_result_t domain_describe(const struct ze_functions *ze, struct part *domain)
{
    /* The driver writes the default limit through this pointer. */
    zes_power_limit_ext_desc_t limit = {.stype = ZES_STRUCTURE_TYPE_POWER_LIMIT_EXT_DESC};
    zes_power_ext_properties_t more = {.stype = ZES_STRUCTURE_TYPE_POWER_EXT_PROPERTIES,
                                       .defaultLimit = &limit};
    zes_power_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_POWER_PROPERTIES,
                                         .pNext = &more};
    ze_result_t result = ze->zesPowerGetProperties(domain->handle, &properties);
    if (result != ZE_RESULT_SUCCESS) {
        properties.pNext = NULL;
        result = ze->zesPowerGetProperties(domain->handle, &properties);
    }
    domain->kind = more.domain;
    domain->tile = PART_TILE(properties);
    return result;
}

static ze_result_t energy_get(const struct ze_functions *ze, const struct part *domain,
                              struct intel_counter *counter)
{
    zes_power_energy_counter_t energy = {0};
    ze_result_t result = ze->zesPowerGetEnergyCounter(domain->handle, &energy);
    *counter = (struct intel_counter){energy.energy, energy.timestamp};
    return result;
}

static int32_t limit_of_level(const zes_power_limit_ext_desc_t *limits, uint32_t count,
                              zes_power_level_t level)
{
    for (const zes_power_limit_ext_desc_t *limit = limits; limit < limits + count; limit++)
        if (limit->level == level && limit->enabled && limit->limitUnit != ZES_LIMIT_UNIT_CURRENT)
            return MAX(limit->limit, 0);
    return 0;
}

/* The sustained limit; without one, the burst limit; without either, 0. Intel's driver leaves
 * `enabled` as it finds it, and gives 0 W for a limit that is off. */
static ze_result_t limit_get(const struct ze_functions *ze, const struct part *domain,
                             int32_t *milliwatts)
{
    zes_power_limit_ext_desc_t limits[LIMITS_MAX];
    uint32_t count = 0;
    for (size_t i = 0; i < LIMITS_MAX; i++)
        limits[i] = (zes_power_limit_ext_desc_t){.stype = ZES_STRUCTURE_TYPE_POWER_LIMIT_EXT_DESC,
                                                 .enabled = true};

    *milliwatts = 0;
    if (ze->zesPowerGetLimitsExt &&
        ze->zesPowerGetLimitsExt(domain->handle, &count, NULL) == ZE_RESULT_SUCCESS && count > 0) {
        count = MIN(count, LIMITS_MAX);
        ze_result_t result = ze->zesPowerGetLimitsExt(domain->handle, &count, limits);
        *milliwatts = limit_of_level(limits, count, ZES_POWER_LEVEL_SUSTAINED)
                          ?: limit_of_level(limits, count, ZES_POWER_LEVEL_BURST);
        return result;
    }

    zes_power_sustained_limit_t sustained = {0};
    ze_result_t result = ze->zesPowerGetLimits(domain->handle, &sustained, NULL, NULL);
    *milliwatts = sustained.enabled ? MAX(sustained.power, 0) : 0;
    return result;
}

static bool domain_has_energy(const struct ze_functions *ze, const struct part *domain)
{
    return energy_get(ze, domain, &(struct intel_counter){0}) !=
           ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

static bool domain_has_limit(const struct ze_functions *ze, const struct part *domain)
{
    int32_t milliwatts;
    ze_result_t result = limit_get(ze, domain, &milliwatts);
    return result == ZE_RESULT_SUCCESS ? milliwatts > 0
                                       : result != ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}

/* Chooses the widest usable domain of the whole device; failing that, of each tile. */
static void domains_choose(const struct intel_device *device, const part_array *domains,
                           bool (*usable)(const struct ze_functions *, const struct part *),
                           part_array *chosen)
{
    for (int tile = WHOLE_DEVICE; tile < INTEL_TILES_MAX; tile++) {
        const struct part *widest = NULL;
        for (size_t i = 0; i < COUNT_OF(domain_kinds); i++)
            ARRAY_FOREACH(domain, domains)
                if (!widest && domain->tile == tile && domain->kind == domain_kinds[i] &&
                    usable(device->ze, domain))
                    widest = domain;
        if (widest && (ARRAY_PUSH(chosen, *widest) < 0 || tile == WHOLE_DEVICE))
            return;
    }
}

struct energy_step {
    uint64_t sum_uj, gain_uj;
    double watts;    /* NAN if no time has passed */
    bool continuous; /* no meter was reset since its earlier reading */
};

static struct energy_step meters_compare(const part_array *meters, const struct intel_counter *now)
{
    struct energy_step step = {.continuous = true};
    for (size_t i = 0; i < meters->count; i++) {
        struct intel_counter earlier = meters->items[i].earlier;
        uint64_t gain = 0, elapsed_us = now[i].timestamp - earlier.timestamp;
        step.continuous &= earlier.value > 0 && intel_energy_gain(earlier, now[i], &gain);
        step.sum_uj += now[i].value;
        step.gain_uj += gain;
        step.watts += elapsed_us > 0 ? (double)gain / (double)elapsed_us : NAN;
    }
    return step;
}

/* Each tile's counter wraps at its own time, so wraps are undone here. A reset is passed on, for
 * readers to see. */
static void read_energy(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    struct intel_counter now[INTEL_TILES_MAX] = {0};
    for (size_t i = 0; i < device->meters.count; i++)
        if (!intel_check(device, reading,
                         energy_get(device->ze, &device->meters.items[i], &now[i])))
            return;

    struct energy_step step = meters_compare(&device->meters, now);
    if (step.sum_uj == 0) {
        reading_failed(reading, "the GPU's energy counter stays at 0");
        return;
    }
    uint64_t energy_uj = step.continuous ? device->energy_uj + step.gain_uj : step.sum_uj;
    reading_value(reading, METRIC_ENERGY, (double)energy_uj * 1e-6);
    if (step.continuous && intel_too_soon(&device->power_pace, device->power_window_ns))
        return;

    if (pace_step(&device->power_pace, clock_now()) > 0 && step.continuous && !isnan(step.watts))
        reading_value(reading, METRIC_POWER, step.watts);
    device->energy_uj = energy_uj;
    for (size_t i = 0; i < device->meters.count; i++)
        device->meters.items[i].earlier = now[i];
}

static void read_limit(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    double watts = 0;

    ARRAY_FOREACH(domain, &device->limits) {
        int32_t milliwatts;
        if (!intel_check(device, reading, limit_get(device->ze, domain, &milliwatts)))
            return;
        watts += milliwatts > 0 ? milliwatts * 1e-3 : NAN;
    }
    if (isnan(watts))
        reading_failed(reading, "no sustained power limit is in force");
    else
        reading_value(reading, METRIC_POWER_LIMIT, watts);
}

/* The Arc A-series counts whole joules, which over 100 ms would move power in steps of 10 W. */
static int64_t power_window(const struct intel_device *device)
{
    struct intel_counter now = {0};
    if (device->meters.count > 0)
        energy_get(device->ze, &device->meters.items[0], &now);
    return now.value > 0 && now.value % UJ_PER_J == 0 ? WHOLE_JOULES_WINDOW_NS : INTEL_PERIOD_NS;
}

static const struct source limit_source = {
    .name = "zesPowerGetLimits",
    .read = read_limit,
    .period_ns = NS_PER_S,
    SENSORS({.metric = METRIC_POWER_LIMIT}),
};

void intel_add_power(struct sampled_gpu *gpu, struct intel_device *device)
{
    CLEANUP(array_cleanup) part_array domains = {0};
    ze_result_t result =
        parts_list(device, device->ze->zesDeviceEnumPowerDomains, domain_describe, &domains);
    domains_choose(device, &domains, domain_has_energy, &device->meters);
    domains_choose(device, &domains, domain_has_limit, &device->limits);

    device->power_window_ns = power_window(device);
    const struct source energy_source = {
        .name = "zesPowerGetEnergyCounter",
        .read = read_energy,
        .period_ns = INTEL_PERIOD_NS,
        .longest_ns = INTEL_ENERGY_LONGEST_S * NS_PER_S,
        SENSORS({METRIC_ENERGY, .accumulator = true, .rate_max = INTEL_WATTS_MAX},
                {METRIC_POWER, .window_ns = device->power_window_ns}),
    };
    intel_offer(gpu, &energy_source, &device->meters, result, "energy counter");
    intel_offer(gpu, &limit_source, &device->limits, result, "sustained power limit");
}
