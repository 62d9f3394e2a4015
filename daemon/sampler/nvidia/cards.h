/* Which NVIDIA GPUs there are. */
#pragma once

#include <pthread.h>

#include "daemon/sampler/nvidia/device.h"

/* What does not change is asked once. */
struct card {
    nv_device handle; /* NULL until it is identified */
    char id[NV_DEVICE_UUID_V2_BUFFER_SIZE];
    char name[NV_DEVICE_NAME_V2_BUFFER_SIZE];
    char pci[32], node[32];
    int64_t whole_until; /* it had no MIG, and is not asked again before this */
};

struct cards {
    struct nvml nvml;
    char driver[NV_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    nv_event_set events; /* NULL if there are none to be had */

    pthread_mutex_t lock;        /* the scanning thread, which alone writes, reads without it */
    ARRAY_OF(struct card) known; /* by NVML's index */
};

/* As a back end's `scan`. */
int cards_scan(struct cards *cards, struct host *host);

/* From any thread. It does not ask the GPU, which may be dead. */
bool cards_find(struct cards *cards, nv_device handle, struct card *card);
