#include "daemon/sampler/intel/groups.h"

#include "proto/base/text.h"

#define USUAL_GROUP "ComputeBasic"

/* Each generation of GPU has its own spelling, the newest first. */
#define EXECUTING "XVE_ACTIVE,XveActive,EuActive"
#define MATRIX                                                                                     \
    "XVE_INST_EXECUTED_XMX_ALL_UTILIZATION,XVE_INST_EXECUTED_ALU2_ALL_UTILIZATION,XmxActive"
#define NO_VECTOR "Intel's counters give a pipe's slots, but not the operations in them"
#define NOT_IN_GROUP "the metric group in use does not have it"

static const struct recipe recipes[COUNTER_COUNT] = {
    [COUNTER_COMPUTE_ACTIVE] = {{EXECUTING, "XVE_STALL,XveStall,EuStall"}, .lacking = NOT_IN_GROUP},
    [COUNTER_COMPUTE_OCCUPANCY] =
        {{"XVE_THREADS_OCCUPANCY_ALL,XveThreadOccupancy,EuThreadOccupancy"},
         .lacking = NOT_IN_GROUP},
    [COUNTER_MATRIX_ACTIVE] = {{MATRIX}, .lacking = NOT_IN_GROUP},
    [COUNTER_MEMORY_READ] = {{"GPU_MEMORY_BYTE_READ,GtiReadThroughput"}, .lacking = NOT_IN_GROUP},
    [COUNTER_MEMORY_WRITE] = {{"GPU_MEMORY_BYTE_WRITE,GtiWriteThroughput"},
                              .lacking = NOT_IN_GROUP},
    [COUNTER_COMPUTE_THROUGHPUT] = {{EXECUTING}, .lacking = NOT_IN_GROUP},
    [COUNTER_MEMORY_THROUGHPUT] = {.lacking = "Intel's counters do not give the peak; memory.busy "
                                              "is this share, every 100 ms"},
    [COUNTER_MATRIX_FLOPS] = {{MATRIX, "GpuCoreClocks"},
                              .product = true,
                              .lacking = "it needs matrix.active, and a GPU whose matrix units "
                                         "gpureel knows: Arc, Flex or Max"},
    [COUNTER_VECTOR_ACTIVE] = {.lacking = NO_VECTOR},
    [COUNTER_VECTOR_FLOPS] = {.lacking = NO_VECTOR},
};

static ze_result_t group_describe(const struct ze_functions *ze, struct metric_group *group)
{
    CLEANUP(array_cleanup) ze_handles handles = {0};
    group->properties.stype = ZET_STRUCTURE_TYPE_METRIC_GROUP_PROPERTIES;
    ze_result_t result = ze->zetMetricGroupGetProperties(group->handle, &group->properties);
    if (result != ZE_RESULT_SUCCESS ||
        !(group->properties.samplingType & ZET_METRIC_GROUP_SAMPLING_TYPE_FLAG_TIME_BASED))
        return result;

    result = ze_list(ze->zetMetricGet, group->handle, &handles);
    for (size_t i = 0; result == ZE_RESULT_SUCCESS && i < handles.count; i++) {
        zet_metric_properties_t metric = {.stype = ZET_STRUCTURE_TYPE_METRIC_PROPERTIES};
        result = ze->zetMetricGetProperties(handles.items[i], &metric);
        if (ARRAY_PUSH(&group->metrics, metric) < 0)
            result = ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY;
    }
    return result;
}

int group_find(const struct metric_group *group, const char *name)
{
    ARRAY_FOREACH(metric, &group->metrics)
        if (text_equal(metric->name, name))
            return (int)(metric - group->metrics.items);
    return -ENOENT;
}

int groups_list(const struct ze_functions *ze, void *device, group_array *groups,
                struct buffer *why)
{
    CLEANUP(array_cleanup) ze_handles handles = {0};
    ze_result_t result = ze_list(ze->zetMetricGroupGet, device, &handles);
    if (result != ZE_RESULT_SUCCESS)
        return ze_fail(result, "list the metric groups", why);

    /* A group without times, such as the stalls by instruction, makes no series. */
    ARRAY_FOREACH(handle, &handles) {
        struct metric_group group = {.handle = *handle};
        if (group_describe(ze, &group) != ZE_RESULT_SUCCESS || group_find(&group, GROUP_TIME) < 0 ||
            ARRAY_PUSH(groups, group) < 0)
            ARRAY_FREE(&group.metrics);
    }
    if (groups->count == 0)
        return FAIL(why, -EOPNOTSUPP,
                    "Level Zero has no counters for this GPU; " ZE_METRICS_REMEDY);
    return 0;
}

void groups_deinit(group_array *groups)
{
    ARRAY_FOREACH(group, groups)
        ARRAY_FREE(&group->metrics);
    ARRAY_FREE(groups);
}

static int64_t group_score(const struct metric_group *group, const char *set)
{
    char item[COUNTER_NAME_SIZE];
    int64_t score = text_equal(group->properties.name, USUAL_GROUP);
    while (text_list_next(&set, item, sizeof(item)))
        score += text_equal(group->properties.name, item) ? INT32_MAX
                                                          : 2 * (group_find(group, item) >= 0);
    return score;
}

const struct metric_group *groups_choose(const group_array *groups, const char *set)
{
    const struct metric_group *best = groups->items;
    ARRAY_FOREACH(group, groups)
        if (group_score(group, set) > group_score(best, set))
            best = group;
    return best;
}

/* Metrics of other types, such as timestamps, describe the report and not the GPU. */
static bool metric_is_measure(const zet_metric_properties_t *metric)
{
    return metric->metricType <= ZET_METRIC_TYPE_THROUGHPUT ||
           metric->metricType == ZET_METRIC_TYPE_RATIO;
}

static int group_admit(void *context, struct input *input, struct buffer *why)
{
    const struct metric_group *group = context;
    int place = group_find(group, input->name);
    if (place < 0 || !metric_is_measure(&group->metrics.items[place]))
        return FAIL(why, -ENOENT,
                    "the GPU counts one metric group at a time, and %s does not have it",
                    group->properties.name);

    /* Intel gives frequencies and rates the same types as amounts, so the unit decides. */
    const zet_metric_properties_t *metric = &group->metrics.items[place];
    const char *unit = metric->resultUnits;
    snprintf(input->unit, sizeof(input->unit), "%.*s", UNIT_SIZE - 1,
             text_equal(unit, "percent") ? UNIT_PERCENT
             : text_equal(unit, "bytes") ? UNIT_BYTES
                                         : unit);
    input->amount = metric->metricType != ZET_METRIC_TYPE_DURATION &&
                    metric->metricType != ZET_METRIC_TYPE_RATIO && !strstr(unit, "Hz") &&
                    !strcasestr(unit, "bps") && !strchr(unit, '/') && !text_equal(unit, "percent");
    return 0;
}

static int group_offer(const struct metric_group *group, struct plan *plan)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    ARRAY_FOREACH(metric, &group->metrics)
        if (metric_is_measure(metric))
            buffer_printf(&names, "%s%s", names.size ? "," : "", metric->name);
    struct counter_set set = {NULL, group->properties.name, group->properties.description,
                              buffer_text(&names)};
    return names.failed ? -ENOMEM : plan_add_group(plan, &set);
}

int groups_plan(const group_array *groups, const struct metric_group *chosen, const char *set,
                struct plan *plan, struct buffer *why)
{
    snprintf(plan->source.text, sizeof(plan->source.text), "Level Zero's metric group %s",
             chosen->properties.name);
    ARRAY_FOREACH(group, groups)
        if (group_offer(group, plan) < 0)
            return FAIL(why, -ENOMEM, REASON_NO_MEMORY);
    return plan_fill(plan, set, &(struct vocabulary){recipes, group_admit, (void *)chosen}, why);
}
