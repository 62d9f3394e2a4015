/* What the fake needs of rocprofiler-sdk 1.0, which is ROCm 7.0, under AMD's names. */
#pragma once

#include <stddef.h>
#include <stdint.h>

typedef enum {
    ROCPROFILER_STATUS_SUCCESS,
    ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_FOUND = 2,
    ROCPROFILER_STATUS_ERROR_OPERATION_NOT_FOUND = 5,
    ROCPROFILER_STATUS_ERROR_SERVICE_ALREADY_CONFIGURED = 15,
    ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED,
    ROCPROFILER_STATUS_ERROR_NOT_IMPLEMENTED,
    ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI,
    ROCPROFILER_STATUS_ERROR_INVALID_ARGUMENT,
} rocprofiler_status_t;

typedef enum {
    ROCPROFILER_CALLBACK_TRACING_HIP_RUNTIME_API = 5,
    ROCPROFILER_CALLBACK_TRACING_MARKER_CORE_API = 7,
    ROCPROFILER_CALLBACK_TRACING_MARKER_CONTROL_API,
    ROCPROFILER_CALLBACK_TRACING_CODE_OBJECT = 10,
    ROCPROFILER_CALLBACK_TRACING_KERNEL_DISPATCH = 12,
    ROCPROFILER_CALLBACK_TRACING_MEMORY_COPY,
    ROCPROFILER_CALLBACK_TRACING_LAST = 22,
} rocprofiler_callback_tracing_kind_t;

typedef enum {
    ROCPROFILER_CALLBACK_PHASE_NONE,
    ROCPROFILER_CALLBACK_PHASE_ENTER,
    ROCPROFILER_CALLBACK_PHASE_LOAD = ROCPROFILER_CALLBACK_PHASE_ENTER,
    ROCPROFILER_CALLBACK_PHASE_EXIT,
} rocprofiler_callback_phase_t;

/* Operations. */
enum {
    ROCPROFILER_MARKER_CORE_API_ID_roctxMarkA,
    ROCPROFILER_MARKER_CORE_API_ID_roctxRangePushA,
    ROCPROFILER_MARKER_CORE_API_ID_roctxRangePop,
    ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStartA,
    ROCPROFILER_MARKER_CORE_API_ID_roctxRangeStop,
    ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerPause = 0,
    ROCPROFILER_MARKER_CONTROL_API_ID_roctxProfilerResume,
    ROCPROFILER_CODE_OBJECT_LOAD = 1,
    ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER,
    ROCPROFILER_KERNEL_DISPATCH_ENQUEUE = 1,
    ROCPROFILER_KERNEL_DISPATCH_COMPLETE,
    ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE = 2,
    ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel = 214,
};

enum {
    ROCPROFILER_AGENT_INFO_VERSION_0 = 1,
    ROCPROFILER_AGENT_TYPE_CPU = 1,
    ROCPROFILER_AGENT_TYPE_GPU,
};

typedef struct {
    uint64_t handle;
} rocprofiler_context_id_t;

typedef union {
    uint64_t value;
    void *ptr;
} rocprofiler_user_data_t;

typedef struct {
    rocprofiler_context_id_t context_id;
    uint64_t thread_id;
    struct {
        uint64_t internal, external, ancestor;
    } correlation_id;
    rocprofiler_callback_tracing_kind_t kind;
    int32_t operation;
    rocprofiler_callback_phase_t phase;
    void *payload;
} rocprofiler_callback_tracing_record_t;

typedef struct {
    uint64_t size;
    union {
        const char *message;
        uint64_t id;
        uint64_t unused[2];
    } args;
    uint64_t retval;
} rocprofiler_callback_tracing_marker_api_data_t;

/* The arguments' size changes between releases. */
struct call_payload {
    uint64_t size, arguments[9];
    union {
        int code;
        uint64_t room[3];
    } result;
};

typedef struct {
    uint64_t size, kernel_id, code_object_id;
    const char *kernel_name;
    uint64_t unused[7];
} rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t;

typedef struct {
    uint64_t size, start_timestamp, end_timestamp;
    struct {
        uint64_t size, agent_id, queue_id, kernel_id, dispatch_id;
        uint32_t private_segment_size, group_segment_size;
        struct {
            uint32_t x, y, z;
        } workgroup_size, grid_size;
        uint8_t reserved_padding[56];
    } dispatch_info;
} rocprofiler_callback_tracing_kernel_dispatch_data_t;

typedef struct {
    uint64_t size, start_timestamp, end_timestamp, dst_agent_id, src_agent_id, bytes;
    uint64_t unused[2];
} rocprofiler_callback_tracing_memory_copy_data_t;

typedef struct {
    uint64_t size, id;
    uint32_t type;
    uint8_t unused_counts[88];
    uint32_t location_id, domain;
    uint8_t unused_limits[132];
    const char *name, *vendor_name, *product_name, *model_name;
    uint8_t unused_ids[32];
} rocprofiler_agent_v0_t;

typedef struct {
    size_t size;
    const char *name;
    uint32_t handle;
} rocprofiler_client_id_t;

typedef struct {
    size_t size;
    int (*initialize)(void (*finalize)(rocprofiler_client_id_t), void *tool_data);
    void (*finalize)(void *tool_data);
    void *tool_data;
} rocprofiler_tool_configure_result_t;

typedef rocprofiler_tool_configure_result_t *(*rocprofiler_configure_func_t)(
    uint32_t version, const char *version_text, uint32_t priority, rocprofiler_client_id_t *client);
typedef void (*rocprofiler_callback_tracing_cb_t)(rocprofiler_callback_tracing_record_t record,
                                                  rocprofiler_user_data_t *user, void *data);
typedef rocprofiler_status_t (*rocprofiler_query_available_agents_cb_t)(int version,
                                                                        const void **agents,
                                                                        size_t count, void *data);

rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t *context);
rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t context);
rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t context, rocprofiler_callback_tracing_kind_t kind,
    const int32_t *operations, size_t count, rocprofiler_callback_tracing_cb_t callback,
    void *data);
rocprofiler_status_t
rocprofiler_query_available_agents(int version, rocprofiler_query_available_agents_cb_t callback,
                                   size_t agent_size, void *data);
rocprofiler_status_t
rocprofiler_query_callback_tracing_kind_operation_name(rocprofiler_callback_tracing_kind_t kind,
                                                       int32_t operation, const char **name,
                                                       uint64_t *length);
