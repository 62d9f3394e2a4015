/* What a driver from before MIG has, but for its fields. */
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "proto/base/clock.h"
#include "tests/fakes/nvml/library.h"

#define RING_SAMPLES 119
#define RING_CHANGES_MAX 16
#define LOADS_MAX 16

/* The driver measures the load this often, and keeps so many of those samples. */
#define LOAD_PERIOD_NS (200 * NS_PER_MS)
#define LOAD_SAMPLES 72
#define EVENT_POLL_MS 50

struct nvmlEventSet_st {
    atomic_uint registered; /* a bit for each GPU */
    uint64_t delivered;
};

nvmlReturn_t nvmlSystemGetDriverVersion(char *version, unsigned size)
{
    return fake_get_text(FAKE_SYSTEM, __func__, "driver", version, size);
}

nvmlReturn_t nvmlDeviceGetUUID(nvmlDevice_t device, char *uuid, unsigned size)
{
    char key[16] = "uuid";
    if (fake_part(device))
        snprintf(key, sizeof(key), "mig%u", fake_part(device) - 1);
    return fake_get_text(fake_gpu(device), __func__, key, uuid, size);
}

nvmlReturn_t nvmlDeviceGetName(nvmlDevice_t device, char *name, unsigned size)
{
    return fake_get_text(fake_gpu(device), __func__, fake_part(device) ? "mig_name" : "name", name,
                         size);
}

nvmlReturn_t nvmlDeviceGetMinorNumber(nvmlDevice_t device, unsigned *minor)
{
    return fake_get_narrow(device, __func__, "minor", minor);
}

nvmlReturn_t nvmlDeviceGetCudaComputeCapability(nvmlDevice_t device, int *major, int *minor)
{
    unsigned both;
    nvmlReturn_t status = fake_get_narrow(device, __func__, "capability", &both);
    *major = both / 10;
    *minor = both % 10;
    return status;
}

/* The time of the ring's last sample before `time`. `paces` has the first period, and then pairs of
 * a time and the period from then on, all in microseconds. */
static uint64_t ring_sample_before(const uint64_t *paces, size_t count, uint64_t time)
{
    size_t at = (count - 1) / 2 * 2;
    while (at > 0 && (time - 1) / paces[at] * paces[at] < paces[at - 1]) {
        time = MIN(time, paces[at - 1]);
        at -= 2;
    }
    return (time - 1) / paces[at] * paces[at];
}

/* Like the real ring, it stamps a sample a microsecond differently from one read to the next. */
nvmlReturn_t nvmlDeviceGetSamples(nvmlDevice_t device, nvmlSamplingType_t kind,
                                  unsigned long long since, nvmlValueType_t *type, unsigned *count,
                                  nvmlSample_t *samples)
{
    static _Thread_local unsigned reads;
    unsigned milliwatts = 0;
    uint64_t paces[1 + 2 * RING_CHANGES_MAX], age = 0, times[RING_SAMPLES];
    size_t pace_count =
        fake_numbers(fake_gpu(device), "ring_period_us", paces, 1 + 2 * RING_CHANGES_MAX);
    nvmlReturn_t status = fake_get_narrow(device, __func__, "ring_mw", &milliwatts);
    if (status != NVML_SUCCESS || kind != NVML_TOTAL_POWER_SAMPLES || pace_count == 0)
        return status ?: NVML_ERROR_NOT_SUPPORTED;
    if (!count || (samples && *count == 0))
        return NVML_ERROR_INVALID_ARGUMENT;
    *type = NVML_VALUE_TYPE_UNSIGNED_INT;
    if (!samples) {
        *count = RING_SAMPLES;
        return NVML_SUCCESS;
    }

    fake_numbers(fake_gpu(device), "ring_age_us", &age, 1);
    uint64_t time = clock_read(CLOCK_REALTIME) / NS_PER_US - age;
    for (size_t i = RING_SAMPLES; i-- > 0;)
        times[i] = time = ring_sample_before(paces, pace_count, time);
    unsigned filled = 0, jitter = reads++ % 2;
    for (size_t i = 0; i < RING_SAMPLES && filled < *count; i++)
        if (times[i] - jitter > since)
            samples[filled++] = (nvmlSample_t){times[i] - jitter, {.uiVal = milliwatts}};
    *count = filled;
    return filled > 0 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlDeviceGetPowerUsage(nvmlDevice_t device, unsigned *milliwatts)
{
    return fake_get_narrow(device, __func__, "average_mw", milliwatts);
}

nvmlReturn_t nvmlDeviceGetEnforcedPowerLimit(nvmlDevice_t device, unsigned *milliwatts)
{
    return fake_get_narrow(device, __func__, "limit_mw", milliwatts);
}

nvmlReturn_t nvmlDeviceGetTotalEnergyConsumption(nvmlDevice_t device,
                                                 unsigned long long *millijoules)
{
    unsigned long long milliwatts = 0;
    nvmlReturn_t status = fake_get(device, __func__, "energy_mw", &milliwatts);
    *millijoules = (uint64_t)((double)clock_now() / NS_PER_S * (double)milliwatts);
    return status;
}

nvmlReturn_t nvmlDeviceGetUtilizationRates(nvmlDevice_t device, nvmlUtilization_t *rates)
{
    uint64_t memory = 0;
    fake_numbers(fake_gpu(device), "memory_busy", &memory, 1);
    rates->memory = memory;
    int64_t end = clock_now() / LOAD_PERIOD_NS * LOAD_PERIOD_NS;
    nvmlReturn_t status = fake_get_narrow(device, __func__, "busy", &rates->gpu);
    rates->gpu = (unsigned)(rates->gpu * fake_duty(fake_gpu(device), end - LOAD_PERIOD_NS, end));
    return status;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo(nvmlDevice_t device, nvmlMemory_t *memory)
{
    uint64_t used = 0, reserved = 0;
    unsigned part = fake_part(device);
    nvmlReturn_t status = fake_get(device, __func__, part ? "mig_total" : "total", &memory->total);
    if (part) {
        used = fake_of_instance(fake_gpu(device), "mig_used", part);
    } else {
        fake_numbers(fake_gpu(device), "used", &used, 1);
        fake_numbers(fake_gpu(device), "reserved", &reserved, 1);
    }
    memory->used = used + reserved;
    memory->free = memory->total - memory->used;
    return status;
}

nvmlReturn_t nvmlDeviceGetTemperature(nvmlDevice_t device, nvmlTemperatureSensors_t sensor,
                                      unsigned *degrees)
{
    if (sensor != NVML_TEMPERATURE_GPU)
        return NVML_ERROR_INVALID_ARGUMENT;
    return fake_get_narrow(device, __func__, "temperature", degrees);
}

nvmlReturn_t nvmlDeviceGetClockInfo(nvmlDevice_t device, nvmlClockType_t domain,
                                    unsigned *megahertz)
{
    if (domain != NVML_CLOCK_SM && domain != NVML_CLOCK_MEM)
        return NVML_ERROR_INVALID_ARGUMENT;
    return fake_get_narrow(device, __func__, domain == NVML_CLOCK_SM ? "sm_mhz" : "memory_mhz",
                           megahertz);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksThrottleReasons(nvmlDevice_t device,
                                                       unsigned long long *reasons)
{
    return fake_get(device, __func__, "reasons", reasons);
}

nvmlReturn_t nvmlDeviceGetPcieThroughput(nvmlDevice_t device, nvmlPcieUtilCounter_t counter,
                                         unsigned *kilobytes)
{
    if (counter != NVML_PCIE_UTIL_RX_BYTES && counter != NVML_PCIE_UTIL_TX_BYTES)
        return NVML_ERROR_INVALID_ARGUMENT;
    return fake_get_narrow(device, __func__,
                           counter == NVML_PCIE_UTIL_RX_BYTES ? "rx_kib" : "tx_kib", kilobytes);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkWidth(nvmlDevice_t device, unsigned *lanes)
{
    return fake_get_narrow(device, __func__, "pcie_width", lanes);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkWidth(nvmlDevice_t device, unsigned *lanes)
{
    return fake_get_narrow(device, __func__, "pcie_width_max", lanes);
}

nvmlReturn_t nvmlDeviceGetCurrPcieLinkGeneration(nvmlDevice_t device, unsigned *generation)
{
    return fake_get_narrow(device, __func__, "pcie_generation", generation);
}

nvmlReturn_t nvmlDeviceGetMaxPcieLinkGeneration(nvmlDevice_t device, unsigned *generation)
{
    return fake_get_narrow(device, __func__, "pcie_generation_max", generation);
}

nvmlReturn_t nvmlDeviceGetNvLinkState(nvmlDevice_t device, unsigned link, nvmlEnableState_t *state)
{
    FAKE_ENTER(fake_gpu(device));
    uint64_t states[NVML_NVLINK_MAX_LINKS];
    if (link >= NVML_NVLINK_MAX_LINKS)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (link >= fake_numbers(fake_gpu(device), "links", states, NVML_NVLINK_MAX_LINKS))
        return NVML_ERROR_NOT_SUPPORTED;
    *state = states[link] ? NVML_FEATURE_ENABLED : NVML_FEATURE_DISABLED;
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses(nvmlDevice_t device, unsigned *count,
                                                  nvmlProcessInfo_v1_t *processes)
{
    nvmlProcessInfo_t *wide = calloc(*count + 1, sizeof(*wide));
    if (!wide)
        return NVML_ERROR_MEMORY;
    nvmlReturn_t status = fake_processes(device, __func__, "compute", count, wide);
    for (unsigned i = 0; status == NVML_SUCCESS && i < *count; i++)
        processes[i] = (nvmlProcessInfo_v1_t){wide[i].pid, wide[i].usedGpuMemory};
    free(wide);
    return status;
}

/* Gives each process that worked once, with its mean over the driver's samples after `since`. */
nvmlReturn_t nvmlDeviceGetProcessUtilization(nvmlDevice_t device,
                                             nvmlProcessUtilizationSample_t *loads, unsigned *count,
                                             unsigned long long since)
{
    int gpu = fake_gpu(device);
    FAKE_ENTER(gpu);
    uint64_t mig = 0, pairs[2 * LOADS_MAX];
    if (fake_numbers(gpu, "mig", &mig, 1) && mig)
        return NVML_ERROR_NOT_SUPPORTED;
    if (!loads || *count < LOAD_SAMPLES) {
        *count = LOAD_SAMPLES;
        return NVML_ERROR_INSUFFICIENT_SIZE;
    }

    int64_t offset = clock_read(CLOCK_REALTIME) - clock_now();
    int64_t end = clock_now() / LOAD_PERIOD_NS * LOAD_PERIOD_NS;
    int64_t start = MAX(((int64_t)since * NS_PER_US - offset) / LOAD_PERIOD_NS * LOAD_PERIOD_NS,
                        end - LOAD_SAMPLES * LOAD_PERIOD_NS);
    size_t listed = start < end ? fake_numbers(gpu, "load", pairs, 2 * LOADS_MAX) / 2 : 0;
    *count = 0;
    for (size_t i = 0; i < listed; i++) {
        unsigned percent = (unsigned)((double)pairs[2 * i + 1] * fake_duty(gpu, start, end));
        if (percent > 0)
            loads[(*count)++] = (nvmlProcessUtilizationSample_t){
                pairs[2 * i], (end + offset) / NS_PER_US, .smUtil = percent};
    }
    return *count > 0 ? NVML_SUCCESS : NVML_ERROR_NOT_FOUND;
}

nvmlReturn_t nvmlEventSetCreate(nvmlEventSet_t *set)
{
    static struct nvmlEventSet_st only;
    *set = &only;
    return fake_call(FAKE_SYSTEM, __func__);
}

nvmlReturn_t nvmlDeviceRegisterEvents(nvmlDevice_t device, unsigned long long types,
                                      nvmlEventSet_t set)
{
    FAKE_ENTER(fake_gpu(device));
    if (types & nvmlEventTypeXidCriticalError)
        set->registered |= 1u << fake_gpu(device);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlEventSetWait(nvmlEventSet_t set, nvmlEventData_t *event, unsigned timeout_ms)
{
    FAKE_ENTER(FAKE_SYSTEM);
    for (unsigned waited = 0; waited <= timeout_ms; waited += EVENT_POLL_MS) {
        uint64_t xid[3]; /* serial number, GPU, code */
        if (fake_numbers(FAKE_SYSTEM, "xid", xid, 3) == 3 && xid[0] != set->delivered &&
            (set->registered & 1u << xid[1])) {
            set->delivered = xid[0];
            event->device = fake_handle(xid[1], 0);
            event->eventType = nvmlEventTypeXidCriticalError;
            event->eventData = xid[2];
            return NVML_SUCCESS;
        }
        usleep(EVENT_POLL_MS * 1000);
    }
    return NVML_ERROR_TIMEOUT;
}
