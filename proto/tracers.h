/* The adapters, as the words of --trace name them. A pool and a reel say which of them saw anything
 * with the bits 1 << tracer, so these numbers are fixed. */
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
    TRACER_PYTHON,
    TRACER_COUNT,

    /* A further bit: an adapter gave a range with no colon in its name, which therefore looks
     * like one from gpureel's own API. */
    TRACED_PLAIN_RANGE = 16,

    /* A further bit: --include-kernels or --exclude-kernels left a kernel out. */
    TRACED_FILTERED = 17,
};

/* Each is a comma-separated list of parts of kernels' names. */
#define INCLUDE_KERNELS_VARIABLE "GPUREEL_INCLUDE_KERNELS"
#define EXCLUDE_KERNELS_VARIABLE "GPUREEL_EXCLUDE_KERNELS"

/* Copies have the same names whichever runtime made them. */
#define COPY_TO_DEVICE "copy to device"
#define COPY_TO_HOST "copy to host"
#define COPY_ON_DEVICE "copy on device"
#define COPY_BETWEEN_DEVICES "copy between devices"
#define COPY_OF_UNKNOWN_KIND "copy"
#define COPY_FILL "fill"

extern const char *const tracer_words[TRACER_COUNT];

/* TRACER_COUNT for an unknown word. */
enum tracer tracer_find(const char *word);
