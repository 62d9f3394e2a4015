/* CUPTI's calls that reach a GPU. Each fails as the settings say. */
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "proto/base/clock.h"
#include "tests/fakes/nvml/cupti.h"

#define FIRST_SAMPLE_NS (2 * NS_PER_MS) /* how far it reaches back to before the start */

#define ENTER(parameters, last, gpu)                                                               \
    CHECK_SIZE(parameters, last);                                                                  \
    CUptiResult entered = (CUptiResult)fake_enter(gpu, __func__);                                  \
    if (entered != CUPTI_SUCCESS)                                                                  \
    return entered

struct CUpti_PmSampling_Object {
    int gpu;
    bool started;
    int64_t interval_ns, start, end; /* of the next sample, in Unix time */
};

static atomic_bool initialized, enabled[FAKE_GPUS_MAX];

static const char *gpu_chip(int gpu)
{
    char chip[16] = "";
    fake_text(gpu, "chip", chip, sizeof(chip));
    return strcmp(chip, "GA100") == 0 ? "GA100" : "GH100";
}

CUptiResult cuptiGetResultString(CUptiResult result, const char **name)
{
    *name = result == CUPTI_ERROR_HARDWARE_BUSY ? "CUPTI_ERROR_HARDWARE_BUSY" : "CUPTI_ERROR_OTHER";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *parameters)
{
    ENTER(parameters, pPriv, FAKE_SYSTEM);
    initialized = true;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *query)
{
    ENTER(query, pChipName, fake_other_order(query->deviceIndex));
    query->pChipName = gpu_chip(fake_other_order(query->deviceIndex));
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params *query)
{
    ENTER(query, pCounterAvailabilityImage, fake_other_order(query->deviceIndex));
    if (query->pCounterAvailabilityImage && query->counterAvailabilityImageSize < 1)
        return CUPTI_ERROR_INVALID_PARAMETER;
    query->counterAvailabilityImageSize = 1;
    if (query->pCounterAvailabilityImage)
        query->pCounterAvailabilityImage[0] = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *enable)
{
    ENTER(enable, pPmSamplingObject, fake_other_order(enable->deviceIndex));
    if (!initialized)
        return CUPTI_ERROR_NOT_INITIALIZED;
    if (atomic_exchange(&enabled[fake_other_order(enable->deviceIndex)], true))
        return CUPTI_ERROR_INVALID_OPERATION;
    CUpti_PmSampling_Object *sampler = enable->pPmSamplingObject = calloc(1, sizeof(*sampler));
    if (!sampler)
        return CUPTI_ERROR_OUT_OF_MEMORY;
    sampler->gpu = fake_other_order(enable->deviceIndex);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *configure)
{
    CUpti_PmSampling_Object *sampler = configure->pPmSamplingObject;
    ENTER(configure, hwBufferAppendMode, sampler->gpu);
    if (configure->pConfig[0] != 1 ||
        (configure->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL &&
         strcmp(gpu_chip(sampler->gpu), "GA100") == 0))
        return CUPTI_ERROR_NOT_SUPPORTED;
    sampler->interval_ns = (int64_t)configure->samplingInterval;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *start)
{
    CUpti_PmSampling_Object *sampler = start->pPmSamplingObject;
    ENTER(start, pPmSamplingObject, sampler->gpu);
    if (sampler->started || !sampler->interval_ns)
        return CUPTI_ERROR_INVALID_OPERATION;
    sampler->started = true;
    sampler->end = clock_read(CLOCK_REALTIME);
    sampler->start = sampler->end - FIRST_SAMPLE_NS;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params *stop)
{
    ENTER(stop, pPmSamplingObject, stop->pPmSamplingObject->gpu);
    if (!stop->pPmSamplingObject->started)
        return CUPTI_ERROR_INVALID_OPERATION;
    stop->pPmSamplingObject->started = false;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *disable)
{
    ENTER(disable, pPmSamplingObject, disable->pPmSamplingObject->gpu);
    enabled[disable->pPmSamplingObject->gpu] = false;
    free(disable->pPmSamplingObject);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *query)
{
    CHECK_SIZE(query, counterDataSize);
    query->counterDataSize = offsetof(struct fake_image, samples[query->maxSamples]);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingCounterDataImageInitialize(
    CUpti_PmSampling_CounterDataImage_Initialize_Params *clear)
{
    CHECK_SIZE(clear, pCounterData);
    memset(clear->pCounterData, 0, clear->counterDataSize);
    return CUPTI_SUCCESS;
}

/* As the real one, it drops what does not fit the image. */
CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *decode)
{
    CUpti_PmSampling_Object *sampler = decode->pPmSamplingObject;
    struct fake_image *image = (struct fake_image *)decode->pCounterDataImage;
    int64_t now = clock_read(CLOCK_REALTIME);
    ENTER(decode, overflow, sampler->gpu);
    decode->overflow = fake_numbers(sampler->gpu, "overflow", &(uint64_t){0}, 1);
    if (decode->overflow)
        return CUPTI_ERROR_OUT_OF_MEMORY;
    decode->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
    for (; sampler->started && sampler->end <= now; sampler->end += sampler->interval_ns) {
        if (offsetof(struct fake_image, samples[image->count]) < decode->counterDataImageSize)
            image->samples[image->count++] =
                (struct fake_sample){sampler->gpu, sampler->start, sampler->end};
        else
            decode->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_COUNTER_DATA_FULL;
        sampler->start = sampler->end;
    }
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *info)
{
    CHECK_SIZE(info, numCompletedSamples);
    info->numCompletedSamples = ((const struct fake_image *)info->pCounterDataImage)->count;
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *info)
{
    CHECK_SIZE(info, endTimestamp);
    const struct fake_image *image = (const struct fake_image *)info->pCounterDataImage;
    if (info->sampleIndex >= image->count)
        return CUPTI_ERROR_INVALID_PARAMETER;
    info->startTimestamp = image->samples[info->sampleIndex].start;
    info->endTimestamp = image->samples[info->sampleIndex].end;
    return CUPTI_SUCCESS;
}
