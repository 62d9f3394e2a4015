/* As CUPTI's documentation has it: one subscriber, records in the client's buffers, and unfinished
 * ones only on a forced flush. With FAKE_CUPTI_TAKEN set, another tool has subscribed. */
#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "proto/base/array.h"
#include "tests/fakes/cuda_tracing/inside.h"
#include "tests/fakes/pretend_kernel.h"

#define RECORDS_MAX 16384
#define IDS 600

union record {
    CUpti_Activity activity;
    CUpti_ActivityKernel9 kernel;
    CUpti_ActivityMemcpy6 copy;
};

static const char *const names[][IDS] = {
    [CUPTI_CB_DOMAIN_DRIVER_API] = {[LAUNCH_KERNEL] = "cuLaunchKernel",
                                    [PROFILER_START] = "cuProfilerStart",
                                    [PROFILER_STOP] = "cuProfilerStop",
                                    [MEMCPY_TO_DEVICE] = "cuMemcpyHtoDAsync_v2",
                                    [SYNCHRONIZE] = "cuCtxSynchronize",
                                    [BEGIN_CAPTURE] = "cuStreamBeginCapture_v2",
                                    [END_CAPTURE] = "cuStreamEndCapture",
                                    [GRAPH_LAUNCH] = "cuGraphLaunch"},
    [CUPTI_CB_DOMAIN_RUNTIME_API] = {[RUNTIME_LAUNCH_KERNEL] = "cudaLaunchKernel"},
};

static struct {
    CUpti_CallbackFunc callback;
    void *user;
    bool enabled[3][IDS];
    _Atomic bool kinds[32];
    CUpti_TimestampCallbackFunc now;
    CUpti_BuffersCallbackRequestFunc wanted;
    CUpti_BuffersCallbackCompleteFunc filled;

    pthread_mutex_t lock;
    size_t queued, finished, delivered;
    union record records[RECORDS_MAX];
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

CUptiResult cuptiSubscribe(void **subscriber, CUpti_CallbackFunc callback, void *user)
{
    if (state.callback || getenv("FAKE_CUPTI_TAKEN"))
        return CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
    state.callback = callback;
    state.user = user;
    *subscriber = &state;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiUnsubscribe(void *subscriber)
{
    state.callback = NULL;
    return subscriber ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetCallbackName(uint32_t domain, uint32_t id, const char **name)
{
    *name = id < IDS && domain <= CUPTI_CB_DOMAIN_RUNTIME_API ? names[domain][id] : NULL;
    return *name ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiEnableCallback(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id)
{
    if (!subscriber || id >= IDS)
        return CUPTI_ERROR_INVALID_PARAMETER;
    state.enabled[domain][id] = enable;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiEnableDomain(uint32_t enable, void *subscriber, uint32_t domain)
{
    memset(state.enabled[domain], enable != 0, IDS);
    return subscriber ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiGetResultString(int result, const char **text)
{
    *text = result ? "an error" : "no error";
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityRegisterTimestampCallback(CUpti_TimestampCallbackFunc now)
{
    state.now = now;
    return now ? CUPTI_SUCCESS : CUPTI_ERROR_INVALID_PARAMETER;
}

CUptiResult cuptiActivityRegisterCallbacks(CUpti_BuffersCallbackRequestFunc wanted,
                                           CUpti_BuffersCallbackCompleteFunc filled)
{
    if (!wanted || !filled)
        return CUPTI_ERROR_INVALID_PARAMETER;
    state.wanted = wanted;
    state.filled = filled;
    return CUPTI_SUCCESS;
}

static CUptiResult kind_switch(uint32_t kind, bool on)
{
    if (kind == 0 || kind >= COUNT_OF(state.kinds))
        return CUPTI_ERROR_INVALID_KIND;
    state.kinds[kind] = on;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiActivityEnable(uint32_t kind)
{
    return kind_switch(kind, true);
}

CUptiResult cuptiActivityDisable(uint32_t kind)
{
    return kind_switch(kind, false);
}

int fake_cupti_is_collecting(void)
{
    return state.kinds[CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL];
}

static size_t record_size(const CUpti_Activity *record)
{
    return record->kind == CUPTI_ACTIVITY_KIND_MEMCPY ? sizeof(CUpti_ActivityMemcpy6)
                                                      : sizeof(CUpti_ActivityKernel9);
}

CUptiResult cuptiActivityGetNextRecord(uint8_t *buffer, size_t used, CUpti_Activity **record)
{
    if (!buffer)
        return CUPTI_ERROR_INVALID_PARAMETER;
    uint8_t *next = *record ? (uint8_t *)*record + record_size(*record) : buffer;
    if (next >= buffer + used)
        return CUPTI_ERROR_MAX_LIMIT_REACHED;
    *record = (void *)next;
    return CUPTI_SUCCESS;
}

/* Records for which the client gives no buffer, or one that is not aligned, are dropped. */
static void buffer_deliver(size_t end)
{
    uint8_t *buffer = NULL;
    size_t size = 0, records_max = 0, used = 0;
    state.wanted(&buffer, &size, &records_max);
    if (!buffer || (uintptr_t)buffer % _Alignof(CUpti_Activity) || size < sizeof(union record)) {
        state.delivered = end;
        return;
    }
    if (records_max > 0)
        end = MIN(end, state.delivered + records_max);
    while (state.delivered < end && used + sizeof(union record) <= size) {
        const union record *record = &state.records[state.delivered++];
        memcpy(buffer + used, record, record_size(&record->activity));
        used += record_size(&record->activity);
    }
    state.filled(NULL, 0, buffer, size, used);
}

CUptiResult cuptiActivityFlushAll(uint32_t flags)
{
    if (!state.wanted)
        return CUPTI_ERROR_INVALID_OPERATION;
    pthread_mutex_lock(&state.lock);
    size_t end = flags & CUPTI_ACTIVITY_FLAG_FLUSH_FORCED ? state.queued : state.finished;
    while (state.delivered < end)
        buffer_deliver(end);
    pthread_mutex_unlock(&state.lock);
    return CUPTI_SUCCESS;
}

void cupti_call_back(uint32_t domain, enum function function, uint32_t site, uint32_t correlation,
                     int result)
{
    static _Thread_local uint64_t scratch[CUPTI_CB_DOMAIN_RUNTIME_API + 1];
    CUpti_CallbackData call = {.callbackSite = site,
                               .functionName = names[domain][function],
                               .functionReturnValue = site == CUPTI_API_EXIT ? &result : NULL,
                               .correlationData = &scratch[domain],
                               .correlationId = correlation};
    if (state.callback && state.enabled[domain][function])
        state.callback(state.user, domain, function, &call);
}

void cupti_enqueue(struct operation operation, uint32_t correlation)
{
    union record record = {0};
    if (operation.symbol)
        record.kernel = (CUpti_ActivityKernel9){.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                                .correlationId = correlation,
                                                .name = operation.symbol,
                                                .gridX = (int32_t)operation.blocks.x,
                                                .gridY = (int32_t)operation.blocks.y,
                                                .gridZ = (int32_t)operation.blocks.z,
                                                .blockX = (int32_t)operation.threads.x,
                                                .blockY = (int32_t)operation.threads.y,
                                                .blockZ = (int32_t)operation.threads.z};
    else
        record.copy = (CUpti_ActivityMemcpy6){.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                              .copyKind = CUPTI_ACTIVITY_MEMCPY_KIND_HTOD,
                                              .srcKind = operation.source_kind,
                                              .dstKind = CUPTI_ACTIVITY_MEMORY_KIND_DEVICE,
                                              .bytes = operation.bytes,
                                              .correlationId = correlation};
    pthread_mutex_lock(&state.lock);
    if (state.kinds[record.activity.kind] && state.queued < RECORDS_MAX)
        state.records[state.queued++] = record;
    pthread_mutex_unlock(&state.lock);
}

static uint64_t timestamp(void)
{
    return state.now ? state.now() : (uint64_t)clock_read(CLOCK_REALTIME);
}

void cupti_run_queue(void)
{
    pthread_mutex_lock(&state.lock);
    for (; state.finished < state.queued; state.finished++) {
        union record *record = &state.records[state.finished];
        bool is_copy = record->activity.kind == CUPTI_ACTIVITY_KIND_MEMCPY;
        *(is_copy ? &record->copy.start : &record->kernel.start) = timestamp();
        pretend_to_run(is_copy ? NULL : record->kernel.name);
        *(is_copy ? &record->copy.end : &record->kernel.end) = timestamp();
    }
    pthread_mutex_unlock(&state.lock);
}
