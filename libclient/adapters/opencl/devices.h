/* OpenCL's devices: who they are, and how their clocks relate to ours. */
#pragma once

#include "libclient/adapters/opencl/layer.h"

struct opencl_device {
    struct pool_device description;
    _Atomic int64_t offset; /* our clock minus the device's; 0 until it is known */
};

/* The device of a queue, or NULL. It lasts as long as the process. */
struct opencl_device *device_of_queue(cl_command_queue queue);

/* Learns that the device's clock read `reading` between two of our times, and gives the offset. */
int64_t device_calibrate(struct opencl_device *device, uint64_t reading, int64_t earliest,
                         int64_t latest);
