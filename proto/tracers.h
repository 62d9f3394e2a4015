/* The adapters, as the words of --trace name them. */
#pragma once

enum tracer {
    TRACER_OPENCL,
    TRACER_CUDA,
    TRACER_LEVEL_ZERO,
    TRACER_HIP,
    TRACER_NVTX,
    TRACER_ITT,
    TRACER_ROCTX,
    TRACER_CALLS,
};
