/* The values that have a file each. The library reads those that it safely can, and the file itself
 * is the source that follows. */
#include <errno.h>
#include <stdio.h>

#include "daemon/sampler/amd/device.h"
#include "proto/base/sysfs.h"

#define GAUGE_COST_NS (20 * NS_PER_US)

enum gauge_form {
    IN_HWMON,
    IN_DEVICE,
    CLOCK_LEVELS, /* in the device's folder: lines such as "1: 789Mhz *", the present one starred */
};

struct amd_gauge {
    enum metric metric;
    enum gauge_form form;
    const char *file;
    double scale;
    enum rsmi_query query;
};

/* For each metric, the best first. amdgpu gives each sensor the same number on every card. */
static const struct amd_gauge gauges[] = {
    {METRIC_POWER, IN_HWMON, "power1_average", 1e-6, RSMI_POWER_AVERAGE},
    {METRIC_POWER, IN_HWMON, "power1_input", 1e-6, RSMI_POWER_NOW},
    {METRIC_POWER_LIMIT, IN_HWMON, "power1_cap", 1e-6, RSMI_POWER_CAP},
    {METRIC_BUSY, IN_DEVICE, "gpu_busy_percent", 0.01, RSMI_BUSY},
    {METRIC_MEMORY_BUSY, IN_DEVICE, "mem_busy_percent", 0.01, RSMI_MEMORY_BUSY},
    {METRIC_MEMORY_USED, IN_DEVICE, "mem_info_vram_used", 1, RSMI_MEMORY_USED},
    {METRIC_MEMORY_TOTAL, IN_DEVICE, "mem_info_vram_total", 1, RSMI_MEMORY_TOTAL},
    {METRIC_TEMPERATURE, IN_HWMON, "temp1_input", 1e-3, RSMI_TEMPERATURE_EDGE},
    {METRIC_TEMPERATURE, IN_HWMON, "temp2_input", 1e-3, RSMI_TEMPERATURE_JUNCTION},
    {METRIC_MEMORY_TEMPERATURE, IN_HWMON, "temp3_input", 1e-3, RSMI_TEMPERATURE_MEMORY},
    {METRIC_CLOCK, IN_HWMON, "freq1_input", 1, RSMI_NO_QUERY},
    {METRIC_CLOCK, CLOCK_LEVELS, "pp_dpm_sclk", 1e6, RSMI_NO_QUERY},
    {METRIC_MEMORY_CLOCK, IN_HWMON, "freq2_input", 1, RSMI_NO_QUERY},
    {METRIC_MEMORY_CLOCK, CLOCK_LEVELS, "pp_dpm_mclk", 1e6, RSMI_NO_QUERY},
};

static const char *gauge_folder(const struct amd_gauge *gauge, const struct amd_card *card)
{
    return gauge->form == IN_HWMON ? card->hwmon : card->drm.folder;
}

static bool gauge_is_power(const struct amd_gauge *gauge)
{
    return gauge->metric == METRIC_POWER || gauge->metric == METRIC_POWER_LIMIT;
}

static int clock_levels_read(const char *folder, const char *file, int64_t *megahertz)
{
    char text[1024], *end;
    int result = sysfs_read_text(folder, file, text, sizeof(text));
    if (result < 0)
        return result;

    const char *star = strchr(text, '*');
    const char *colon = star ? memrchr(text, ':', star - text) : NULL;
    if (!colon)
        return -ENODATA;
    *megahertz = strtoll(colon + 1, &end, 10);
    return end > colon + 1 && strncasecmp(end, "MHz", 3) == 0 ? 0 : -EBADMSG;
}

/* Gives the file's value, or reports why it has none. */
static bool gauge_read(const struct amd_gauge *gauge, struct amd_device *device,
                       struct reading *reading, int64_t *value)
{
    const char *folder = gauge_folder(gauge, &device->card);
    int result = gauge->form == CLOCK_LEVELS ? clock_levels_read(folder, gauge->file, value)
                                             : sysfs_read_number(folder, gauge->file, value);
    bool no_power = gauge_is_power(gauge) && (result == 0 ? *value == 0 : result == -EOPNOTSUPP);
    if (no_power && (result == 0 || amd_card_is_half(&device->card)))
        amd_power_is_zero(device, reading, gauge->metric);
    else if (result < 0)
        amd_file_failed(reading, gauge->file, result);

    uint32_t bit = 1U << (gauge - gauges);
    device->readable = result < 0 || no_power ? device->readable & ~bit : device->readable | bit;
    return device->readable & bit;
}

static void read_file(struct reading *reading, void *device)
{
    const struct amd_gauge *gauge = &gauges[reading_argument(reading)];
    int64_t value = 0;
    if (gauge_read(gauge, device, reading, &value))
        reading_value(reading, gauge->metric, (double)value * gauge->scale);
}

/* The library turns some failed reads into a 0, and prints to the log about others. So it is called
 * only while the file reads well, and after a 0 or a failure the file is read to check. */
static void read_library(struct reading *reading, void *opaque)
{
    struct amd_device *device = opaque;
    const struct amd_gauge *gauge = &gauges[reading_argument(reading)];
    bool readable = device->readable & 1U << (gauge - gauges);
    int64_t value = 0;
    if (!readable && !gauge_read(gauge, device, reading, &value))
        return;

    int status = rsmi_query(device->rsmi, device->rsmi_index, gauge->query, &value);
    if ((status != 0 || value == 0) && !gauge_read(gauge, device, reading, &value))
        return;
    if (status != 0)
        reading_failed(reading, "rocm-smi cannot read %s (status %d)", gauge->file, status);
    else
        reading_value(reading, gauge->metric, (double)value * gauge->scale);
}

static void gauge_add_source(const struct amd_gauge *gauge, struct sampled_gpu *gpu,
                             const char *reader, void (*read)(struct reading *, void *))
{
    char name[48];
    snprintf(name, sizeof(name), "%s %s", reader, gauge->file);
    gpu_add_source(gpu, &(struct source){.name = name,
                                         .read = read,
                                         .argument = gauge - gauges,
                                         .cost_ns = GAUGE_COST_NS,
                                         SENSORS({.metric = gauge->metric})});
}

void amd_add_gauges(struct sampled_gpu *gpu, const struct amd_device *device)
{
    const struct amd_card *card = &device->card;
    for (const struct amd_gauge *gauge = gauges; gauge < gauges + COUNT_OF(gauges); gauge++) {
        bool of_vram = gauge->metric == METRIC_MEMORY_USED || gauge->metric == METRIC_MEMORY_TOTAL;
        if ((card->package_owner[0] && gauge_is_power(gauge)) ||
            (of_vram && device->memory != AMD_MEMORY_VRAM))
            continue;
        if (!amd_file_exists(gauge_folder(gauge, card), gauge->file)) {
            gpu_lacks(gpu, gauge->metric,
                      "amdgpu has no %s for this GPU: it lacks the sensor, or needs a newer kernel",
                      gauge->file);
            continue;
        }
        if (device->rsmi && rsmi_offers(device->rsmi, gauge->query))
            gauge_add_source(gauge, gpu, "rocm-smi", read_library);
        gauge_add_source(gauge, gpu, "sysfs", read_file);
    }
}
