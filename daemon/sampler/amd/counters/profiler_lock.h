/* KFD's lock on a GPU's counters. Only while it is held do other processes' waves count.
 *
 * rocprofiler-sdk takes it too, but goes on without it, and then gives zeros. Up to ROCm 7.0 it
 * also never gives it back. */
#pragma once

#include <stdint.h>

#include "proto/base/buffer.h"

struct profiler_lock {
    int fd;
    unsigned long request;
    size_t first_word; /* of the arguments after the operation */
};

/* Takes nothing yet. These give 0, or a negative errno with `why`. */
int profiler_lock_open(struct profiler_lock *lock, struct buffer *why);
int profiler_lock_take(const struct profiler_lock *lock, uint32_t gpu_id, struct buffer *why);

/* Has no effect unless this process holds it. */
void profiler_lock_release(const struct profiler_lock *lock, uint32_t gpu_id);
