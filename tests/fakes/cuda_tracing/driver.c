#include <dlfcn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/fakes/cuda_tracing/cuda.h"
#include "tests/fakes/cuda_tracing/inside.h"
#include "tests/fakes/pretend_kernel.h"

#define GRAPH_NODES_MAX 8
#define CUDA_SUCCESS 0
#define CUDA_ERROR_OUT_OF_MEMORY 2
#define CUDA_ERROR_INVALID_DEVICE 101

/* It soon wraps. */
static _Atomic uint32_t correlations = UINT32_MAX - 3;

static struct {
    bool capturing;
    size_t count;
    struct operation nodes[GRAPH_NODES_MAX];
} graph;

int cuInit(unsigned flags)
{
    const char *path = getenv("CUDA_INJECTION64_PATH");
    void *library = path ? dlopen(path, RTLD_NOW) : NULL;
    int (*initialize)(void) = library ? dlsym(library, "InitializeInjection") : NULL;
    return flags != 0 || (path && (!initialize || initialize() != 1));
}

int cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return ordinal == 0 ? CUDA_SUCCESS : CUDA_ERROR_INVALID_DEVICE;
}

int cuDeviceGetName(char *name, int size, int device)
{
    snprintf(name, size, "Fake GPU %d", device);
    return CUDA_SUCCESS;
}

int cuDeviceGetUuid(uint8_t uuid[16], int device)
{
    for (int i = 0; i < 16; i++)
        uuid[i] = (uint8_t)(device + 0xa0 + i);
    return CUDA_SUCCESS;
}

int cuDeviceGetPCIBusId(char *address, int size, int device)
{
    snprintf(address, size, "%04X:%02X:00.0", PRETEND_DOMAIN, PRETEND_BUS + device);
    return CUDA_SUCCESS;
}

static void work_add(struct operation operation, uint32_t correlation)
{
    if (!graph.capturing)
        cupti_enqueue(operation, correlation);
    else if (graph.count < GRAPH_NODES_MAX)
        graph.nodes[graph.count++] = operation;
}

static int driver_operate(enum function function, struct operation operation, uint32_t correlation)
{
    const char *symbol = operation.symbol;
    int result = function == LAUNCH_KERNEL && !symbol ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
    cupti_call_back(CUPTI_CB_DOMAIN_DRIVER_API, function, CUPTI_API_ENTER, correlation, 0);
    if (symbol || function == MEMCPY_TO_DEVICE)
        work_add(operation, correlation);
    for (size_t i = 0; function == GRAPH_LAUNCH && i < graph.count; i++)
        work_add(graph.nodes[i], correlation);
    if (function == SYNCHRONIZE)
        cupti_run_queue();
    if (function == BEGIN_CAPTURE || function == END_CAPTURE)
        graph.capturing = function == BEGIN_CAPTURE;
    cupti_call_back(CUPTI_CB_DOMAIN_DRIVER_API, function, CUPTI_API_EXIT, correlation, result);
    return result;
}

static int driver_call(enum function function, const char *symbol, uint32_t correlation)
{
    return driver_operate(function, (struct operation){.symbol = symbol}, correlation);
}

static char pinned[4096];

int cuMemAllocHost_v2(void **memory, size_t bytes)
{
    *memory = pinned;
    return bytes <= sizeof(pinned) ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

int cudaLaunchKernel(const void *function, dim3 blocks, dim3 threads, void **arguments,
                     size_t shared_bytes, void *stream)
{
    (void)arguments, (void)shared_bytes, (void)stream;
    uint32_t correlation = correlations++;
    cupti_call_back(CUPTI_CB_DOMAIN_RUNTIME_API, RUNTIME_LAUNCH_KERNEL, CUPTI_API_ENTER,
                    correlation, 0);
    int result = driver_operate(LAUNCH_KERNEL,
                                (struct operation){function, .blocks = blocks, .threads = threads},
                                correlation);
    cupti_call_back(CUPTI_CB_DOMAIN_RUNTIME_API, RUNTIME_LAUNCH_KERNEL, CUPTI_API_EXIT, correlation,
                    result);
    return result;
}

int cuMemcpyHtoDAsync_v2(unsigned long long destination, const void *source, size_t bytes,
                         void *stream)
{
    (void)destination, (void)stream;
    struct operation copy = {.bytes = bytes,
                             .source_kind = source == pinned ? CUPTI_ACTIVITY_MEMORY_KIND_PINNED
                                                             : CUPTI_ACTIVITY_MEMORY_KIND_PAGEABLE};
    return driver_operate(MEMCPY_TO_DEVICE, copy, correlations++);
}

int cuStreamBeginCapture_v2(void *stream, int mode)
{
    (void)stream, (void)mode;
    return driver_call(BEGIN_CAPTURE, NULL, correlations++);
}

int cuStreamEndCapture(void *stream, void **captured)
{
    (void)stream;
    *captured = &graph;
    return driver_call(END_CAPTURE, NULL, correlations++);
}

int cuGraphLaunch(void *captured, void *stream)
{
    (void)stream;
    if (captured != &graph)
        return CUDA_ERROR_INVALID_HANDLE;
    return driver_call(GRAPH_LAUNCH, NULL, correlations++);
}

int cuCtxSynchronize(void)
{
    return driver_call(SYNCHRONIZE, NULL, correlations++);
}

int cuProfilerStart(void)
{
    return driver_call(PROFILER_START, NULL, correlations++);
}

int cuProfilerStop(void)
{
    return driver_call(PROFILER_STOP, NULL, correlations++);
}
