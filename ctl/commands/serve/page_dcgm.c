/* The series of dcgm-exporter, for dashboards and alerts that were made for it. */
#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "ctl/commands/serve/page.h"
#include "proto/base/text.h"

#define PER_MIB (1.0 / (1 << 20))

/* dcgm-exporter's default series, under its names up to release 4.8 and those from 4.9 on. */
static const struct dcgm_series {
    enum metric metric;
    const char *old_name;
    double old_factor;
    const char *new_name; /* in our unit */
} aliases[] = {
    {METRIC_CLOCK, "DCGM_FI_DEV_SM_CLOCK", 1e-6, "DCGM_FI_DEV_SM_CLOCK_HERTZ"},
    {METRIC_MEMORY_CLOCK, "DCGM_FI_DEV_MEM_CLOCK", 1e-6, "DCGM_FI_DEV_MEMORY_CLOCK_HERTZ"},
    {METRIC_MEMORY_TEMPERATURE, "DCGM_FI_DEV_MEMORY_TEMP", 1, "DCGM_FI_DEV_MEMORY_TEMP_CELSIUS"},
    {METRIC_TEMPERATURE, "DCGM_FI_DEV_GPU_TEMP", 1, "DCGM_FI_DEV_GPU_TEMP_CELSIUS"},
    {METRIC_POWER, "DCGM_FI_DEV_POWER_USAGE", 1, "DCGM_FI_DEV_BOARD_POWER_WATTS"},
    {METRIC_ENERGY, "DCGM_FI_DEV_TOTAL_ENERGY_CONSUMPTION", 1e3,
     "DCGM_FI_DEV_GPU_ENERGY_JOULES_TOTAL"},
    {METRIC_BUSY, "DCGM_FI_DEV_GPU_UTIL", 100, "DCGM_FI_DEV_GPU_UTIL_RATIO"},
    {METRIC_MEMORY_BUSY, "DCGM_FI_DEV_MEM_COPY_UTIL", 100, "DCGM_FI_DEV_MEMORY_UTIL_RATIO"},
    {METRIC_MEMORY_USED, "DCGM_FI_DEV_FB_USED", PER_MIB, "DCGM_FI_DEV_FB_USED_BYTES"},
    {METRIC_MEMORY_TOTAL, NULL, 0, "DCGM_FI_DEV_FB_CAPACITY_BYTES"},
    {METRIC_PCIE_TX, "DCGM_FI_PROF_PCIE_TX_BYTES", 1, "DCGM_FI_PROF_PCIE_TX_BYTES_PER_SECOND"},
    {METRIC_PCIE_RX, "DCGM_FI_PROF_PCIE_RX_BYTES", 1, "DCGM_FI_PROF_PCIE_RX_BYTES_PER_SECOND"},
    {METRIC_PCIE_REPLAYS, "DCGM_FI_DEV_PCIE_REPLAY_COUNTER", 1, "DCGM_FI_DEV_PCIE_REPLAY_TOTAL"},
    {METRIC_REMAP_FAILED, "DCGM_FI_DEV_ROW_REMAP_FAILURE", 1, "DCGM_FI_DEV_ROW_REMAP_FAILED"},
};

/* As NVML writes it: in capitals, with a domain of eight digits. */
static void labels_add_pci(struct buffer *labels, const char *pci)
{
    if (!pci)
        return;
    char text[32];
    int missing = 8 - (int)MIN(strcspn(pci, ":"), 8);
    snprintf(text, sizeof(text), "%.*s%s", missing, "00000000", pci);
    for (char *letter = text; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    labels_add(labels, "pci_bus_id", text);
}

/* dcgm-exporter's releases differ on the host's and the driver's label, so both are given. */
static void labels_set_dcgm(const struct snapshot_gpu *gpu, const char *host, struct buffer *labels)
{
    const struct gpu_record *record = gpu->record;
    const char *slash = record->node ? strrchr(record->node, '/') : NULL;

    buffer_clear(labels);
    labels_add_number(labels, "gpu", gpu->index.value);
    labels_add(labels, "UUID", record->id);
    labels_add_pci(labels, record->pci);
    labels_add(labels, "device", slash ? slash + 1 : NULL);
    labels_add(labels, "modelName", record->name);
    labels_add(labels, "Hostname", host);
    labels_add(labels, "hostname", host);
    labels_add(labels, "DCGM_FI_DRIVER_VERSION", record->driver);
    labels_add(labels, "DCGM_FI_SYSTEM_DRIVER_VERSION", record->driver);
    labels_add(labels, "simulated", text_equal(record->vendor, "sim") ? "true" : NULL);
}

static void page_add_alias(const struct page *page, const char *name, enum metric metric,
                           double factor)
{
    bool is_energy = metric == METRIC_ENERGY;
    struct family family = {page->out, name, is_energy ? ENERGY_HELP : catalogue[metric].summary,
                            .counter = catalogue[metric].kind == KIND_TOTAL};
    if (name)
        page_add_metric(page, &family, metric, factor);
}

static void page_add_xid(const struct page *page, const char *name)
{
    struct family family = {page->out, name, .help = "The code of the latest XID error"};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
        const struct snapshot_gpu *gpu = &page->snapshot->gpus.items[i];
        family_add(&family, &page->labels[i], gpu->xid.set ? (double)gpu->xid.value : NAN);
    }
}

/* Unlike dcgm-exporter's, this figure includes what the driver reserves. */
static void page_add_free_memory(const struct page *page, const char *name, double factor)
{
    struct family family = {page->out, name, .help = "Device memory that is not allocated"};
    for (size_t i = 0; i < page->snapshot->gpus.count; i++) {
        struct snapshot_gpu *gpu = &page->snapshot->gpus.items[i];
        double bytes = snapshot_gpu_value(gpu, METRIC_MEMORY_TOTAL, page->now) -
                       snapshot_gpu_value(gpu, METRIC_MEMORY_USED, page->now);
        family_add(&family, &page->labels[i], bytes * factor);
    }
}

void page_add_dcgm(const struct page *page)
{
    const struct snapshot *snapshot = page->snapshot;
    for (size_t i = 0; i < snapshot->gpus.count; i++) {
        const struct snapshot_gpu *gpu = &snapshot->gpus.items[i];
        const struct pod_tenant *sole = pod_use_sole_tenant(&gpu->pod_use, snapshot->gauges.time);
        labels_set_dcgm(gpu, snapshot->status->host, &page->labels[i]);
        if (sole)
            labels_add_pod(&page->labels[i], sole);
    }

    for (const struct dcgm_series *alias = aliases; alias < aliases + COUNT_OF(aliases); alias++) {
        page_add_alias(page, alias->old_name, alias->metric, alias->old_factor);
        page_add_alias(page, alias->new_name, alias->metric, 1);
    }
    page_add_free_memory(page, "DCGM_FI_DEV_FB_FREE", PER_MIB);
    page_add_free_memory(page, "DCGM_FI_DEV_FB_FREE_BYTES", 1);
    page_add_xid(page, "DCGM_FI_DEV_XID_ERRORS");
    page_add_xid(page, "DCGM_FI_DEV_XID_ERROR");
    page_add_counter(page, "DCGM_FI_PROF_SM_ACTIVE", COUNTER_COMPUTE_ACTIVE);
    page_add_counter(page, "DCGM_FI_PROF_SM_OCCUPANCY", COUNTER_COMPUTE_OCCUPANCY);
    page_add_counter(page, "DCGM_FI_PROF_PIPE_TENSOR_ACTIVE", COUNTER_MATRIX_ACTIVE);
    page_add_counter(page, "DCGM_FI_PROF_TENSOR_UTIL_RATIO", COUNTER_MATRIX_ACTIVE);
    page_add_counter(page, "DCGM_FI_PROF_DRAM_ACTIVE", COUNTER_MEMORY_THROUGHPUT);
    page_add_counter(page, "DCGM_FI_PROF_DRAM_UTIL_RATIO", COUNTER_MEMORY_THROUGHPUT);
}
