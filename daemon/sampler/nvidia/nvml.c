#include "daemon/sampler/nvidia/nvml.h"

#include "daemon/sampler/library.h"
#include "proto/base/array.h"

static const char *const files[] = {
    "libnvidia-ml.so.1",
    "/usr/local/nvidia/lib64/libnvidia-ml.so.1", /* in containers on Kubernetes */
    "/usr/lib/wsl/lib/libnvidia-ml.so.1",
    NULL,
};

static const struct symbol symbols[] = {
    SYMBOL_REQUIRED(nvml, init, "nvmlInit_v2"),
    SYMBOL_REQUIRED(nvml, error_string, "nvmlErrorString"),
    SYMBOL_OPTIONAL(nvml, driver_version, "nvmlSystemGetDriverVersion"),
    SYMBOL_REQUIRED(nvml, count, "nvmlDeviceGetCount_v2"),
    SYMBOL_REQUIRED(nvml, handle, "nvmlDeviceGetHandleByIndex_v2"),
    SYMBOL_OPTIONAL(nvml, handle_by_pci, "nvmlDeviceGetHandleByPciBusId_v2"),
    SYMBOL_OPTIONAL(nvml, uuid, "nvmlDeviceGetUUID"),
    SYMBOL_OPTIONAL(nvml, name, "nvmlDeviceGetName"),
    SYMBOL_OPTIONAL(nvml, pci, "nvmlDeviceGetPciInfo_v3"),
    SYMBOL_OPTIONAL(nvml, pci, "nvmlDeviceGetPciInfo_v2"),
    SYMBOL_OPTIONAL(nvml, minor_number, "nvmlDeviceGetMinorNumber"),
    SYMBOL_OPTIONAL(nvml, capability, "nvmlDeviceGetCudaComputeCapability"),
    SYMBOL_OPTIONAL(nvml, mig_mode, "nvmlDeviceGetMigMode"),
    SYMBOL_OPTIONAL(nvml, mig_count, "nvmlDeviceGetMaxMigDeviceCount"),
    SYMBOL_OPTIONAL(nvml, mig_handle, "nvmlDeviceGetMigDeviceHandleByIndex"),
    SYMBOL_OPTIONAL(nvml, mig_instance, "nvmlDeviceGetGpuInstanceId"),
    SYMBOL_OPTIONAL(nvml, samples, "nvmlDeviceGetSamples"),
    SYMBOL_OPTIONAL(nvml, fields, "nvmlDeviceGetFieldValues"),
    SYMBOL_OPTIONAL(nvml, power, "nvmlDeviceGetPowerUsage"),
    SYMBOL_OPTIONAL(nvml, power_limit, "nvmlDeviceGetEnforcedPowerLimit"),
    SYMBOL_OPTIONAL(nvml, energy, "nvmlDeviceGetTotalEnergyConsumption"),
    SYMBOL_OPTIONAL(nvml, utilization, "nvmlDeviceGetUtilizationRates"),
    SYMBOL_OPTIONAL(nvml, memory, "nvmlDeviceGetMemoryInfo"),
    SYMBOL_OPTIONAL(nvml, memory_v2, "nvmlDeviceGetMemoryInfo_v2"),
    SYMBOL_OPTIONAL(nvml, temperature, "nvmlDeviceGetTemperature"),
    SYMBOL_OPTIONAL(nvml, temperature_v, "nvmlDeviceGetTemperatureV"),
    SYMBOL_OPTIONAL(nvml, clock, "nvmlDeviceGetClockInfo"),
    SYMBOL_OPTIONAL(nvml, clock_reasons, "nvmlDeviceGetCurrentClocksEventReasons"),
    SYMBOL_OPTIONAL(nvml, clock_reasons, "nvmlDeviceGetCurrentClocksThrottleReasons"),
    SYMBOL_OPTIONAL(nvml, pcie_throughput, "nvmlDeviceGetPcieThroughput"),
    SYMBOL_OPTIONAL(nvml, pcie_width, "nvmlDeviceGetCurrPcieLinkWidth"),
    SYMBOL_OPTIONAL(nvml, pcie_width_max, "nvmlDeviceGetMaxPcieLinkWidth"),
    SYMBOL_OPTIONAL(nvml, pcie_generation, "nvmlDeviceGetCurrPcieLinkGeneration"),
    SYMBOL_OPTIONAL(nvml, pcie_generation_max, "nvmlDeviceGetMaxPcieLinkGeneration"),
    SYMBOL_OPTIONAL(nvml, link_state, "nvmlDeviceGetNvLinkState"),
    SYMBOL_OPTIONAL(nvml, event_set_create, "nvmlEventSetCreate"),
    SYMBOL_OPTIONAL(nvml, event_register, "nvmlDeviceRegisterEvents"),
    SYMBOL_OPTIONAL(nvml, event_wait, "nvmlEventSetWait_v2"),
    SYMBOL_OPTIONAL(nvml, event_wait, "nvmlEventSetWait"),
    SYMBOL_OPTIONAL(nvml, process_load, "nvmlDeviceGetProcessUtilization"),
    SYMBOL_OPTIONAL(nvml, gpm_support, "nvmlGpmQueryDeviceSupport"),
    SYMBOL_OPTIONAL(nvml, gpm_alloc, "nvmlGpmSampleAlloc"),
    SYMBOL_OPTIONAL(nvml, gpm_free, "nvmlGpmSampleFree"),
    SYMBOL_OPTIONAL(nvml, gpm_sample, "nvmlGpmSampleGet"),
    SYMBOL_OPTIONAL(nvml, gpm_mig_sample, "nvmlGpmMigSampleGet"),
    SYMBOL_OPTIONAL(nvml, gpm_metrics, "nvmlGpmMetricsGet"),

    /* The second version comes first: it does all we need. */
    SYMBOL_OPTIONAL(nvml, processes[PROCESSES_COMPUTE], "nvmlDeviceGetComputeRunningProcesses_v2"),
    SYMBOL_OPTIONAL(nvml, processes[PROCESSES_COMPUTE], "nvmlDeviceGetComputeRunningProcesses_v3"),
    SYMBOL_OPTIONAL(nvml, processes_v1[PROCESSES_COMPUTE], "nvmlDeviceGetComputeRunningProcesses"),
    SYMBOL_OPTIONAL(nvml, processes[PROCESSES_GRAPHICS],
                    "nvmlDeviceGetGraphicsRunningProcesses_v2"),
    SYMBOL_OPTIONAL(nvml, processes[PROCESSES_GRAPHICS],
                    "nvmlDeviceGetGraphicsRunningProcesses_v3"),
    SYMBOL_OPTIONAL(nvml, processes_v1[PROCESSES_GRAPHICS],
                    "nvmlDeviceGetGraphicsRunningProcesses"),
    SYMBOL_OPTIONAL(nvml, processes[PROCESSES_MPS], "nvmlDeviceGetMPSComputeRunningProcesses_v2"),
    SYMBOL_OPTIONAL(nvml, processes[PROCESSES_MPS], "nvmlDeviceGetMPSComputeRunningProcesses_v3"),
    SYMBOL_OPTIONAL(nvml, processes_v1[PROCESSES_MPS], "nvmlDeviceGetMPSComputeRunningProcesses"),
};

int nvml_load(struct nvml *nvml, struct buffer *why)
{
    return library_load(&(struct library){files, symbols, COUNT_OF(symbols)}, nvml, why);
}

const char *nvml_explain(const struct nvml *nvml, enum nv_status status)
{
    switch (status) {
    case NV_ERROR_NOT_SUPPORTED:
        return "this GPU does not report it";
    case NV_ERROR_NO_PERMISSION:
        return "the NVIDIA driver denies this user access; run gpureeld as the system service";
    case NV_ERROR_DRIVER_NOT_LOADED:
        return "the NVIDIA kernel driver is not loaded; load it with: modprobe nvidia";
    case NV_ERROR_FUNCTION_NOT_FOUND:
    case NV_ERROR_ARGUMENT_VERSION_MISMATCH:
        return "this NVIDIA driver lacks the call; install a newer one";
    case NV_ERROR_GPU_IS_LOST:
        return "the GPU has fallen off the bus; reset it or reboot";
    case NV_ERROR_RESET_REQUIRED:
        return "the GPU needs a reset; run: nvidia-smi --gpu-reset";
    case NV_ERROR_LIB_RM_VERSION_MISMATCH:
        return "the NVIDIA library and kernel driver differ in version; reboot to finish the "
               "upgrade";
    default:
        return nvml->error_string(status);
    }
}
