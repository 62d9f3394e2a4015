/* What a current driver has besides. */
#include <limits.h>
#include <stdio.h>

#include "proto/base/clock.h"
#include "tests/fakes/nvml/library.h"

#define MIG_DEVICES_MAX 7

nvmlReturn_t nvmlInitWithFlags(unsigned flags)
{
    if (flags & ~(NVML_INIT_FLAG_NO_GPUS | NVML_INIT_FLAG_NO_ATTACH))
        return NVML_ERROR_INVALID_ARGUMENT;
    return fake_start(!(flags & NVML_INIT_FLAG_NO_ATTACH));
}

nvmlReturn_t nvmlShutdown(void)
{
    FAKE_ENTER(FAKE_SYSTEM);
    fake_shut_down();
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMigMode(nvmlDevice_t device, unsigned *current, unsigned *pending)
{
    nvmlReturn_t status = fake_get_narrow(device, __func__, "mig", current);
    *pending = *current;
    return status;
}

nvmlReturn_t nvmlDeviceGetMaxMigDeviceCount(nvmlDevice_t device, unsigned *count)
{
    *count = MIG_DEVICES_MAX;
    return fake_call(fake_gpu(device), __func__);
}

nvmlReturn_t nvmlDeviceGetMigDeviceHandleByIndex(nvmlDevice_t device, unsigned index,
                                                 nvmlDevice_t *part)
{
    FAKE_ENTER(fake_gpu(device));
    char key[16], uuid[FAKE_TEXT_MAX];
    if (index >= MIG_DEVICES_MAX)
        return NVML_ERROR_INVALID_ARGUMENT;
    snprintf(key, sizeof(key), "mig%u", index);
    if (!fake_text(fake_gpu(device), key, uuid, sizeof(uuid)))
        return NVML_ERROR_NOT_FOUND;
    *part = fake_handle(fake_gpu(device), index + 1);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetGpuInstanceId(nvmlDevice_t device, unsigned *id)
{
    FAKE_ENTER(fake_gpu(device));
    *id = fake_part(device);
    return *id ? NVML_SUCCESS : NVML_ERROR_NOT_SUPPORTED;
}

/* The setting that holds a field, or NULL for a field or scope that the driver does not know. */
static const char *field_key(const nvmlFieldValue_t *field)
{
    bool gpu = field->scopeId == NVML_POWER_SCOPE_GPU;
    bool module = field->scopeId == NVML_POWER_SCOPE_MODULE;
    switch (field->fieldId) {
    case NVML_FI_DEV_MEMORY_TEMP:
        return "memory_temperature";
    case NVML_FI_DEV_PCIE_REPLAY_COUNTER:
        return "replays";
    case NVML_FI_DEV_POWER_AVERAGE:
        return gpu ? "average_mw" : module ? "module_mw" : NULL;
    case NVML_FI_DEV_POWER_INSTANT:
        return gpu ? "instant_mw" : module ? "module_mw" : NULL;
    case NVML_FI_DEV_POWER_CURRENT_LIMIT:
        return gpu ? "limit_mw" : module ? "module_limit_mw" : NULL;
    case NVML_FI_DEV_PCIE_COUNT_RX_BYTES:
        return "rx_kib";
    case NVML_FI_DEV_PCIE_COUNT_TX_BYTES:
        return "tx_kib";
    case NVML_FI_DEV_ECC_SBE_VOL_TOTAL:
        return "ecc_corrected";
    case NVML_FI_DEV_ECC_DBE_VOL_TOTAL:
        return "ecc_uncorrected";
    case NVML_FI_DEV_RETIRED_SBE:
        return "pages_corrected";
    case NVML_FI_DEV_RETIRED_DBE:
        return "pages_uncorrected";
    case NVML_FI_DEV_RETIRED_PENDING:
        return "pages_pending";
    case NVML_FI_DEV_REMAPPED_COR:
        return "rows_corrected";
    case NVML_FI_DEV_REMAPPED_UNC:
        return "rows_uncorrected";
    case NVML_FI_DEV_REMAPPED_PENDING:
        return "rows_pending";
    case NVML_FI_DEV_REMAPPED_FAILURE:
        return "rows_failure";
    case NVML_FI_DEV_GET_GPU_RECOVERY_ACTION:
        return "recovery_action";
    default:
        return NULL;
    }
}

/* The setting that lists a field's value for each link, or NULL for a field of another kind. */
static const char *link_field_key(unsigned field_id)
{
    switch (field_id) {
    case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_TX:
        return "link_tx_kib";
    case NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX:
        return "link_rx_kib";
    case NVML_FI_DEV_NVLINK_ERROR_DL_REPLAY:
        return "link_replays";
    case NVML_FI_DEV_NVLINK_ERROR_DL_RECOVERY:
        return "link_recoveries";
    case NVML_FI_DEV_NVLINK_COUNT_RCV_ERRORS:
        return "link5_errors";
    case NVML_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS:
        return "link5_recoveries";
    default:
        return NULL;
    }
}

/* The scope is a link. Only traffic can be asked of all links at once. */
static nvmlReturn_t link_field_fill(int gpu, nvmlFieldValue_t *field)
{
    uint64_t values[NVML_NVLINK_MAX_LINKS];
    size_t count = fake_numbers(gpu, link_field_key(field->fieldId), values, NVML_NVLINK_MAX_LINKS);
    bool traffic = field->fieldId <= NVML_FI_DEV_NVLINK_THROUGHPUT_DATA_RX;
    bool all = traffic && field->scopeId == UINT_MAX;
    if (!all && field->scopeId >= NVML_NVLINK_MAX_LINKS)
        return NVML_ERROR_INVALID_ARGUMENT;
    if (count == 0 || (!all && field->scopeId >= count))
        return NVML_ERROR_NOT_SUPPORTED;

    double sum = 0;
    for (size_t link = 0; link < count; link++)
        sum += all || link == field->scopeId ? (double)values[link] : 0;
    field->valueType = NVML_VALUE_TYPE_UNSIGNED_LONG_LONG;
    field->value.ullVal = (uint64_t)(traffic ? sum * (double)clock_now() / NS_PER_S : sum);
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetFieldValues(nvmlDevice_t device, int count, nvmlFieldValue_t *fields)
{
    int gpu = fake_gpu(device);
    FAKE_ENTER(gpu);
    for (nvmlFieldValue_t *field = fields; field < fields + count; field++) {
        if (link_field_key(field->fieldId)) {
            field->nvmlReturn = link_field_fill(gpu, field);
            continue;
        }
        uint64_t value = 0;
        const char *key = field_key(field);
        field->nvmlReturn = !key                                ? NVML_ERROR_INVALID_ARGUMENT
                            : fake_numbers(gpu, key, &value, 1) ? NVML_SUCCESS
                                                                : NVML_ERROR_NOT_SUPPORTED;
        int64_t now = clock_now();
        if (field->fieldId == NVML_FI_DEV_PCIE_COUNT_TX_BYTES ||
            field->fieldId == NVML_FI_DEV_PCIE_COUNT_RX_BYTES)
            value =
                (uint64_t)((double)now / NS_PER_S * fake_duty(gpu, 0, now) * 1024 * (double)value);
        field->timestamp = clock_read(CLOCK_REALTIME) / NS_PER_US;
        field->valueType = NVML_VALUE_TYPE_UNSIGNED_INT;
        field->value.ullVal = UINT64_MAX; /* nothing clears the rest of the union */
        field->value.uiVal = value;
    }
    return NVML_SUCCESS;
}

nvmlReturn_t nvmlDeviceGetMemoryInfo_v2(nvmlDevice_t device, nvmlMemory_v2_t *memory)
{
    if (memory->version != nvmlMemory_v2)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    uint64_t used = 0, reserved = 0;
    nvmlReturn_t status = fake_get(device, __func__, "total", &memory->total);
    fake_numbers(fake_gpu(device), "used", &used, 1);
    fake_numbers(fake_gpu(device), "reserved", &reserved, 1);
    memory->used = used;
    memory->reserved = reserved;
    memory->free = memory->total - used - reserved;
    return status;
}

nvmlReturn_t nvmlDeviceGetTemperatureV(nvmlDevice_t device, nvmlTemperature_v1_t *query)
{
    if (query->version != nvmlTemperature_v1)
        return NVML_ERROR_ARGUMENT_VERSION_MISMATCH;
    if (query->sensorType != NVML_TEMPERATURE_GPU)
        return NVML_ERROR_INVALID_ARGUMENT;
    return fake_get_narrow(device, __func__, "temperature", (unsigned *)&query->temperature);
}

nvmlReturn_t nvmlDeviceGetCurrentClocksEventReasons(nvmlDevice_t device,
                                                    unsigned long long *reasons)
{
    return fake_get(device, __func__, "reasons", reasons);
}

nvmlReturn_t nvmlDeviceGetComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                     nvmlProcessInfo_t *processes)
{
    return fake_processes(device, __func__, "compute", count, processes);
}

nvmlReturn_t nvmlDeviceGetGraphicsRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                      nvmlProcessInfo_t *processes)
{
    return fake_processes(device, __func__, "graphics", count, processes);
}

nvmlReturn_t nvmlDeviceGetMPSComputeRunningProcesses_v3(nvmlDevice_t device, unsigned *count,
                                                        nvmlProcessInfo_t *processes)
{
    return fake_processes(device, __func__, "mps", count, processes);
}
