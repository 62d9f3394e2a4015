/* Between the fake driver and the fake CUPTI. */
#pragma once

#include "tests/fakes/cuda_tracing/cuda.h"
#include "tests/fakes/cuda_tracing/cupti_abi.h"

enum function {
    LAUNCH_KERNEL = CUPTI_DRIVER_TRACE_CBID_cuLaunchKernel,
    PROFILER_START = CUPTI_DRIVER_TRACE_CBID_cuProfilerStart,
    PROFILER_STOP = CUPTI_DRIVER_TRACE_CBID_cuProfilerStop,
    MEMCPY_TO_DEVICE = CUPTI_DRIVER_TRACE_CBID_cuMemcpyHtoDAsync_v2,
    SYNCHRONIZE = CUPTI_DRIVER_TRACE_CBID_cuCtxSynchronize,
    BEGIN_CAPTURE = CUPTI_DRIVER_TRACE_CBID_cuStreamBeginCapture_v2,
    END_CAPTURE = CUPTI_DRIVER_TRACE_CBID_cuStreamEndCapture,
    GRAPH_LAUNCH = CUPTI_DRIVER_TRACE_CBID_cuGraphLaunch,
    RUNTIME_LAUNCH_KERNEL = CUPTI_RUNTIME_TRACE_CBID_cudaLaunchKernel_v7000,
};

void cupti_call_back(uint32_t domain, enum function function, uint32_t site, uint32_t correlation,
                     int result);

/* A kernel, or with no symbol a copy to the device. */
struct operation {
    const char *symbol;
    uint64_t bytes;
    uint8_t source_kind;
    dim3 blocks, threads;
};

void cupti_enqueue(struct operation operation, uint32_t correlation);
void cupti_run_queue(void);
