/* What a current driver has besides. */
#include <stdio.h>

#include "proto/base/clock.h"
#include "tests/fakes/nvml/state.h"

#define MIG_DEVICES_MAX 7

enum nv_status nvmlInit_v2(void);

enum nv_status nvmlInitWithFlags(unsigned flags)
{
    return flags & ~NV_INIT_FLAG_NO_ATTACH ? NV_ERROR_INVALID_ARGUMENT : nvmlInit_v2();
}

enum nv_status nvmlShutdown(void)
{
    return fake_enter(FAKE_SYSTEM, __func__);
}

enum nv_status nvmlDeviceGetMigMode(nv_device device, unsigned *current, unsigned *pending)
{
    enum nv_status status = fake_get_narrow(device, __func__, "mig", current);
    *pending = *current;
    return status;
}

enum nv_status nvmlDeviceGetMaxMigDeviceCount(nv_device device, unsigned *count)
{
    *count = MIG_DEVICES_MAX;
    return fake_enter(fake_gpu(device), __func__);
}

enum nv_status nvmlDeviceGetMigDeviceHandleByIndex(nv_device device, unsigned index,
                                                   nv_device *part)
{
    FAKE_ENTER(fake_gpu(device));
    char key[16], uuid[NV_DEVICE_UUID_V2_BUFFER_SIZE];
    snprintf(key, sizeof(key), "mig%u", index);
    if (!fake_text(fake_gpu(device), key, uuid, sizeof(uuid)))
        return NV_ERROR_NOT_FOUND;
    *part = fake_handle(fake_gpu(device), index + 1);
    return NV_SUCCESS;
}

static const char *field_key(unsigned id)
{
    switch (id) {
    case NV_FI_DEV_MEMORY_TEMP:
        return "memory_temperature";
    case NV_FI_DEV_POWER_INSTANT:
        return "instant_mw";
    case NV_FI_DEV_POWER_CURRENT_LIMIT:
        return "limit_mw";
    case NV_FI_DEV_PCIE_COUNT_RX_BYTES:
        return "rx_kib";
    case NV_FI_DEV_PCIE_COUNT_TX_BYTES:
        return "tx_kib";
    default:
        return "unknown";
    }
}

enum nv_status nvmlDeviceGetFieldValues(nv_device device, int count, struct nv_field *fields)
{
    FAKE_ENTER(fake_gpu(device));
    for (struct nv_field *field = fields; field < fields + count; field++) {
        uint64_t value = 0;
        bool known = fake_numbers(fake_gpu(device), field_key(field->field_id), &value, 1);
        if (field->field_id >= NV_FI_DEV_PCIE_COUNT_TX_BYTES)
            value = (uint64_t)((double)clock_now() / NS_PER_S * 1024 * (double)value);
        field->nvml_return = known ? NV_SUCCESS : NV_ERROR_NOT_SUPPORTED;
        field->value_type = NV_VALUE_TYPE_UNSIGNED_INT;
        field->value.ull_val = UINT64_MAX; /* nothing clears the rest of the union */
        field->value.ui_val = value;
    }
    return NV_SUCCESS;
}

enum nv_status nvmlDeviceGetMemoryInfo_v2(nv_device device, struct nv_memory_v2 *memory)
{
    if (memory->version != NV_VERSION(struct nv_memory_v2, 2))
        return NV_ERROR_ARGUMENT_VERSION_MISMATCH;
    enum nv_status status = fake_get(device, __func__, "total", &memory->total);
    fake_numbers(fake_gpu(device), "used", &memory->used, 1);
    fake_numbers(fake_gpu(device), "reserved", &memory->reserved, 1);
    memory->free = memory->total - memory->used - memory->reserved;
    return status;
}

enum nv_status nvmlDeviceGetTemperatureV(nv_device device, struct nv_temperature *query)
{
    if (query->version != NV_VERSION(struct nv_temperature, 1))
        return NV_ERROR_ARGUMENT_VERSION_MISMATCH;
    return fake_get_narrow(device, __func__, "temperature", (unsigned *)&query->temperature);
}

enum nv_status nvmlDeviceGetCurrentClocksEventReasons(nv_device device, uint64_t *reasons)
{
    return fake_get(device, __func__, "reasons", reasons);
}

enum nv_status nvmlDeviceGetComputeRunningProcesses_v3(nv_device device, unsigned *count,
                                                       struct nv_process *processes)
{
    return fake_processes(device, __func__, "compute", count, processes);
}

enum nv_status nvmlDeviceGetGraphicsRunningProcesses_v3(nv_device device, unsigned *count,
                                                        struct nv_process *processes)
{
    return fake_processes(device, __func__, "graphics", count, processes);
}

enum nv_status nvmlDeviceGetMPSComputeRunningProcesses_v3(nv_device device, unsigned *count,
                                                          struct nv_process *processes)
{
    return fake_processes(device, __func__, "mps", count, processes);
}
