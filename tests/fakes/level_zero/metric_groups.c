/* Metric groups, and the values of their reports. */
#include <math.h>
#include <string.h>

#include "proto/base/array.h"
#include "proto/base/clock.h"
#include "tests/fakes/level_zero/metrics.h"

#define METRICS_MAX 8

/* Newer than Debian's headers. */
#define ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP 9
typedef struct {
    zet_structure_type_t stype;
    const void *pNext;
    uint64_t timerResolution, timestampValidBits;
} zet_metric_global_timestamps_resolution_exp_t;

/* An amount's `value` is that of a second. The second tile has half of each. */
struct metric {
    const char *name, *unit;
    zet_metric_type_t type;
    double value;
};

#define TIME                                                                                       \
    {                                                                                              \
        "QueryBeginTime", "ns", ZET_METRIC_TYPE_TIMESTAMP, 0                                       \
    }

/* XVE_ACTIVE is there only in the odd tenths of a second of CLOCK_BOOTTIME. */
static const struct group_kind {
    const char *name;
    zet_metric_group_sampling_type_flags_t sampling;
    struct metric metrics[METRICS_MAX];
} kinds[] = {
    {"ComputeBasic", ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_EVENT_BASED, {TIME}},
    {"EuStallSampling",
     ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED,
     {{"IP", "Address", ZET_METRIC_TYPE_IP_EXP, 0}}},
    {"CacheProfile",
     ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED,
     {{"L3_HIT", "events", ZET_METRIC_TYPE_EVENT, 4e9},
      {"AvgGpuCoreFrequencyMHz", "MHz", ZET_METRIC_TYPE_EVENT, 1600},
      TIME}},
    {"ComputeBasic",
     ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED,
     {{"XVE_ACTIVE", "percent", ZET_METRIC_TYPE_DURATION, 60},
      {"XVE_STALL", "percent", ZET_METRIC_TYPE_DURATION, 20},
      {"XVE_THREADS_OCCUPANCY_ALL", "percent", ZET_METRIC_TYPE_DURATION, 40},
      {"GPU_MEMORY_BYTE_READ", "bytes", ZET_METRIC_TYPE_THROUGHPUT, 200e9},
      {"GPU_MEMORY_BYTE_WRITE", "bytes", ZET_METRIC_TYPE_THROUGHPUT, 100e9},
      {"AvgGpuCoreFrequencyMHz", "MHz", ZET_METRIC_TYPE_EVENT, 1600},
      TIME}},
    {"ComputeOverview",
     ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED,
     {{"XVE_INST_EXECUTED_XMX_ALL_UTILIZATION", "percent", ZET_METRIC_TYPE_DURATION, 50},
      {"GpuCoreClocks", "cycles", ZET_METRIC_TYPE_EVENT, 2.1e9},
      TIME}},
};

static struct group groups[DEVICES_MAX][PARTS_MAX][COUNT_OF(kinds)];

static struct group *groups_of(const struct object *owner)
{
    return groups[owner->device][owner->family == FAMILY_TILE ? owner->index + 1 : 0];
}

static uint32_t kind_size(const struct group_kind *kind)
{
    uint32_t count = 0;
    while (count < METRICS_MAX && kind->metrics[count].name)
        count++;
    return count;
}

static ze_result_t group_get(zet_device_handle_t device, uint32_t *count,
                             zet_metric_group_handle_t *out)
{
    const struct object *owner = (const struct object *)device;
    if (*count == 0 || *count > COUNT_OF(kinds))
        *count = COUNT_OF(kinds);
    for (uint32_t i = 0; out && i < *count; i++) {
        groups_of(owner)[i].owner = owner;
        groups_of(owner)[i].kind = &kinds[i];
        out[i] = (zet_metric_group_handle_t)&groups_of(owner)[i];
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t group_properties(zet_metric_group_handle_t handle,
                                    zet_metric_group_properties_t *out)
{
    const struct group_kind *kind = ((const struct group *)handle)->kind;
    zet_metric_global_timestamps_resolution_exp_t *resolution = out->pNext;
    EXPECT_TYPE(out, ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES);
    snprintf(out->name, sizeof(out->name), "%s", kind->name);
    snprintf(out->description, sizeof(out->description), "About %s", kind->name);
    out->samplingType = kind->sampling;
    out->metricCount = kind_size(kind);
    if (resolution &&
        resolution->stype == ZET_STRUCTURE_TYPE_METRIC_GLOBAL_TIMESTAMPS_RESOLUTION_EXP) {
        resolution->timerResolution = METRIC_HZ;
        resolution->timestampValidBits = 32;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t metrics_group_timestamps(zet_metric_group_handle_t group, ze_bool_t with_host,
                                     uint64_t *host, uint64_t *ticks)
{
    hardware_expect(with_host, __func__, "the host's time");
    return metrics_timestamps(((const struct group *)group)->owner, METRIC_HZ, host, ticks);
}

static zet_typed_value_t metric_value(const struct metric *metric, const struct group *group,
                                      int64_t end)
{
    double value = group->owner->index == 1 ? metric->value / 2 : metric->value;
    if (metric->type == ZET_METRIC_TYPE_TIMESTAMP)
        value = (double)metrics_ticks(group->owner, end, METRIC_HZ) * NS_PER_S / METRIC_HZ;
    else if (metric->value >= 1e9)
        value *= (double)(end - group->previous) / NS_PER_S;
    else if (strcmp(metric->name, "XVE_ACTIVE") == 0)
        value *= (double)((group->previous + end) / 2 / (100 * NS_PER_MS) % 2);

    if (metric->type == ZET_METRIC_TYPE_DURATION)
        return (zet_typed_value_t){ZET_VALUE_TYPE_FLOAT32, {.fp32 = (float)value}};
    return (zet_typed_value_t){ZET_VALUE_TYPE_UINT64, {.ui64 = (uint64_t)llround(value)}};
}

/* The first count is an upper bound: the very first report only serves as a base. */
static ze_result_t group_calculate(zet_metric_group_handle_t handle,
                                   zet_metric_group_calculation_type_t type, size_t size,
                                   const uint8_t *raw, uint32_t *count, zet_typed_value_t *out)
{
    struct group *group = (struct group *)handle;
    const struct report *reports = (const struct report *)raw;
    uint32_t most = size / sizeof(*reports) * kind_size(group->kind);
    hardware_expect(type == ZET_METRIC_GROUP_CALCULATION_TYPE_METRIC_VALUES, __func__, "values");
    hardware_expect(!out || *count >= most, __func__, "room for all");
    *count = out ? 0 : most;
    for (size_t i = 0; out && i < size / sizeof(*reports); i++) {
        hardware_expect(reports[i].time > group->previous, __func__, "each report once");
        for (uint32_t j = 0; group->primed && j < kind_size(group->kind); j++)
            out[(*count)++] = metric_value(&group->kind->metrics[j], group, reports[i].time);
        group->primed = true;
        group->previous = reports[i].time;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t metric_get(zet_metric_group_handle_t handle, uint32_t *count,
                              zet_metric_handle_t *out)
{
    const struct group_kind *kind = ((const struct group *)handle)->kind;
    if (*count == 0 || *count > kind_size(kind))
        *count = kind_size(kind);
    for (uint32_t i = 0; out && i < *count; i++)
        out[i] = (zet_metric_handle_t)&kind->metrics[i];
    return ZE_RESULT_SUCCESS;
}

static ze_result_t metric_properties(zet_metric_handle_t handle, zet_metric_properties_t *out)
{
    const struct metric *metric = (const struct metric *)handle;
    EXPECT_TYPE(out, ZET_STRUCTURE_TYPE_METRIC_PROPERTIES);
    snprintf(out->name, sizeof(out->name), "%s", metric->name);
    snprintf(out->resultUnits, sizeof(out->resultUnits), "%s", metric->unit);
    out->metricType = metric->type;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t groups_activate(zet_context_handle_t context, zet_device_handle_t device,
                                   uint32_t count, zet_metric_group_handle_t *chosen)
{
    (void)context;
    struct group *own = groups_of((const struct object *)device);
    hardware_expect(count <= 1, __func__, "one group");
    for (struct group *group = own; group < own + COUNT_OF(kinds); group++) {
        hardware_expect(!group->streaming, __func__, "the streamer to be closed first");
        group->active = count == 1 && (struct group *)chosen[0] == group;
    }
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetGetMetricGroupProcAddrTable(ze_api_version_t version,
                                           zet_metric_group_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnGet = group_get;
    pDdiTable->pfnGetProperties = group_properties;
    pDdiTable->pfnCalculateMetricValues = group_calculate;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetGetMetricProcAddrTable(ze_api_version_t version, zet_metric_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnGet = metric_get;
    pDdiTable->pfnGetProperties = metric_properties;
    return ZE_RESULT_SUCCESS;
}

ze_result_t zetGetContextProcAddrTable(ze_api_version_t version, zet_context_dditable_t *pDdiTable)
{
    (void)version;
    pDdiTable->pfnActivateMetricGroups = groups_activate;
    return ZE_RESULT_SUCCESS;
}
