/* Which NVIDIA GPUs there are. */
#pragma once

#include <pthread.h>

#include "daemon/sampler/nvidia/device.h"
#include "proto/sampling.h"

struct card {
    /* What does not change is asked once. */
    nv_device handle;                         /* NULL until it is identified */
    char uuid[NV_DEVICE_UUID_V2_BUFFER_SIZE]; /* its address, if the driver gives none */
    char id[WATCHDOG_KEY_MAX]; /* empty until the scan that identified it has ended */
    char name[NV_DEVICE_NAME_V2_BUFFER_SIZE];
    char pci[32], node[32];
    char folder[PCI_FOLDER_SIZE]; /* as in struct nvidia_device */

    enum nv_status status; /* of the latest time that it was asked */
    int64_t whole_until;   /* it had no MIG, and is not asked again before this */
    bool partitioned;
    size_t part_count;
    unsigned part_indexes[CARD_PARTS_MAX]; /* NVML's */
    char parts[CARD_PARTS_MAX][NV_DEVICE_UUID_V2_BUFFER_SIZE];
};

typedef ARRAY_OF(struct card) card_array;

struct cards {
    struct nvml nvml;
    char driver[NV_SYSTEM_DRIVER_VERSION_BUFFER_SIZE];
    nv_event_set events; /* NULL if there are none to be had */
    size_t driver_gpus;  /* how many the kernel driver listed at the last scan */
    bool has_siblings;   /* other samplers serve some of the GPUs */

    pthread_mutex_t lock;
    card_array known; /* by their places in the roster */
};

/* How many GPUs the kernel driver lists. */
size_t driver_count_gpus(void);

/* Starts NVML, without the GPUs that have other samplers. */
enum nv_status cards_start(struct cards *cards, struct host *host);

/* As a back end's `scan`. */
int cards_scan(struct cards *cards, struct host *host);

/* From any thread. It does not ask the GPU, which may be dead. */
bool cards_find(struct cards *cards, nv_device handle, struct card *card);
