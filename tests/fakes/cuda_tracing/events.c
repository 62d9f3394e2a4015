/* Events, on a stream of their own that works through its queue by the clock. A call that would
 * spoil a real program's graph capture aborts. */
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "proto/base/clock.h"

#define CUDA_SUCCESS 0
#define CUDA_ERROR_NOT_READY 600
#define CU_STREAM_CAPTURE_MODE_RELAXED 2

#define GPU_CLOCK_RATE 1.00003

static _Atomic int64_t idle_at;
static _Atomic bool capturing;
static _Atomic int recorded;
static _Thread_local int capture_mode;
static _Thread_local void *current;

/* Queues work, and gives when it will end. */
int64_t pretend_work(int64_t ns)
{
    int64_t now = clock_now(), before = idle_at;
    int64_t end = (before > now ? before : now) + ns;
    idle_at = end;
    return end;
}

void pretend_capture(bool on)
{
    capturing = on;
}

int pretend_events_recorded(void)
{
    return recorded;
}

int cuCtxSetCurrent(void *context)
{
    current = context;
    return CUDA_SUCCESS;
}

int cuCtxGetCurrent(void **context)
{
    *context = current;
    return CUDA_SUCCESS;
}

int cuCtxGetDevice(int *device)
{
    *device = 0;
    return CUDA_SUCCESS;
}

int cuThreadExchangeStreamCaptureMode(int *mode)
{
    int before = capture_mode;
    capture_mode = *mode;
    *mode = before;
    return CUDA_SUCCESS;
}

int cuStreamIsCapturing(void *stream, int *status)
{
    (void)stream;
    *status = capturing;
    return CUDA_SUCCESS;
}

int cuStreamQuery(void *stream)
{
    (void)stream;
    if (capturing)
        abort();
    return idle_at <= clock_now() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

int cuEventCreate(void **event, unsigned flags)
{
    (void)flags;
    *event = calloc(1, sizeof(int64_t));
    return CUDA_SUCCESS;
}

int cuEventRecord(void *event, void *stream)
{
    (void)stream;
    if (capturing)
        abort();
    recorded++;
    *(int64_t *)event = pretend_work(0);
    return CUDA_SUCCESS;
}

int cuEventQuery(void *event)
{
    if (capturing && capture_mode != CU_STREAM_CAPTURE_MODE_RELAXED)
        abort();
    return *(int64_t *)event <= clock_now() ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

int cuEventElapsedTime(float *ms, void *start, void *end)
{
    *ms = (float)((double)(*(int64_t *)end - *(int64_t *)start) * GPU_CLOCK_RATE / NS_PER_MS);
    return cuEventQuery(start) ?: cuEventQuery(end);
}
