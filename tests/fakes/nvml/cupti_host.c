/* CUPTI's host objects. A configuration is one byte: the number of passes. */
#include "tests/fakes/nvml/cupti.h"

#include <stdlib.h>
#include <string.h>

#include "proto/base/array.h"

#define OF_PEAK ".avg.pct_of_peak_sustained_elapsed"

/* On GPU 0; each further GPU has 1% more. A value in bytes or cycles is that of a second. */
static const struct counter {
    const char *name, *unit;
    double value;
    uint8_t passes;
} counters[] = {
    {"sm__cycles_active" OF_PEAK, "percent", 90, 1},
    {"sm__warps_active_realtime" OF_PEAK, "percent", 25, 1},
    {"sm__warps_active" OF_PEAK, "percent", 25, 2},
    {"sm__pipe_tensor_cycles_active" OF_PEAK, "percent", 70, 1},
    {"sm__inst_executed_realtime" OF_PEAK, "percent", 80, 1},
    {"TPC.TriageCompute.sm__inst_executed_pipe_fma_realtime" OF_PEAK, "percent", 20, 1},
    {"TPC.TriageCompute.sm__pipe_fp64_cycles_active_realtime" OF_PEAK, "percent", 10, 1},
    {"sm__cycles_elapsed.sum", "cycle", 132 * 1.5e9, 1},
    {"dram__bytes_read.sum", "byte", 2e12, 1},
    {"dram__bytes_write.sum", "byte", 1e12, 1},
    {"dram__bytes.sum.pct_of_peak_sustained_elapsed", "percent", 60, 1},
    {"pcie__read_bytes.sum", "byte", 5e9, 1},
    {"pcie__write_bytes.sum", "byte", 4e9, 1},
};

struct CUpti_Profiler_Host_Object {
    bool spoiled; /* by an unknown name, as the real one is */
    uint8_t passes;
};

static const struct counter *counter_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(counters); i++)
        if (strcmp(counters[i].name, name) == 0)
            return &counters[i];
    return NULL;
}

CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *open)
{
    CHECK_SIZE(open, pHostObject);
    if (open->profilerType != CUPTI_PROFILER_TYPE_PM_SAMPLING ||
        !open->pCounterAvailabilityImage[0])
        return CUPTI_ERROR_INVALID_PARAMETER;
    open->pHostObject = calloc(1, sizeof(CUpti_Profiler_Host_Object));
    return open->pHostObject ? CUPTI_SUCCESS : CUPTI_ERROR_OUT_OF_MEMORY;
}

CUptiResult cuptiProfilerHostDeinitialize(CUpti_Profiler_Host_Deinitialize_Params *close)
{
    CHECK_SIZE(close, pHostObject);
    free(close->pHostObject);
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostGetMetricProperties(CUpti_Profiler_Host_GetMetricProperties_Params *properties)
{
    CHECK_SIZE(properties, metricType);
    const struct counter *counter = counter_named(properties->pMetricName);
    properties->pHostObject->spoiled |= !counter;
    if (!counter)
        return CUPTI_ERROR_INVALID_METRIC_NAME;
    properties->pDimUnit = counter->unit;
    properties->metricType = CUPTI_METRIC_TYPE_COUNTER;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostConfigAddMetrics(CUpti_Profiler_Host_ConfigAddMetrics_Params *add)
{
    CHECK_SIZE(add, numMetrics);
    CUpti_Profiler_Host_Object *host = add->pHostObject;
    for (size_t i = 0; i < add->numMetrics; i++) {
        const struct counter *counter = counter_named(add->ppMetricNames[i]);
        host->spoiled |= !counter;
        host->passes = MAX(host->passes, counter ? counter->passes : 0);
    }
    return host->spoiled ? CUPTI_ERROR_INVALID_PARAMETER : CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostGetConfigImageSize(CUpti_Profiler_Host_GetConfigImageSize_Params *query)
{
    CHECK_SIZE(query, configImageSize);
    query->configImageSize = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetConfigImage(CUpti_Profiler_Host_GetConfigImage_Params *query)
{
    CHECK_SIZE(query, pConfigImage);
    query->pConfigImage[0] = query->pHostObject->passes;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerHostGetNumOfPasses(CUpti_Profiler_Host_GetNumOfPasses_Params *query)
{
    CHECK_SIZE(query, numOfPasses);
    query->numOfPasses = query->pConfigImage[0];
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *query)
{
    CHECK_SIZE(query, pMetricValues);
    __auto_type sample =
        &((const struct fake_image *)query->pCounterDataImage)->samples[query->rangeIndex];
    for (size_t i = 0; i < query->numMetrics; i++) {
        const struct counter *counter = counter_named(query->ppMetricNames[i]);
        query->pMetricValues[i] = counter->value * (1 + 0.01 * sample->gpu);
        if (strcmp(counter->unit, "percent") != 0)
            query->pMetricValues[i] *= (double)(sample->end - sample->start) / 1e9;
    }
    return CUPTI_SUCCESS;
}
