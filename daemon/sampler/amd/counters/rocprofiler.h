/* What device counting needs of rocprofiler-sdk 0.6 (ROCm 6.4) and 1 (ROCm 7). It is declared here
 * so that one build serves every host. */
#pragma once

#include <stdint.h>

#include "proto/base/array.h"
#include "proto/base/buffer.h"

enum {
    RP_STATUS_SUCCESS,
    RP_STATUS_ERROR_OUT_OF_RESOURCES = 29,
    RP_STATUS_ERROR_EXCEEDS_HW_LIMIT = 38,
};

enum {
    RP_AGENT_INFO_VERSION_0 = 1,
    RP_COUNTER_INFO_VERSION_0 = 1,
    RP_AGENT_TYPE_GPU = 2,
};

struct rp_memory_bank {
    uint32_t heap_type, flags;
    uint32_t width;       /* bits */
    uint32_t mem_clk_max; /* MHz */
    uint64_t size_in_bytes;
};

/* A GPU, a partition of one, or a CPU. */
struct rp_device {
    uint64_t size, id;
    uint32_t type, cpu_cores_count, simd_count, mem_banks_count;
    uint32_t unused[8];
    uint32_t wave_front_size, num_xcc, cu_count, array_count, num_shader_banks;
    uint32_t simd_arrays_per_engine, cu_per_simd_array, simd_per_cu, max_slots_scratch_cu;
    uint32_t gfx_target_version; /* 90402 for gfx942 */
    uint16_t vendor_id, device_id;
    uint32_t location_id, domain;
    uint32_t also_unused[15];
    uint64_t local_mem_size, hive_id, gpu_id;
    uint32_t still_unused[6];
    const struct rp_memory_bank *mem_banks;
};

/* A counter of the hardware has a `block`, and one that is derived from others an `expression`. */
struct rp_counter {
    uint64_t id;
    const char *name, *description, *block, *expression;
    uint8_t unused_flags;
};

/* One instance of a counter, such as one shader engine's, since its context was started. */
struct rp_count {
    uint64_t id;
    double counter_value;
    uint64_t dispatch_id, user_data, agent_id;
};

struct rp_setup {
    size_t size;
    int (*initialize)(void *finalizer, void *data);
    void (*finalize)(void *data);
    void *data;
};

typedef struct rp_setup *rp_configure(uint32_t version, const char *version_text, uint32_t priority,
                                      void *client);
typedef int rp_take_devices(int version, const struct rp_device **agents, size_t count, void *data);
typedef int rp_take_counters(uint64_t agent, uint64_t *counters, size_t count, void *data);
typedef int rp_set_config(uint64_t context, uint64_t config);
typedef void rp_give_config(uint64_t context, uint64_t agent, rp_set_config *set, void *data);

struct counting_sdk {
    int (*version)(uint32_t *major, uint32_t *minor, uint32_t *patch);
    const char *(*status_string)(int status);
    int (*agents)(int version, rp_take_devices *take, size_t agent_size, void *data);
    int (*counters)(uint64_t agent, rp_take_counters *take, void *data);
    int (*describe)(uint64_t counter, int version, void *info);
    int (*force_configure)(rp_configure *configure);
    int (*create_context)(uint64_t *context);
    int (*add_counting)(uint64_t context, uint64_t buffer, uint64_t agent, rp_give_config *give,
                        void *data);
    int (*create_config)(uint64_t agent, uint64_t *counters, size_t count, uint64_t *config);
    int (*destroy_config)(uint64_t config);
    int (*start)(uint64_t context);
    int (*stop)(uint64_t context);
    int (*sample)(uint64_t context, uint64_t user_data, int flags, struct rp_count *counts,
                  size_t *count);
    int (*counter_of)(uint64_t instance, uint64_t *counter);
    int (*hsa_init)(void);
};

typedef ARRAY_OF(struct rp_counter) rp_counter_array;

/* Loads the SDK, which starts nothing. Gives 0, or a negative errno with `why`. */
int sdk_load(struct counting_sdk *sdk, struct buffer *why);

/* Appends every counter that the SDK knows for the agent. Their texts last. */
int sdk_list_counters(const struct counting_sdk *sdk, uint64_t agent, rp_counter_array *counters,
                      struct buffer *why);

/* Gives -EIO, with `why`. */
int sdk_fail(const struct counting_sdk *sdk, int status, const char *step, struct buffer *why);
