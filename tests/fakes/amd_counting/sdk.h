/* The device counting of rocprofiler-sdk, under AMD's names. Its handles are plain numbers here. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    ROCPROFILER_STATUS_SUCCESS,
    ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_FOUND = 2,
    ROCPROFILER_STATUS_ERROR_CONTEXT_NOT_STARTED = 11,
    ROCPROFILER_STATUS_ERROR_CONTEXT_ID_NOT_ZERO = 13,
    ROCPROFILER_STATUS_ERROR_CONFIGURATION_LOCKED = 16,
    ROCPROFILER_STATUS_ERROR_INCOMPATIBLE_ABI = 18,
    ROCPROFILER_STATUS_ERROR_METRIC_NOT_VALID_FOR_AGENT = 20,
    ROCPROFILER_STATUS_ERROR_HSA_NOT_LOADED = 22,
    ROCPROFILER_STATUS_ERROR_OUT_OF_RESOURCES = 29,
    ROCPROFILER_STATUS_ERROR_PROFILE_NOT_FOUND,
    ROCPROFILER_STATUS_ERROR_AGENT_MISMATCH = 36,
    ROCPROFILER_STATUS_ERROR_EXCEEDS_HW_LIMIT = 38,
    ROCPROFILER_STATUS_ERROR_AGENT_ARCH_NOT_SUPPORTED,
};

enum {
    ROCPROFILER_AGENT_INFO_VERSION_0 = 1,
    ROCPROFILER_COUNTER_INFO_VERSION_0 = 1,
    ROCPROFILER_AGENT_TYPE_CPU = 1,
    ROCPROFILER_AGENT_TYPE_GPU,
};

typedef struct {
    uint32_t heap_type, flags, width, mem_clk_max;
    uint64_t size_in_bytes;
} rocprofiler_agent_mem_bank_t;

typedef struct {
    uint64_t size, id;
    uint32_t type, cpu_cores_count, simd_count, mem_banks_count;
    uint8_t unused_counts[60];
    uint32_t simd_per_cu, max_slots_scratch_cu, gfx_target_version;
    uint16_t vendor_id, device_id;
    uint32_t location_id, domain;
    uint8_t unused_limits[76];
    uint64_t gpu_id;
    uint8_t unused_dimensions[24];
    const rocprofiler_agent_mem_bank_t *mem_banks;
    const void *caches, *io_links;
    const char *name;
    uint8_t unused_ids[48];
} rocprofiler_agent_v0_t;

typedef struct {
    uint64_t id;
    const char *name, *description, *block, *expression;
    uint8_t unused_flags;
} rocprofiler_counter_info_v0_t;

typedef struct {
    uint64_t id;
    double counter_value;
    uint64_t dispatch_id, user_data, agent_id;
} rocprofiler_counter_record_t;

typedef struct {
    size_t size;
    int (*initialize)(void *finalizer, void *tool_data);
    void (*finalize)(void *tool_data);
    void *tool_data;
} rocprofiler_tool_configure_result_t;

typedef rocprofiler_tool_configure_result_t *(*rocprofiler_configure_func_t)(uint32_t, const char *,
                                                                             uint32_t, void *);
typedef int (*rocprofiler_query_available_agents_cb_t)(int, const void **, size_t, void *);
typedef int (*rocprofiler_available_counters_cb_t)(uint64_t, uint64_t *, size_t, void *);
typedef int (*rocprofiler_device_counting_agent_cb_t)(uint64_t context, uint64_t config);
typedef void (*rocprofiler_device_counting_service_cb_t)(uint64_t context, uint64_t agent,
                                                         rocprofiler_device_counting_agent_cb_t,
                                                         void *);

#if SDK_MAJOR == 0
#define rocprofiler_create_counter_config rocprofiler_create_profile_config
#define rocprofiler_destroy_counter_config rocprofiler_destroy_profile_config
#endif

int rocprofiler_get_version(uint32_t *major, uint32_t *minor, uint32_t *patch);
const char *rocprofiler_get_status_string(int status);
int rocprofiler_query_available_agents(int version, rocprofiler_query_available_agents_cb_t take,
                                       size_t agent_size, void *data);
int rocprofiler_iterate_agent_supported_counters(uint64_t agent,
                                                 rocprofiler_available_counters_cb_t take,
                                                 void *data);
int rocprofiler_query_counter_info(uint64_t counter, int version, void *info);
int rocprofiler_query_record_counter_id(uint64_t instance, uint64_t *counter);
int rocprofiler_force_configure(rocprofiler_configure_func_t configure);
int rocprofiler_create_context(uint64_t *context);
int rocprofiler_configure_device_counting_service(uint64_t context, uint64_t buffer, uint64_t agent,
                                                  rocprofiler_device_counting_service_cb_t ask,
                                                  void *data);
int rocprofiler_create_counter_config(uint64_t agent, uint64_t *counters, size_t count,
                                      uint64_t *config);
int rocprofiler_destroy_counter_config(uint64_t config);
int rocprofiler_start_context(uint64_t context);
int rocprofiler_stop_context(uint64_t context);
int rocprofiler_sample_device_counting_service(uint64_t context, uint64_t user_data, int flags,
                                               rocprofiler_counter_record_t *records,
                                               size_t *count);
int hsa_init(void);
