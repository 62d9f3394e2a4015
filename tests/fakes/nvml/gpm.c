/* GPM, and the call by which a sampler of counters finds its GPU. */
#include <stdlib.h>

#include "proto/base/clock.h"
#include "tests/fakes/nvml/library.h"

struct nvmlGpmSample_st {
    int gpu;
    unsigned instance; /* of MIG; 0 for the whole GPU */
    int64_t update;    /* the time of the latest before it was taken; 0 until then */
};

nvmlReturn_t nvmlDeviceGetHandleByPciBusId_v2(const char *pci, nvmlDevice_t *device)
{
    int gpu = fake_gpu_at(pci);
    return gpu < 0 ? NVML_ERROR_NOT_FOUND : fake_open(gpu, __func__, device);
}

nvmlReturn_t nvmlGpmQueryDeviceSupport(nvmlDevice_t device, nvmlGpmSupport_t *support)
{
    FAKE_ENTER(fake_gpu(device));
    if (support->version != NVML_GPM_SUPPORT_VERSION)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    support->isSupportedDevice = fake_numbers(fake_gpu(device), "gpm", &(uint64_t){0}, 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleAlloc(nvmlGpmSample_t *sample)
{
    *sample = calloc(1, sizeof(**sample));
    return *sample ? NVML_SUCCESS : NVML_ERROR_MEMORY;
}

nvmlReturn_t nvmlGpmSampleFree(nvmlGpmSample_t sample)
{
    free(sample);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmSampleGet(nvmlDevice_t device, nvmlGpmSample_t sample)
{
    FAKE_ENTER(fake_gpu(device));
    uint64_t period_ms = 100;
    if (!fake_numbers(fake_gpu(device), "gpm", &(uint64_t){0}, 1))
        return NVML_ERROR_NOT_SUPPORTED;
    fake_numbers(fake_gpu(device), "gpm_period_ms", &period_ms, 1);
    sample->gpu = fake_gpu(device);
    sample->instance = 0;
    sample->update = clock_now() / NS_PER_MS / (int64_t)period_ms * (int64_t)period_ms * NS_PER_MS;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlGpmMigSampleGet(nvmlDevice_t device, unsigned instance, nvmlGpmSample_t sample)
{
    FAKE_ENTER(fake_gpu(device));
    nvmlReturn_t status = fake_part(device) || !instance ? NVML_ERROR_INVALID_ARGUMENT
                                                         : nvmlGpmSampleGet(device, sample);
    sample->instance = instance;
    return status;
}

/* PCIe traffic is in MiB a second, and the rest in percent. */
static double metric_value(int gpu, unsigned id)
{
    uint64_t number = 0;
    bool rx = id == NVML_GPM_METRIC_PCIE_RX_PER_SEC, tx = id == NVML_GPM_METRIC_PCIE_TX_PER_SEC;
    fake_numbers(gpu, rx ? "rx_kib" : tx ? "tx_kib" : "gpm", &number, 1);
    return (double)number / (rx || tx ? 1024 : 1);
}

/* As the real one, it gives success and zeros if no update fell between the samples. */
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *query)
{
    if (query->version != NVML_GPM_METRICS_GET_VERSION)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    int gpu = query->sample2->gpu;
    int64_t start = query->sample1->update, end = query->sample2->update;
    if (start == 0 || start > end || query->sample1->gpu != gpu ||
        query->numMetrics > NVML_GPM_METRIC_MAX)
        return NVML_ERROR_INVALID_ARGUMENT;

    double share = start < end ? fake_duty(gpu, start, end) : 0;
    for (nvmlGpmMetric_t *metric = query->metrics; metric < query->metrics + query->numMetrics;
         metric++) {
        bool known = metric->metricId > 0 && metric->metricId < NVML_GPM_METRIC_MAX;
        metric->nvmlReturn = known ? NVML_SUCCESS : NVML_ERROR_INVALID_ARGUMENT;
        unsigned instance = query->sample2->instance;
        metric->value = share * (instance ? (double)fake_of_instance(gpu, "mig_busy", instance)
                                          : metric_value(gpu, metric->metricId));
    }
    return NVML_SUCCESS;
}
