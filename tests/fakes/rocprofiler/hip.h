/* HIP and ROCTx over rocprofiler-sdk, with one GPU and one stream whose work runs when it is waited
 * for. A kernel's function is the address of its name. */
#pragma once

#include <stddef.h>

#include "tests/fakes/annotations/roctx.h"

enum {
    hipMemcpyHostToDevice = 1,
    hipErrorInvalidDeviceFunction = 98,
};

typedef struct dim3 {
    uint32_t x, y, z;
} dim3;

/* Loads the tools, and then the kernels "warm", "trial" and "slow". */
int hipInit(unsigned flags);
int hipLaunchKernel(const void *function, dim3 blocks, dim3 threads, void **arguments,
                    size_t shared_bytes, void *stream);
int hipMemcpyAsync(void *destination, const void *source, size_t bytes, int kind, void *stream);
int hipDeviceSynchronize(void);

int roctxProfilerPause(uint64_t thread);
int roctxProfilerResume(uint64_t thread);
