/* Power, from the best of the driver's three sources, with its limit and the energy counter. */
#include "daemon/sampler/nvidia/device.h"

#define SENSOR_PERIOD_NS (100 * NS_PER_MS)

/* Compute capabilities, times ten. */
#define CHIP_GA100 80
#define CHIP_HOPPER 90

static void instant_read(struct reading *reading, void *handle)
{
    device_report_field(handle, reading, METRIC_POWER, NV_FI_DEV_POWER_INSTANT, 1e-3);
}

static void usage_read(struct reading *reading, void *handle)
{
    const struct nvidia_device *device = handle;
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
    const struct nvidia_device *device = handle;
    unsigned milliwatts = 0;
    if (device_succeeded(device, reading, DEVICE_CALL(device, power_limit, &milliwatts)))
        reading_raw(reading, METRIC_POWER_LIMIT, milliwatts, 32, 1e-3);
}

static void energy_read(struct reading *reading, void *handle)
{
    const struct nvidia_device *device = handle;
    uint64_t millijoules = 0;
    if (device_succeeded(device, reading, DEVICE_CALL(device, energy, &millijoules)))
        reading_raw(reading, METRIC_ENERGY, millijoules, 64, 1e-3);
}

/* On a superchip such as the GH200, the energy counter also covers the CPU and its memory. Those
 * that are not known by name report a module's power beside the GPU's, or in its place. */
static bool device_is_in_module(const struct nvidia_device *device)
{
    static const char *const names[] = {"GH200", "GB200", "GB300"};
    static const unsigned ids[] = {NV_FI_DEV_POWER_INSTANT, NV_FI_DEV_POWER_AVERAGE};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strstr(device->name, names[i]))
            return true;

    for (size_t i = 0; i < COUNT_OF(ids); i++) {
        struct nv_field fields[] = {{.field_id = ids[i], .scope_id = NV_POWER_SCOPE_MODULE},
                                    {.field_id = ids[i]}};
        if (DEVICE_CALL(device, fields, COUNT_OF(fields), fields) != NV_SUCCESS)
            return false;
        unsigned gpu_milliwatts = fields[1].nvml_return == NV_SUCCESS ? fields[1].value.ui_val : 0;
        if (fields[0].nvml_return == NV_SUCCESS && fields[0].value.ui_val != UINT32_MAX &&
            fields[0].value.ui_val > gpu_milliwatts)
            return true;
    }
    return false;
}

static void energy_attach(struct sampled_gpu *gpu, const struct nvidia_device *device)
{
    bool in_module = false;
    if (!call_begin(gpu_id(gpu), "NVML_POWER_SCOPE_MODULE", CALL_TIMEOUT_NS)) {
        in_module = device_is_in_module(device);
        call_end();
    }
    if (in_module)
        gpu_lacks(gpu, METRIC_ENERGY,
                  "the driver's counter covers the whole module, CPU included, so the GPU's energy "
                  "comes from its power");
    else
        gpu_add_source(gpu, &(struct source){
                                .name = "nvmlDeviceGetTotalEnergyConsumption",
                                .read = energy_read,
                                .cost_ns = 5100 * NS_PER_US,
                                .rest_ns = 30 * NS_PER_S, /* it only checks what power adds up to */
                                .period_ns = SENSOR_PERIOD_NS,
                                SENSORS({.metric = METRIC_ENERGY, .accumulator = true})});
}

void nvidia_attach_power(struct sampled_gpu *gpu, struct nvidia_device *device)
{
    int major = 0, minor = 0;
    bool known = DEVICE_CALL(device, capability, &major, &minor) == NV_SUCCESS;
    int chip = known ? major * 10 + minor : 0;
    int64_t instant_window = chip == CHIP_GA100 || chip == CHIP_HOPPER ? 25 * NS_PER_MS : 0;
    int64_t usage_window = chip > CHIP_GA100 ? NS_PER_S : instant_window;

    nvidia_attach_power_buffer(gpu, device);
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
    };
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        gpu_add_source(gpu, &sources[i]);
    energy_attach(gpu, device);
}
