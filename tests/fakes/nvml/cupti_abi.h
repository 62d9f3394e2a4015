/* CUPTI's binary interface for PM sampling as far as the fake has it, under NVIDIA's names. It
 * follows CUPTI's headers, and shares nothing with the product's declarations. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    CUPTI_SUCCESS = 0,
    CUPTI_ERROR_INVALID_PARAMETER = 1,
    CUPTI_ERROR_INVALID_OPERATION = 7,
    CUPTI_ERROR_OUT_OF_MEMORY = 8,
    CUPTI_ERROR_NOT_INITIALIZED = 15,
    CUPTI_ERROR_INVALID_METRIC_NAME = 17,
    CUPTI_ERROR_HARDWARE_BUSY = 26,
    CUPTI_ERROR_NOT_SUPPORTED = 27,
} CUptiResult;

enum {
    CUPTI_PROFILER_TYPE_PM_SAMPLING = 1,
    CUPTI_METRIC_TYPE_COUNTER = 0,
    CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL = 1,
    CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL = 1,
    CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS = 2,
};

typedef struct CUpti_Profiler_Host_Object CUpti_Profiler_Host_Object;
typedef struct CUpti_PmSampling_Object CUpti_PmSampling_Object;

typedef struct {
    size_t structSize;
    void *pPriv;
    int profilerType;
    const char *pChipName;
    const uint8_t *pCounterAvailabilityImage;
    CUpti_Profiler_Host_Object *pHostObject;
    const char *pSinglePassMetricSetName;
} CUpti_Profiler_Host_Initialize_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_Profiler_Host_Object *pHostObject;
} CUpti_Profiler_Host_Deinitialize_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_Profiler_Host_Object *pHostObject;
    const char *pMetricName;
    const char *pDescription;
    const char *pHwUnit;
    const char *pDimUnit;
    int metricType;
    int metricCollectionScope;
} CUpti_Profiler_Host_GetMetricProperties_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_Profiler_Host_Object *pHostObject;
    const char **ppMetricNames;
    size_t numMetrics;
} CUpti_Profiler_Host_ConfigAddMetrics_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_Profiler_Host_Object *pHostObject;
    size_t configImageSize;
} CUpti_Profiler_Host_GetConfigImageSize_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_Profiler_Host_Object *pHostObject;
    size_t configImageSize;
    uint8_t *pConfigImage;
} CUpti_Profiler_Host_GetConfigImage_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    size_t configImageSize;
    uint8_t *pConfigImage;
    size_t numOfPasses;
} CUpti_Profiler_Host_GetNumOfPasses_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_Profiler_Host_Object *pHostObject;
    const uint8_t *pCounterDataImage;
    size_t counterDataImageSize;
    size_t rangeIndex;
    const char **ppMetricNames;
    size_t numMetrics;
    double *pMetricValues;
} CUpti_Profiler_Host_EvaluateToGpuValues_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
} CUpti_Profiler_Initialize_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    size_t deviceIndex;
    const char *pChipName;
} CUpti_Device_GetChipName_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    size_t deviceIndex;
    size_t counterAvailabilityImageSize;
    uint8_t *pCounterAvailabilityImage;
} CUpti_PmSampling_GetCounterAvailability_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    size_t deviceIndex;
    CUpti_PmSampling_Object *pPmSamplingObject;
} CUpti_PmSampling_Enable_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_PmSampling_Object *pPmSamplingObject;
    size_t configSize;
    const uint8_t *pConfig;
    size_t hardwareBufferSize;
    uint64_t samplingInterval;
    int triggerMode;
    int hwBufferAppendMode;
} CUpti_PmSampling_SetConfig_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_PmSampling_Object *pPmSamplingObject;
} CUpti_PmSampling_Start_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_PmSampling_Object *pPmSamplingObject;
} CUpti_PmSampling_Stop_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_PmSampling_Object *pPmSamplingObject;
} CUpti_PmSampling_Disable_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_PmSampling_Object *pPmSamplingObject;
    const char **pMetricNames;
    size_t numMetrics;
    uint32_t maxSamples;
    size_t counterDataSize;
} CUpti_PmSampling_GetCounterDataSize_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_PmSampling_Object *pPmSamplingObject;
    size_t counterDataSize;
    uint8_t *pCounterData;
} CUpti_PmSampling_CounterDataImage_Initialize_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_PmSampling_Object *pPmSamplingObject;
    uint8_t *pCounterDataImage;
    size_t counterDataImageSize;
    int decodeStopReason;
    uint8_t overflow;
} CUpti_PmSampling_DecodeData_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    const uint8_t *pCounterDataImage;
    size_t counterDataImageSize;
    size_t numTotalSamples;
    size_t numPopulatedSamples;
    size_t numCompletedSamples;
} CUpti_PmSampling_GetCounterDataInfo_Params;

typedef struct {
    size_t structSize;
    void *pPriv;
    CUpti_PmSampling_Object *pPmSamplingObject;
    const uint8_t *pCounterDataImage;
    size_t counterDataImageSize;
    size_t sampleIndex;
    uint64_t startTimestamp;
    uint64_t endTimestamp;
} CUpti_PmSampling_CounterData_GetSampleInfo_Params;
