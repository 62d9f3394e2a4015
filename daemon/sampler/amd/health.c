/* Errors, retired pages, PCIe replays and xGMI, from amdgpu's files. */
#include <glob.h>
#include <limits.h>
#include <stdio.h>

#include "daemon/sampler/amd/device.h"
#include "daemon/sampler/drm/pcie_link.h"
#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"

#define BAD_PAGES_FILE "ras/gpu_vram_bad_pages"
#define REPLAYS_FILE "pcie_replay_count"
#define NO_RAS "amdgpu counts no errors on this GPU, which has no ECC or has it off"
#define NO_LINKS "this GPU has no xGMI, or its gpu_metrics table lacks it"

/* Reading a count of errors makes the driver ask the firmware. */
#define ERRORS_REST_NS (5 * NS_PER_S)

/* Each block of the chip has a file, named in one of two ways. Kernels that have both kinds give
 * the same counts in each. */
static void blocks_find(const struct amd_device *device, glob_t *files)
{
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof(pattern), "%s/ras/aca_*", device->card.drm.folder);
    if (glob(pattern, 0, NULL, files) == 0)
        return;
    globfree(files);
    snprintf(pattern, sizeof(pattern), "%s/ras/*_err_count", device->card.drm.folder);
    glob(pattern, 0, NULL, files);
}

static void errors_read(struct reading *reading, void *opaque)
{
    CLEANUP(globfree) glob_t files = {0};
    blocks_find(opaque, &files);

    double corrected = 0, uncorrected = 0, of_links = -1;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        char text[128];
        double block_uncorrected = 0, block_corrected = 0;
        int result = sysfs_read_text("", files.gl_pathv[i], text, sizeof(text));

        /* During a reset the file has a sentence in place of the counts. */
        if (result == 0 &&
            sscanf(text, "ue: %lf ce: %lf", &block_uncorrected, &block_corrected) < 2)
            result = -ENODATA;
        if (result < 0) {
            amd_file_failed(reading, "counts of errors", result);
            return;
        }
        if (strstr(basename(files.gl_pathv[i]), "xgmi")) {
            of_links = block_corrected + block_uncorrected;
        } else {
            corrected += block_corrected;
            uncorrected += block_uncorrected;
        }
    }

    if (of_links >= 0)
        reading_value(reading, METRIC_LINK_ERRORS, of_links);
    if (files.gl_pathc > (of_links >= 0 ? 1 : 0)) {
        reading_value(reading, METRIC_ERRORS_CORRECTED, corrected);
        reading_value(reading, METRIC_ERRORS_UNCORRECTED, uncorrected);
    }
    reading_failed(reading, NO_RAS);
}

/* A line is "PAGE : SIZE : STATE", where the state is Reserved, Pending or Failed. */
static void pages_read(struct reading *reading, void *opaque)
{
    const struct amd_device *device = opaque;
    char path[PATH_MAX], state;
    snprintf(path, sizeof(path), "%s/" BAD_PAGES_FILE, device->card.drm.folder);
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    if (!file && errno == ENOENT) {
        reading_failed(reading, NO_RAS);
        return;
    }

    double pages = 0;
    bool pending = false, failed = false;
    while (file && fscanf(file, "%*s : %*s : %c", &state) == 1) {
        pages++;
        pending |= state == 'P';
        failed |= state == 'F';
    }
    if (!file || ferror(file)) {
        amd_file_failed(reading, BAD_PAGES_FILE, -errno);
        return;
    }
    reading_value(reading, METRIC_REMAP_ROWS, pages);
    reading_value(reading, METRIC_REMAP_PENDING, pending);
    reading_value(reading, METRIC_REMAP_FAILED, failed);
}

static void replays_read(struct reading *reading, void *opaque)
{
    const struct amd_device *device = opaque;
    int64_t replays;
    int result = sysfs_read_number(device->card.drm.folder, REPLAYS_FILE, &replays);
    if (result == -ENOENT)
        reading_failed(reading, "amdgpu does not count them on this GPU");
    else if (result < 0)
        amd_file_failed(reading, REPLAYS_FILE, result);
    else
        reading_raw(reading, METRIC_PCIE_REPLAYS, (uint64_t)replays, 64, 1);
}

static void field_report(struct reading *reading, enum metric metric, struct amd_field field,
                         double scale)
{
    if (field.present)
        reading_value(reading, metric, (double)field.value * scale);
}

static void links_read(struct reading *reading, void *opaque)
{
    const struct amd_device *device = opaque;
    struct amd_table table;
    int result = amd_table_load(&device->card, &table);
    if (result < 0 && result != -ENOENT && result != -ENOTSUP) {
        amd_file_failed(reading, "gpu_metrics", result);
        return;
    }
    field_report(reading, METRIC_PCIE_REPLAYS, table.replays, 1);
    field_report(reading, METRIC_LINK_RX, table.link_read, 1024);
    field_report(reading, METRIC_LINK_TX, table.link_written, 1024);
    field_report(reading, METRIC_LINK_ACTIVE, table.links_up, 1);
    reading_failed(reading, NO_LINKS);
}

static const struct source sources[] = {
    {.name = "sysfs ras",
     .read = errors_read,
     .rest_ns = ERRORS_REST_NS,
     SENSORS({METRIC_ERRORS_CORRECTED, .accumulator = true},
             {METRIC_ERRORS_UNCORRECTED, .accumulator = true},
             {METRIC_LINK_ERRORS, .accumulator = true})},
    {.name = "sysfs gpu_vram_bad_pages",
     .read = pages_read,
     .rest_ns = ERRORS_REST_NS,
     SENSORS({.metric = METRIC_REMAP_ROWS}, {.metric = METRIC_REMAP_PENDING},
             {.metric = METRIC_REMAP_FAILED})},
    {.name = "sysfs " REPLAYS_FILE,
     .read = replays_read,
     .rest_ns = ERRORS_REST_NS,
     SENSORS({METRIC_PCIE_REPLAYS, .accumulator = true})},
    {.name = "sysfs gpu_metrics (links)",
     .read = links_read,
     .rest_ns = NS_PER_S,
     SENSORS({METRIC_PCIE_REPLAYS, .accumulator = true}, {METRIC_LINK_RX, .accumulator = true},
             {METRIC_LINK_TX, .accumulator = true}, {.metric = METRIC_LINK_ACTIVE})},
};

void amd_add_health(struct sampled_gpu *gpu)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        gpu_add_source(gpu, &sources[i]);
    pcie_link_add(gpu, offsetof(struct amd_device, card.drm));
    gpu_lacks(gpu, METRIC_RESET_NEEDED, "amdgpu resets a GPU without asking");
}
