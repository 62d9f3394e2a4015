/* Three kinds of work for tests of energy. Each is made of equal units of about 0.2 ms, so a load
 * is a fixed amount of work, whoever else uses the GPU. Link with -lcublas. */
#pragma once

#include <algorithm>
#include <cmath>
#include <ctime>

#include <cublas_v2.h>
#include <cuda_bf16.h>

enum load_kind { LOAD_PRODUCTS, LOAD_COPIES, LOAD_ARITHMETIC, LOAD_KINDS };
static const char *const LOAD_NAMES[LOAD_KINDS] = {"products", "copies", "arithmetic"};

static const int LOAD_SIDE = 4096;          /* of a matrix */
static const size_t LOAD_BYTES = 256 << 20; /* of a copy; far more than any cache */

static struct {
    cublasHandle_t blas;
    __nv_bfloat16 *from, *to;
    int multiprocessors;
    double unit_ms[LOAD_KINDS];
} loads;

/* The clock of gpureel's reels. */
static inline long long now_ns()
{
    timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec;
}

static inline void wait_ms(double ms)
{
    for (long long end = now_ns() + (long long)(ms * 1e6); now_ns() < end;)
        ;
}

/* Power depends on how many bits change, so the data is noise. */
__global__ static void load_fill(__nv_bfloat16 *values, size_t count)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        values[i] = __float2bfloat16(__sinf((float)(i * 2654435761u % 6283) / 1000));
}

__global__ static void load_copy(uint4 *to, const uint4 *from, size_t count)
{
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
        to[i] = from[i];
}

__global__ static void load_arithmetic(float *out)
{
    float x[4] = {threadIdx.x / 2048.f, 0.3f, 0.5f, 0.7f};
    for (int round = 0; round < 160; round++)
#pragma unroll
        for (int i = 0; i < 256; i++)
            x[i % 4] = fmaf(x[i % 4], x[i % 4], -1.9f); /* chaotic, so the bits keep changing */
    if (x[0] + x[1] + x[2] + x[3] > 100)
        *out = x[0];
}

/* Queues work on the default stream. */
static inline void load_launch_units(int kind, long units)
{
    const float one = 1, zero = 0;
    for (long i = 0; i < units; i++) {
        if (kind == LOAD_PRODUCTS)
            cublasGemmEx(loads.blas, CUBLAS_OP_T, CUBLAS_OP_N, LOAD_SIDE, LOAD_SIDE, LOAD_SIDE,
                         &one, loads.from, CUDA_R_16BF, LOAD_SIDE,
                         loads.from + LOAD_SIDE * LOAD_SIDE, CUDA_R_16BF, LOAD_SIDE, &zero,
                         loads.to, CUDA_R_16BF, LOAD_SIDE, CUBLAS_COMPUTE_32F, CUBLAS_GEMM_DEFAULT);
        else if (kind == LOAD_COPIES)
            load_copy<<<8 * loads.multiprocessors, 1024>>>((uint4 *)loads.to, (uint4 *)loads.from,
                                                           LOAD_BYTES / sizeof(uint4));
        else
            load_arithmetic<<<loads.multiprocessors, 1024>>>((float *)loads.to);
    }
}

/* Does the work that took about `ms` in loads_init, and waits for it. */
static inline void load_run(int kind, double ms)
{
    load_launch_units(kind, std::max(1L, std::lround(ms / loads.unit_ms[kind])));
    cudaDeviceSynchronize();
}

/* Takes about half a second. Returns false if CUDA or cuBLAS fails. */
static inline bool loads_init()
{
    const int timed_units = 50;
    if (cudaDeviceGetAttribute(&loads.multiprocessors, cudaDevAttrMultiProcessorCount, 0) ||
        cudaMalloc(&loads.from, LOAD_BYTES) || cudaMalloc(&loads.to, LOAD_BYTES) ||
        cublasCreate(&loads.blas))
        return false;
    load_fill<<<loads.multiprocessors, 1024>>>(loads.from, LOAD_BYTES / sizeof(*loads.from));
    for (int kind = 0; kind < LOAD_KINDS; kind++) {
        load_launch_units(kind, 2);
        cudaDeviceSynchronize();
        long long start = now_ns();
        load_launch_units(kind, timed_units);
        cudaDeviceSynchronize();
        loads.unit_ms[kind] = (now_ns() - start) / 1e6 / timed_units;
    }
    return cudaGetLastError() == cudaSuccess;
}
