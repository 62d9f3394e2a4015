/* Memory errors, remapped rows, the PCIe link's state, and NVLink. */
#include <limits.h>

#include "daemon/sampler/nvidia/device.h"

#define NO_LINKS "this GPU has no NVLink"
#define ALL_LINKS UINT_MAX /* as a field's scope */

static double field_value(const struct nv_field *field)
{
    return field->value_type == NV_VALUE_TYPE_UNSIGNED_INT ? field->value.ui_val
                                                           : (double)field->value.ull_val;
}

static void field_read(struct reading *reading, const struct nvidia_device *device,
                       enum metric metric, unsigned field_id)
{
    if (reading_wants(reading, metric))
        device_report_field(device, reading, metric, field_id, 1);
}

/* These count from the driver's start. */
static void errors_read(struct reading *reading, void *handle)
{
    field_read(reading, handle, METRIC_ERRORS_CORRECTED, NV_FI_DEV_ECC_SBE_VOL_TOTAL);
    field_read(reading, handle, METRIC_ERRORS_UNCORRECTED, NV_FI_DEV_ECC_DBE_VOL_TOTAL);
}

/* The driver counts apart what it replaced after corrected and after uncorrected errors. */
static void replaced_read(struct reading *reading, const struct nvidia_device *device,
                          unsigned corrected_id, unsigned uncorrected_id)
{
    struct nv_field fields[] = {{.field_id = corrected_id}, {.field_id = uncorrected_id}};
    if (reading_wants(reading, METRIC_REMAP_ROWS) &&
        device_gave(device, reading, METRIC_REMAP_ROWS, device_read_fields(device, fields, 2)))
        reading_value(reading, METRIC_REMAP_ROWS, field_value(fields) + field_value(fields + 1));
}

static void rows_read(struct reading *reading, void *handle)
{
    replaced_read(reading, handle, NV_FI_DEV_REMAPPED_COR, NV_FI_DEV_REMAPPED_UNC);
    field_read(reading, handle, METRIC_REMAP_PENDING, NV_FI_DEV_REMAPPED_PENDING);
    field_read(reading, handle, METRIC_REMAP_FAILED, NV_FI_DEV_REMAPPED_FAILURE);
}

/* Before Ampere, the driver retires whole pages. */
static void pages_read(struct reading *reading, void *handle)
{
    replaced_read(reading, handle, NV_FI_DEV_RETIRED_SBE, NV_FI_DEV_RETIRED_DBE);
    field_read(reading, handle, METRIC_REMAP_PENDING, NV_FI_DEV_RETIRED_PENDING);
}

static void recovery_read(struct reading *reading, void *handle)
{
    struct nv_field field = {.field_id = NV_FI_DEV_GET_GPU_RECOVERY_ACTION};
    if (device_succeeded(handle, reading, device_read_fields(handle, &field, 1)))
        reading_value(reading, METRIC_RESET_NEEDED,
                      field_value(&field) != NV_GPU_RECOVERY_ACTION_NONE);
}

static void pcie_read(struct reading *reading, void *handle)
{
    const struct nvidia_device *device = handle;
    const struct {
        enum metric metric;
        enum nv_status (*get)(nv_device, unsigned *);
    } calls[] = {
        {METRIC_PCIE_WIDTH, device->nvml->pcie_width},
        {METRIC_PCIE_WIDTH_MAX, device->nvml->pcie_width_max},
        {METRIC_PCIE_GENERATION, device->nvml->pcie_generation},
        {METRIC_PCIE_GENERATION_MAX, device->nvml->pcie_generation_max},
    };
    for (size_t i = 0; i < COUNT_OF(calls); i++) {
        unsigned value = 0;
        if (reading_wants(reading, calls[i].metric) &&
            device_gave(device, reading, calls[i].metric,
                        NV_CALL(&calls[i], get, device->handle, &value)))
            reading_raw(reading, calls[i].metric, value, 32, 1);
    }
}

/* A GPU without NVLink may answer for the sum of its links, with 0. */
static bool links_exist(struct reading *reading, const struct nvidia_device *device)
{
    unsigned state;
    if (reading_source_has_worked(reading))
        return true;
    enum nv_status status = NV_ERROR_NOT_SUPPORTED;
    for (unsigned link = 0; link < NV_NVLINK_MAX_LINKS && status == NV_ERROR_NOT_SUPPORTED; link++)
        status = DEVICE_CALL(device, link_state, link, &state);
    if (status != NV_ERROR_NOT_SUPPORTED && status != NV_ERROR_INVALID_ARGUMENT)
        return device_succeeded(device, reading, status);
    reading_failed(reading, NO_LINKS);
    return false;
}

static void traffic_read(struct reading *reading, void *handle)
{
    struct nv_field fields[] = {
        {.field_id = NV_FI_DEV_NVLINK_THROUGHPUT_DATA_RX, .scope_id = ALL_LINKS},
        {.field_id = NV_FI_DEV_NVLINK_THROUGHPUT_DATA_TX, .scope_id = ALL_LINKS}};
    if (!links_exist(reading, handle) ||
        !device_succeeded(handle, reading, device_read_fields(handle, fields, 2)))
        return;
    device_report_value(reading, METRIC_LINK_RX, fields[0].value_type, fields[0].value, 1024);
    device_report_value(reading, METRIC_LINK_TX, fields[1].value_type, fields[1].value, 1024);
}

static void states_read(struct reading *reading, void *handle)
{
    const struct nvidia_device *device = handle;
    unsigned active = 0;
    if (!links_exist(reading, device))
        return;
    for (unsigned link = 0; link < NV_NVLINK_MAX_LINKS; link++) {
        unsigned state = 0;
        enum nv_status status = DEVICE_CALL(device, link_state, link, &state);
        if (status == NV_ERROR_INVALID_ARGUMENT)
            break;
        if (status != NV_ERROR_NOT_SUPPORTED && !device_succeeded(device, reading, status))
            return;
        active += status == NV_SUCCESS && state == NV_FEATURE_ENABLED;
    }
    reading_value(reading, METRIC_LINK_ACTIVE, active);
}

/* Each generation of NVLink has its own counters of packets that were lost, and of recoveries. */
static const unsigned link_error_fields[][2] = {
    {NV_FI_DEV_NVLINK_ERROR_DL_REPLAY, NV_FI_DEV_NVLINK_ERROR_DL_RECOVERY},
    {NV_FI_DEV_NVLINK_COUNT_RCV_ERRORS, NV_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS},
};

/* A link that is down, or that the GPU lacks, has no counters. */
static void link_errors_read(struct reading *reading, void *handle)
{
    const struct nvidia_device *device = handle;
    struct nv_field fields[2 * NV_NVLINK_MAX_LINKS];
    for (unsigned i = 0; i < COUNT_OF(fields); i++)
        fields[i] = (struct nv_field){
            .field_id = link_error_fields[reading_argument(reading)][i % 2], .scope_id = i / 2};
    if (!links_exist(reading, device) ||
        !device_succeeded(device, reading, DEVICE_CALL(device, fields, COUNT_OF(fields), fields)))
        return;

    double errors = 0;
    bool counted = false;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        enum nv_status status = fields[i].nvml_return;
        if (status != NV_ERROR_NOT_SUPPORTED && status != NV_ERROR_INVALID_ARGUMENT &&
            !device_succeeded(device, reading, status))
            return;
        counted |= status == NV_SUCCESS;
        errors += status == NV_SUCCESS ? field_value(&fields[i]) : 0;
    }
    if (device_succeeded(device, reading, counted ? NV_SUCCESS : NV_ERROR_NOT_SUPPORTED))
        reading_value(reading, METRIC_LINK_ERRORS, errors);
}

/* NVML answers a repeated call from a cache, in microseconds. Each `rest_ns` allows for what a
 * first call took on an H100: 2.8 ms for the counts of errors, 1.3 ms for the PCIe link and 0.5 ms
 * for rows. */
static const struct source sources[] = {
    {.name = "NVML_FI_DEV_ECC_VOL_TOTAL",
     .read = errors_read,
     .rest_ns = 15 * NS_PER_S,
     SENSORS({METRIC_ERRORS_CORRECTED, .accumulator = true},
             {METRIC_ERRORS_UNCORRECTED, .accumulator = true})},
    {.name = "NVML_FI_DEV_REMAPPED",
     .read = rows_read,
     .rest_ns = 30 * NS_PER_S,
     SENSORS({.metric = METRIC_REMAP_ROWS}, {.metric = METRIC_REMAP_PENDING},
             {.metric = METRIC_REMAP_FAILED})},
    {.name = "NVML_FI_DEV_RETIRED",
     .read = pages_read,
     .rest_ns = 30 * NS_PER_S,
     SENSORS({.metric = METRIC_REMAP_ROWS}, {.metric = METRIC_REMAP_PENDING})},
    {.name = "NVML_FI_DEV_GET_GPU_RECOVERY_ACTION",
     .read = recovery_read,
     .rest_ns = 15 * NS_PER_S,
     SENSORS({.metric = METRIC_RESET_NEEDED})},
    {.name = "nvmlDeviceGetCurrPcieLinkWidth",
     .read = pcie_read,
     .rest_ns = 10 * NS_PER_S,
     SENSORS({.metric = METRIC_PCIE_WIDTH}, {.metric = METRIC_PCIE_WIDTH_MAX},
             {.metric = METRIC_PCIE_GENERATION}, {.metric = METRIC_PCIE_GENERATION_MAX})},
    {.name = "NVML_FI_DEV_NVLINK_THROUGHPUT_DATA",
     .read = traffic_read,
     .rest_ns = 5 * NS_PER_S,
     SENSORS({METRIC_LINK_RX, .accumulator = true}, {METRIC_LINK_TX, .accumulator = true})},
    {.name = "nvmlDeviceGetNvLinkState",
     .read = states_read,
     .rest_ns = 30 * NS_PER_S,
     SENSORS({.metric = METRIC_LINK_ACTIVE})},
    {.name = "NVML_FI_DEV_NVLINK_ERROR_DL",
     .read = link_errors_read,
     .rest_ns = 30 * NS_PER_S,
     SENSORS({METRIC_LINK_ERRORS, .accumulator = true})},
    {.name = "NVML_FI_DEV_NVLINK_COUNT",
     .read = link_errors_read,
     .argument = 1,
     .rest_ns = 30 * NS_PER_S,
     SENSORS({METRIC_LINK_ERRORS, .accumulator = true})},
};

void nvidia_attach_health(struct sampled_gpu *gpu)
{
    for (size_t i = 0; i < COUNT_OF(sources); i++)
        gpu_add_source(gpu, &sources[i]);
}
