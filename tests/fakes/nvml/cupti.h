/* What the parts of the fake CUPTI and CUDA driver share. */
#pragma once

#include "tests/fakes/nvml/cupti_abi.h"
#include "tests/fakes/nvml/state.h"

/* Turns NVML's number for a GPU into CUDA's, and back. */
static inline int fake_other_order(size_t number)
{
    uint64_t count = 0;
    fake_numbers(FAKE_SYSTEM, "count", &count, 1);
    return (int)(count - 1 - number);
}

struct fake_image {
    size_t count;
    struct fake_sample {
        int gpu;
        int64_t start, end;
    } samples[];
};

/* A caller's structure may end at `last`, as it did in an earlier release, or go on from there. */
#define CHECK_SIZE(parameters, last)                                                               \
    if ((parameters)->structSize <                                                                 \
            offsetof(__typeof__(*(parameters)), last) + sizeof(__typeof__((parameters)->last)) ||  \
        (parameters)->structSize > sizeof(*(parameters)) || (parameters)->pPriv)                   \
    return CUPTI_ERROR_INVALID_PARAMETER
