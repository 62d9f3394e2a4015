/* The little of CUPTI and of the CUDA driver that the adapter needs, from CUDA 11.6 on. It is
 * declared here so that one build serves every host; ./dev vendors checks it against NVIDIA's
 * headers. Newer versions of a record only add to its end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CU_SUCCESS = 0,
    CU_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED = 39,

    CU_CB_DOMAIN_DRIVER_API = 1,
    CU_CB_DOMAIN_RUNTIME_API = 2,
    CU_API_ENTER = 0,
    CU_API_EXIT = 1,

    CU_ACTIVITY_KIND_MEMCPY = 1,
    CU_ACTIVITY_KIND_MEMSET = 2,
    CU_ACTIVITY_KIND_CONCURRENT_KERNEL = 10,
    CU_ACTIVITY_KIND_MEMCPY2 = 22,
    CU_ACTIVITY_FLAG_FLUSH_FORCED = 1,

    CU_ACTIVITY_MEMCPY_KIND_HTOD = 1,
    CU_ACTIVITY_MEMCPY_KIND_DTOH = 2,
    CU_ACTIVITY_MEMCPY_KIND_HTOA = 3,
    CU_ACTIVITY_MEMCPY_KIND_ATOH = 4,
    CU_ACTIVITY_MEMCPY_KIND_ATOA = 5,
    CU_ACTIVITY_MEMCPY_KIND_ATOD = 6,
    CU_ACTIVITY_MEMCPY_KIND_DTOA = 7,
    CU_ACTIVITY_MEMCPY_KIND_DTOD = 8,
    CU_ACTIVITY_MEMCPY_KIND_PTOP = 10,

    CU_ACTIVITY_MEMORY_KIND_PAGEABLE = 1,
    CU_ACTIVITY_MEMORY_KIND_PINNED = 2,
};

/* How the records of kernels, copies and fills all begin. */
struct cu_activity {
    uint32_t kind;
    uint8_t copy_kind, src_kind, dst_kind; /* of a copy */
    uint8_t unused;
    uint64_t bytes;      /* of a copy or a fill */
    uint64_t start, end; /* 0 if it has not finished */
};

struct cu_kernel {
    struct cu_activity activity;
    uint64_t completed;
    uint32_t device, context, stream;
    int32_t grid_x, grid_y, grid_z, block_x, block_y, block_z;
    int32_t unused_memory[4];
    uint32_t correlation;
    int64_t grid;
    const char *name;
};

/* Also of a fill. */
struct cu_copy {
    struct cu_activity activity;
    uint32_t device, context, stream;
    uint32_t correlation;
};

struct cu_peer_copy {
    struct cu_activity activity;
    uint32_t device, context, stream;
    uint32_t ends[4];
    uint32_t correlation;
};

struct cu_call {
    uint32_t site;
    const char *function;
    const void *parameters;
    const int *result;
    const char *symbol;
    void *context;
    uint32_t context_id;
    uint64_t *scratch; /* the same at a call's entry and exit */
    uint32_t correlation;
};

typedef void cu_callback(void *user, uint32_t domain, uint32_t id, const struct cu_call *call);
typedef void cu_buffer_wanted(uint8_t **buffer, size_t *size, size_t *records_max);
typedef void cu_buffer_filled(void *context, uint32_t stream, uint8_t *buffer, size_t size,
                              size_t used);

struct tracing_cupti {
    int (*cuptiSubscribe)(void **subscriber, cu_callback *callback, void *user);
    int (*cuptiUnsubscribe)(void *subscriber);
    int (*cuptiGetCallbackName)(uint32_t domain, uint32_t id, const char **name);
    int (*cuptiEnableCallback)(uint32_t enable, void *subscriber, uint32_t domain, uint32_t id);
    int (*cuptiEnableDomain)(uint32_t enable, void *subscriber, uint32_t domain);
    int (*cuptiGetResultString)(int result, const char **text);
    int (*cuptiActivityRegisterTimestampCallback)(uint64_t (*now)(void));
    int (*cuptiActivityRegisterCallbacks)(cu_buffer_wanted *wanted, cu_buffer_filled *filled);
    int (*cuptiActivityEnable)(uint32_t kind);
    int (*cuptiActivityDisable)(uint32_t kind);
    int (*cuptiActivityGetNextRecord)(uint8_t *buffer, size_t used, struct cu_activity **record);
    int (*cuptiActivityFlushAll)(uint32_t flags);

    int (*cuDeviceGet)(int *device, int ordinal);
    int (*cuDeviceGetName)(char *name, int size, int device);
    int (*cuDeviceGetUuid)(uint8_t uuid[16], int device);
    int (*cuDeviceGetPCIBusId)(char *address, int size, int device);
};

extern struct tracing_cupti cupti;

/* Fills `cupti`, or complains. */
bool cupti_load(void);
