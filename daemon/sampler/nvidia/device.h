/* One NVIDIA GPU as its thread sees it, and what the files that read it share. */
#pragma once

#include "daemon/sampler/backend.h"
#include "daemon/sampler/nvidia/nvml.h"

#define PCI_FOLDER_SIZE 64
#define CARD_PARTS_MAX 8 /* a GPU has at most seven MIG devices */

/* The whole device's memory in use, and when that was read: 0 for never. */
struct memory_use {
    uint64_t bytes;
    int64_t time;
};

/* The driver measures the load over ticks of 200 ms. A process's load is the mean of five. */
#define LOAD_TICK_NS (200 * NS_PER_MS)
#define LOAD_TICKS 5

/* The whole device's load, as first read in the tick with this number. */
struct load_tick {
    int64_t number;
    unsigned percent;
};

/* See power_buffer.c. */
struct power_buffer {
    struct source source; /* for its present pace */
    struct sensor sensor;
    int64_t paced_since;
    ARRAY_OF(struct nv_sample) samples;
};

/* See pcie.c. */
struct traffic {
    struct nv_gpm_query *query; /* its `sample1` was taken at `since` */
    int64_t since, counted_until;
    int reads;
    double bytes[2];
};

/* A MIG device: see mig.c. */
struct mig_slice {
    /* From the scan. */
    unsigned index;
    char id[NV_DEVICE_UUID_V2_BUFFER_SIZE];

    /* The thread's own. */
    const struct nvidia_device *whole;
    nv_device handle;
    unsigned instance;          /* the id of its GPU instance */
    struct nv_gpm_query *query; /* its `sample1` was taken at `since`, unless that is 0 */
    int64_t since;
};

typedef ARRAY_OF(struct nv_process) nv_process_array;

struct nvidia_device {
    /* From the scan. */
    const struct nvml *nvml;
    nv_device handle;
    bool partitioned; /* MIG is on */
    char name[NV_DEVICE_NAME_V2_BUFFER_SIZE];
    char folder[PCI_FOLDER_SIZE]; /* in /sys, if the kernel may suspend the GPU; else empty */
    size_t slice_count;
    struct mig_slice slices[CARD_PARTS_MAX];

    /* The thread's own. */
    struct power_buffer power;
    struct traffic traffic;
    struct load_tick ticks[LOAD_TICKS]; /* by their number, modulo the count */
    int64_t load_read_at;
    bool load_works;
    unsigned lone_pid; /* the GPU's only process since `lone_since`, or 0 */
    int64_t lone_since;
    struct memory_use memory, memory_listed; /* the latest, and as it was for `processes` */
    nv_process_array processes;
    ARRAY_OF(struct nv_process_load) loads;
};

/* Calls one of NVML's functions of a device. */
#define DEVICE_CALL(device, function, ...)                                                         \
    NV_CALL((device)->nvml, function, (device)->handle, __VA_ARGS__)

/* Whether a call succeeded. If not, the GPU is reported lost, or `metric` absent, or with
 * device_succeeded all that the read has not yet reported. */
bool device_gave(const struct nvidia_device *device, struct reading *reading, enum metric metric,
                 enum nv_status status);
bool device_succeeded(const struct nvidia_device *device, struct reading *reading,
                      enum nv_status status);

/* Fills fields whose `field_id` is set, and gives the first failure. */
enum nv_status device_read_fields(const struct nvidia_device *device, struct nv_field *fields,
                                  int count);

/* Reports a value of one of NVML's types, or one field, times `scale`. */
void device_report_value(struct reading *reading, enum metric metric, unsigned type,
                         union nv_value value, double scale);
void device_report_field(const struct nvidia_device *device, struct reading *reading,
                         enum metric metric, unsigned field_id, double scale);

/* Appends one of the driver's lists, of a GPU or of a MIG device. */
enum nv_status processes_append(nv_process_array *processes, const struct nvml *nvml,
                                nv_device handle, int list);

/* Each adds its sources. Their costs and periods were measured on an H200 with driver 580. */
void nvidia_attach_status(struct sampled_gpu *gpu, const struct nvidia_device *device);
void nvidia_attach_power(struct sampled_gpu *gpu, struct nvidia_device *device);
void nvidia_attach_power_buffer(struct sampled_gpu *gpu, struct nvidia_device *device);
void nvidia_attach_processes(struct sampled_gpu *gpu);
void nvidia_attach_pcie(struct sampled_gpu *gpu, struct nvidia_device *device);
void nvidia_attach_health(struct sampled_gpu *gpu);
void nvidia_attach_slices(struct sampled_gpu *gpu, struct nvidia_device *device);
