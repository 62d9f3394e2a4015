#include "daemon/sampler/drm/pcie_link.h"

#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "proto/base/sysfs.h"

#define PCI_VENDOR_AMD_GPUS 0x1002
#define PCI_VENDOR_AMD_CHIPS 0x1022

/* Gives NAN where the kernel has no file, or says "Unknown". */
static double file_number(const char *folder, const char *file)
{
    char text[32];
    double number = sysfs_read_text(folder, file, text, sizeof(text)) < 0 ? 0 : strtod(text, NULL);
    return number > 0 ? number : NAN;
}

/* Generations 1 to 3 make 2.5, 5 and 8 GT/s, and each later one twice as many. */
static double generation_of(double gigatransfers_per_s)
{
    return gigatransfers_per_s < 8 ? round(gigatransfers_per_s / 2.5)
                                   : round(log2(gigatransfers_per_s));
}

static bool bridge_is_of_maker(const char *folder, const char *vendor_file, double maker)
{
    double vendor = file_number(folder, vendor_file);
    return vendor == maker || (maker == PCI_VENDOR_AMD_GPUS && vendor == PCI_VENDOR_AMD_CHIPS);
}

/* Most cards have a switch inside, behind which the GPU's own files tell of a made-up link: always
 * one lane on an Arc, and 16 on a Radeon. The link to the slot is that of the switch's upstream
 * port, two folders up. A root port is never taken for that, as no bridge lies above it. */
static void card_find_port(const struct drm_device *drm, char *folder, size_t size)
{
    snprintf(folder, size, "%s", drm->folder);
    double maker = file_number(folder, "vendor");
    if (bridge_is_of_maker(folder, "../vendor", maker) &&
        bridge_is_of_maker(folder, "../../vendor", maker) &&
        !isnan(file_number(folder, "../../../vendor")))
        snprintf(folder, size, "%s/../..", drm->folder);
}

static void link_report(struct reading *reading, enum metric metric, double value)
{
    if (isnan(value))
        reading_absent(reading, metric, "the kernel shows no PCIe link for this GPU");
    else
        reading_value(reading, metric, value);
}

/* The lesser of what the card and the port above it can do. */
static double link_best(const char *port, const char *file, const char *file_above)
{
    double own = file_number(port, file);
    return isnan(own) ? NAN : fmin(own, file_number(port, file_above));
}

static void link_read(struct reading *reading, void *device)
{
    char port[PATH_MAX];
    card_find_port((const void *)((char *)device + reading_argument(reading)), port, sizeof(port));

    /* An integrated GPU claims 255 lanes at most, and uses none. */
    double most_lanes = link_best(port, "max_link_width", "../max_link_width");
    link_report(reading, METRIC_PCIE_WIDTH, file_number(port, "current_link_width"));
    link_report(reading, METRIC_PCIE_WIDTH_MAX, most_lanes <= 32 ? most_lanes : NAN);
    link_report(reading, METRIC_PCIE_GENERATION,
                generation_of(file_number(port, "current_link_speed")));
    link_report(reading, METRIC_PCIE_GENERATION_MAX,
                generation_of(link_best(port, "max_link_speed", "../max_link_speed")));
}

void pcie_link_add(struct sampled_gpu *gpu, size_t drm_offset)
{
    gpu_add_source(gpu, &(struct source){.name = "sysfs current_link_width",
                                         .read = link_read,
                                         .argument = (intptr_t)drm_offset,
                                         .rest_ns = 2 * NS_PER_S,
                                         SENSORS({.metric = METRIC_PCIE_WIDTH},
                                                 {.metric = METRIC_PCIE_WIDTH_MAX},
                                                 {.metric = METRIC_PCIE_GENERATION},
                                                 {.metric = METRIC_PCIE_GENERATION_MAX})});
}
