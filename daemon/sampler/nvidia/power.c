/* Power, from the best of the driver's three sources, with its limit and the energy counter. */
#include "daemon/sampler/nvidia/device.h"
#include "proto/samples.h"

#define SENSOR_PERIOD_NS (100 * NS_PER_MS)

/* The driver's ring on Hopper. Other chips' are measured when they hold enough to tell. */
#define RING_PERIOD_NS (20 * NS_PER_MS)
#define RING_SAMPLES 120
#define RING_ROOM 1024
#define RING_ENOUGH 20

/* Compute capabilities, times ten. */
#define CHIP_GA100 80
#define CHIP_HOPPER 90

/* Fills `device->samples`. */
static enum nv_status ring_fetch(struct device *device, unsigned *type)
{
    if (ARRAY_RESERVE(&device->samples, RING_ROOM) < 0)
        return NV_ERROR_MEMORY;

    /* Always the whole ring: the stamps jitter, so "since the last one seen" is not reliable. */
    unsigned count = RING_ROOM;
    enum nv_status status = DEVICE_CALL(device, samples, NV_TOTAL_POWER_SAMPLES, 0, type, &count,
                                        device->samples.items);
    device->samples.count = status == NV_SUCCESS ? MIN(count, RING_ROOM) : 0;
    return status == NV_ERROR_NOT_FOUND ? NV_SUCCESS : status;
}

static int64_t sample_unix_ns(const struct nv_sample *sample)
{
    return (int64_t)MIN(sample->time_stamp, INT64_MAX / 2 / NS_PER_US) * NS_PER_US;
}

static int64_t ring_measure_period(struct device *device)
{
    unsigned type;
    if (ring_fetch(device, &type) != NV_SUCCESS || device->samples.count < RING_ENOUGH)
        return RING_PERIOD_NS;

    const struct nv_sample *samples = device->samples.items;
    size_t steps = device->samples.count - 1;
    int64_t mean = (sample_unix_ns(&samples[steps]) - sample_unix_ns(&samples[0])) / (int64_t)steps;
    bool usual = llabs(mean - RING_PERIOD_NS) < RING_PERIOD_NS / 10;
    return usual || mean < NS_PER_MS || mean > NS_PER_S ? RING_PERIOD_NS : roundup(mean, NS_PER_MS);
}

static void ring_read(struct reading *reading, void *handle)
{
    struct device *device = handle;
    unsigned type = 0;
    int64_t stale = clock_now() - NS_PER_S - device->power_period_ns;
    if (!device_succeeded(device, reading, ring_fetch(device, &type)))
        return;

    int64_t offset = clock_unix_offset();
    size_t count = device->samples.count;
    if (count == 0 || sample_unix_ns(&device->samples.items[count - 1]) - offset < stale) {
        reading_failed(reading, "the driver's sample buffer is not being filled");
        return;
    }

    /* The stamps jitter by milliseconds, so finer digits are noise that would fill the reel. */
    ARRAY_FOREACH(sample, &device->samples) {
        int64_t time = sample_unix_ns(sample) - offset;
        reading_at(reading, (time + SAMPLE_GRAIN_NS / 2) / SAMPLE_GRAIN_NS * SAMPLE_GRAIN_NS);
        device_report_value(reading, METRIC_POWER, type, sample->sample_value, 1e-3);
    }
}

static void instant_read(struct reading *reading, void *handle)
{
    device_report_field(handle, reading, METRIC_POWER, NV_FI_DEV_POWER_INSTANT, 1e-3);
}

static void usage_read(struct reading *reading, void *handle)
{
    const struct device *device = handle;
    unsigned milliwatts = 0;
    if (device_succeeded(device, reading, DEVICE_CALL(device, power, &milliwatts)))
        reading_raw(reading, METRIC_POWER, milliwatts, 32, 1e-3);
}

static void limit_field_read(struct reading *reading, void *handle)
{
    device_report_field(handle, reading, METRIC_POWER_LIMIT, NV_FI_DEV_POWER_CURRENT_LIMIT, 1e-3);
}

static void limit_read(struct reading *reading, void *handle)
{
    const struct device *device = handle;
    unsigned milliwatts = 0;
    if (device_succeeded(device, reading, DEVICE_CALL(device, power_limit, &milliwatts)))
        reading_raw(reading, METRIC_POWER_LIMIT, milliwatts, 32, 1e-3);
}

static void energy_read(struct reading *reading, void *handle)
{
    const struct device *device = handle;
    uint64_t millijoules = 0;
    if (device_succeeded(device, reading, DEVICE_CALL(device, energy, &millijoules)))
        reading_raw(reading, METRIC_ENERGY, millijoules, 64, 1e-3);
}

static void ring_attach(struct gpu *gpu, struct device *device, int chip)
{
    static const char name[] = "nvmlDeviceGetSamples";
    int64_t period = RING_PERIOD_NS;
    if (!call_begin(gpu_id(gpu), name, CALL_TIMEOUT_NS)) {
        period = ring_measure_period(device);
        call_end();
    }
    device->power_period_ns = period;

    /* Measured on the H200. Other Hopper cards have the same chip, but not the same board. */
    struct sensor sensor = {.metric = METRIC_POWER, .window_ns = period};
    if (chip == CHIP_HOPPER && period == RING_PERIOD_NS) {
        sensor.lag_ns = NS_PER_MS;
        sensor.smoothing = 0.2;
        sensor.characterised = strstr(device->name, " H200");
    }
    gpu_add_source(gpu, &(struct source){.name = name,
                                         .read = ring_read,
                                         .cost_ns = 720 * NS_PER_US,
                                         .period_ns = period,
                                         .buffer_ns = RING_SAMPLES * period,
                                         .sensors = &sensor,
                                         .sensor_count = 1});
}

void nvidia_attach_power(struct gpu *gpu, struct device *device)
{
    int major = 0, minor = 0;
    bool known = DEVICE_CALL(device, capability, &major, &minor) == NV_SUCCESS;
    int chip = known ? major * 10 + minor : 0;
    int64_t instant_window = chip == CHIP_GA100 || chip == CHIP_HOPPER ? 25 * NS_PER_MS : 0;
    int64_t usage_window = chip > CHIP_GA100 ? NS_PER_S : instant_window;

    ring_attach(gpu, device, chip);
    const struct source sources[] = {
        {.name = "NVML_FI_DEV_POWER_INSTANT",
         .read = instant_read,
         .cost_ns = 6 * NS_PER_US,
         .period_ns = SENSOR_PERIOD_NS,
         SENSORS({.metric = METRIC_POWER, .window_ns = instant_window})},
        {.name = "nvmlDeviceGetPowerUsage",
         .read = usage_read,
         .cost_ns = 6 * NS_PER_US,
         .period_ns = SENSOR_PERIOD_NS,
         SENSORS({.metric = METRIC_POWER, .window_ns = usage_window})},
        {.name = "NVML_FI_DEV_POWER_CURRENT_LIMIT",
         .read = limit_field_read,
         .cost_ns = 6 * NS_PER_US,
         .rest_ns = NS_PER_S,
         SENSORS({.metric = METRIC_POWER_LIMIT})},
        {.name = "nvmlDeviceGetEnforcedPowerLimit",
         .read = limit_read,
         .cost_ns = 90 * NS_PER_US,
         .rest_ns = NS_PER_S,
         SENSORS({.metric = METRIC_POWER_LIMIT})},
        {.name = "nvmlDeviceGetTotalEnergyConsumption",
         .read = energy_read,
         .cost_ns = 5100 * NS_PER_US,
         .rest_ns = 30 * NS_PER_S, /* it only checks what power adds up to */
         .period_ns = SENSOR_PERIOD_NS,
         SENSORS({.metric = METRIC_ENERGY, .accumulator = true})},
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        gpu_add_source(gpu, &sources[i]);
}
