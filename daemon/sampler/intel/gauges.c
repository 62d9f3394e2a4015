/* Clocks, throttling, temperatures and PCIe traffic. */
#include <math.h>

#include "daemon/sampler/intel/device.h"
#include "proto/base/cleanup.h"

#define PCIE_BYTES_PER_S_MAX 256e9

/* Newer than our headers. Crescent Island sets these in place of the first four. */
enum {
    ZE_THROTTLE_VOLTAGE = 1 << 7,
    ZE_THROTTLE_THERMAL = 1 << 8,
    ZE_THROTTLE_POWER = 1 << 9,
};

#define THROTTLE(name) ZES_FREQ_THROTTLE_REASON_FLAG_##name

static const struct {
    enum metric metric;
    uint32_t reasons;
} throttles[] = {
    {METRIC_THROTTLE_POWER, THROTTLE(AVE_PWR_CAP) | THROTTLE(BURST_PWR_CAP) | ZE_THROTTLE_POWER},
    {METRIC_THROTTLE_THERMAL, THROTTLE(THERMAL_LIMIT) | ZE_THROTTLE_THERMAL},
    {METRIC_THROTTLE_CURRENT, THROTTLE(CURRENT_LIMIT) | THROTTLE(PSU_ALERT) | ZE_THROTTLE_VOLTAGE},
    {METRIC_THROTTLE_HARDWARE, THROTTLE(HW_RANGE)},
    {METRIC_THROTTLE_SETTING, THROTTLE(SW_RANGE)},
};

static ze_result_t clock_describe(const struct ze_functions *ze, struct part *clock)
{
    zes_freq_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_FREQ_PROPERTIES};
    ze_result_t result = ze->zesFrequencyGetProperties(clock->handle, &properties);
    clock->kind = properties.type;
    clock->tile = PART_TILE(properties);
    return result;
}

/* Intel's Linux driver never sets the two flags of ranges, so their 0 means nothing until a driver
 * has been seen to set them. */
static void report_throttles(struct reading *reading, struct intel_device *device, uint32_t reasons)
{
    device->throttles_known |= reasons | ~(uint32_t)(THROTTLE(HW_RANGE) | THROTTLE(SW_RANGE));
    for (size_t i = 0; i < COUNT_OF(throttles); i++) {
        if (throttles[i].reasons & device->throttles_known)
            reading_value(reading, throttles[i].metric, (reasons & throttles[i].reasons) != 0);
        else
            reading_absent(reading, throttles[i].metric, INTEL_NOT_REPORTED);
    }
}

/* The tiles' mean, throttled if any of them is. */
static void read_clock(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    enum metric metric = reading_argument(reading);
    const part_array *clocks = metric == METRIC_CLOCK ? &device->clocks : &device->memory_clocks;
    double megahertz = 0;
    uint32_t reasons = 0;

    ARRAY_FOREACH(clock, clocks) {
        zes_freq_state_t state = {.stype = ZES_STRUCTURE_TYPE_FREQ_STATE, .actual = -1};
        if (!intel_check(device, reading, device->ze->zesFrequencyGetState(clock->handle, &state)))
            return;
        megahertz += state.actual < 0 ? NAN : state.actual / (double)clocks->count;
        reasons |= state.throttleReasons;
    }

    if (isnan(megahertz))
        reading_absent(reading, metric, "Intel's driver does not know this clock");
    else
        reading_value(reading, metric, megahertz * 1e6);
    if (metric == METRIC_CLOCK)
        report_throttles(reading, device, reasons);
}

static ze_result_t thermometer_describe(const struct ze_functions *ze, struct part *thermometer)
{
    zes_temp_properties_t properties = {.stype = ZES_STRUCTURE_TYPE_TEMP_PROPERTIES};
    ze_result_t result = ze->zesTemperatureGetProperties(thermometer->handle, &properties);
    thermometer->kind = properties.type;
    thermometer->tile = PART_TILE(properties);
    return result;
}

/* Of the hottest tile. */
static void read_temperature(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    enum metric metric = reading_argument(reading);
    const part_array *thermometers =
        metric == METRIC_TEMPERATURE ? &device->thermometers : &device->memory_thermometers;
    double hottest = NAN;

    ARRAY_FOREACH(thermometer, thermometers) {
        double degrees = NAN;
        if (!intel_check(device, reading,
                         device->ze->zesTemperatureGetState(thermometer->handle, &degrees)))
            return;
        hottest = fmax(hottest, degrees);
    }
    reading_value(reading, metric, hottest);
}

static void read_pcie(struct reading *reading, void *opaque)
{
    struct intel_device *device = opaque;
    zes_pci_stats_t stats = {0};
    if (intel_check(device, reading, device->ze->zesDevicePciGetStats(device->handle, &stats))) {
        reading_value(reading, METRIC_PCIE_RX, (double)stats.rxCounter);
        reading_value(reading, METRIC_PCIE_TX, (double)stats.txCounter);
    }
}

static const struct source clock_source = {
    .name = "zesFrequencyGetState",
    .read = read_clock,
    .argument = METRIC_CLOCK,
    SENSORS({.metric = METRIC_CLOCK}, {.metric = METRIC_THROTTLE_POWER},
            {.metric = METRIC_THROTTLE_THERMAL}, {.metric = METRIC_THROTTLE_CURRENT},
            {.metric = METRIC_THROTTLE_HARDWARE}, {.metric = METRIC_THROTTLE_SETTING}),
};

/* Adds the source of one metric, which `read` gets as its argument. */
static void offer_gauge(struct sampled_gpu *gpu, const char *name,
                        void (*read)(struct reading *, void *), enum metric metric,
                        const part_array *parts, ze_result_t result, const char *what)
{
    struct source source = {
        .name = name, .read = read, .argument = metric, SENSORS({.metric = metric})};
    intel_offer(gpu, &source, parts, result, what);
}

static const struct source pcie_source = {
    .name = "zesDevicePciGetStats",
    .read = read_pcie,
    .period_ns = INTEL_PERIOD_NS,
    SENSORS({METRIC_PCIE_RX, .accumulator = true, .rate_max = PCIE_BYTES_PER_S_MAX},
            {METRIC_PCIE_TX, .accumulator = true, .rate_max = PCIE_BYTES_PER_S_MAX}),
};

static void add_clocks(struct sampled_gpu *gpu, struct intel_device *device)
{
    CLEANUP(array_cleanup) part_array all = {0};
    ze_result_t result =
        parts_list(device, device->ze->zesDeviceEnumFrequencyDomains, clock_describe, &all);
    parts_choose(&all, ZES_FREQ_DOMAIN_GPU, &device->clocks);
    parts_choose(&all, ZES_FREQ_DOMAIN_MEMORY, &device->memory_clocks);
    intel_offer(gpu, &clock_source, &device->clocks, result, "clock domain");
    offer_gauge(gpu, "zesFrequencyGetState (memory)", read_clock, METRIC_MEMORY_CLOCK,
                &device->memory_clocks, result, "memory clock");
}

static void add_temperatures(struct sampled_gpu *gpu, struct intel_device *device)
{
    CLEANUP(array_cleanup) part_array all = {0};
    ze_result_t result =
        parts_list(device, device->ze->zesDeviceEnumTemperatureSensors, thermometer_describe, &all);
    parts_choose(&all, ZES_TEMP_SENSORS_GPU, &device->thermometers);
    if (device->thermometers.count == 0)
        parts_choose(&all, ZES_TEMP_SENSORS_GLOBAL, &device->thermometers);
    parts_choose(&all, ZES_TEMP_SENSORS_MEMORY, &device->memory_thermometers);

    /* The driver hides sensors whose telemetry files it may not open. */
    const char *what = "such sensor, or shows it only to root,";
    offer_gauge(gpu, "zesTemperatureGetState", read_temperature, METRIC_TEMPERATURE,
                &device->thermometers, result, what);
    offer_gauge(gpu, "zesTemperatureGetState (memory)", read_temperature, METRIC_MEMORY_TEMPERATURE,
                &device->memory_thermometers, result, what);
}

void intel_add_gauges(struct sampled_gpu *gpu, struct intel_device *device)
{
    add_clocks(gpu, device);
    add_temperatures(gpu, device);

    if (device->counts_pcie)
        gpu_add_source(gpu, &pcie_source);
    intel_lacks(gpu, METRIC_PCIE_RX, ZE_RESULT_SUCCESS, "PCIe counters");
    intel_lacks(gpu, METRIC_PCIE_TX, ZE_RESULT_SUCCESS, "PCIe counters");
}
