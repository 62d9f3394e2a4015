/* The part of NVML's binary interface that we use. ./dev vendors checks it against NVIDIA's. */
#pragma once

#include <stdint.h>

enum nv_status {
    NV_SUCCESS = 0,
    NV_ERROR_INVALID_ARGUMENT = 2,
    NV_ERROR_NOT_SUPPORTED = 3,
    NV_ERROR_NO_PERMISSION = 4,
    NV_ERROR_NOT_FOUND = 6,
    NV_ERROR_INSUFFICIENT_SIZE = 7,
    NV_ERROR_DRIVER_NOT_LOADED = 9,
    NV_ERROR_TIMEOUT = 10,
    NV_ERROR_FUNCTION_NOT_FOUND = 13,
    NV_ERROR_GPU_IS_LOST = 15,
    NV_ERROR_RESET_REQUIRED = 16,
    NV_ERROR_LIB_RM_VERSION_MISMATCH = 18,
    NV_ERROR_MEMORY = 20,
    NV_ERROR_ARGUMENT_VERSION_MISMATCH = 25,
};

enum {
    NV_TEMPERATURE_GPU = 0,
    NV_CLOCK_SM = 1,
    NV_CLOCK_MEM = 2,
    NV_TOTAL_POWER_SAMPLES = 0,
    NV_PCIE_UTIL_TX_BYTES = 0,
    NV_PCIE_UTIL_RX_BYTES = 1,
    NV_DEVICE_MIG_ENABLE = 1,
    NV_DEVICE_UUID_V2_BUFFER_SIZE = 96,
    NV_DEVICE_NAME_V2_BUFFER_SIZE = 96,
    NV_SYSTEM_DRIVER_VERSION_BUFFER_SIZE = 80,

    NV_FI_DEV_MEMORY_TEMP = 82,
    NV_FI_DEV_PCIE_REPLAY_COUNTER = 94,
    NV_FI_DEV_POWER_AVERAGE = 185,
    NV_FI_DEV_POWER_INSTANT = 186,
    NV_FI_DEV_POWER_CURRENT_LIMIT = 190,
    NV_FI_DEV_PCIE_COUNT_TX_BYTES = 197,
    NV_FI_DEV_PCIE_COUNT_RX_BYTES = 198,
    NV_POWER_SCOPE_MODULE = 1,

    NV_FI_DEV_ECC_SBE_VOL_TOTAL = 3,
    NV_FI_DEV_ECC_DBE_VOL_TOTAL = 4,
    NV_FI_DEV_RETIRED_SBE = 29,
    NV_FI_DEV_RETIRED_DBE = 30,
    NV_FI_DEV_RETIRED_PENDING = 31,
    NV_FI_DEV_NVLINK_THROUGHPUT_DATA_TX = 138,
    NV_FI_DEV_NVLINK_THROUGHPUT_DATA_RX = 139,
    NV_FI_DEV_REMAPPED_COR = 142,
    NV_FI_DEV_REMAPPED_UNC = 143,
    NV_FI_DEV_REMAPPED_PENDING = 144,
    NV_FI_DEV_REMAPPED_FAILURE = 145,
    NV_FI_DEV_NVLINK_ERROR_DL_REPLAY = 161,
    NV_FI_DEV_NVLINK_ERROR_DL_RECOVERY = 162,
    NV_FI_DEV_NVLINK_COUNT_RCV_ERRORS = 208,
    NV_FI_DEV_NVLINK_COUNT_LINK_RECOVERY_EVENTS = 215,
    NV_FI_DEV_GET_GPU_RECOVERY_ACTION = 230,
    NV_GPU_RECOVERY_ACTION_NONE = 0,
    NV_NVLINK_MAX_LINKS = 18,
    NV_FEATURE_ENABLED = 1,

    NV_VALUE_TYPE_DOUBLE = 0,
    NV_VALUE_TYPE_UNSIGNED_INT = 1,
    NV_VALUE_TYPE_UNSIGNED_LONG = 2,
    NV_VALUE_TYPE_UNSIGNED_LONG_LONG = 3,
    NV_VALUE_TYPE_SIGNED_LONG_LONG = 4,
    NV_VALUE_TYPE_SIGNED_INT = 5,
    NV_VALUE_TYPE_UNSIGNED_SHORT = 6,

    NV_GPM_METRIC_GRAPHICS_UTIL = 1,
    NV_GPM_METRIC_SM_UTIL = 2,
    NV_GPM_METRIC_SM_OCCUPANCY = 3,
    NV_GPM_METRIC_ANY_TENSOR_UTIL = 5,
    NV_GPM_METRIC_DRAM_BW_UTIL = 10,
    NV_GPM_METRIC_FP64_UTIL = 11,
    NV_GPM_METRIC_FP32_UTIL = 12,
    NV_GPM_METRIC_FP16_UTIL = 13,
    NV_GPM_METRIC_PCIE_TX_PER_SEC = 20,
    NV_GPM_METRIC_PCIE_RX_PER_SEC = 21,
    NV_GPM_METRICS_GET_VERSION = 1,
    NV_GPM_SUPPORT_VERSION = 1,

    NV_EVENT_XID = 0x8,

    NV_REASON_APPLICATION_CLOCKS = 0x2,
    NV_REASON_SW_POWER_CAP = 0x4,
    NV_REASON_HW_SLOWDOWN = 0x8,
    NV_REASON_SYNC_BOOST = 0x10,
    NV_REASON_SW_THERMAL = 0x20,
    NV_REASON_HW_THERMAL = 0x40,
    NV_REASON_HW_POWER_BRAKE = 0x80,
    NV_REASON_DISPLAY_CLOCKS = 0x100,
};

/* The `version` of a structure that has one. */
#define NV_VERSION(type, number) ((unsigned)sizeof(type) | (number) << 24)

typedef struct nv_opaque_device *nv_device;
typedef struct nv_opaque_event_set *nv_event_set;
typedef struct nv_opaque_gpm_sample *nv_gpm_sample;

struct nv_pci {
    char bus_id_legacy[16];
    unsigned domain, bus, device, pci_device_id, pci_sub_system_id;
    char bus_id[32];
};

struct nv_utilization {
    unsigned gpu, memory; /* % */
};

struct nv_memory {
    uint64_t total, free, used;
};

struct nv_memory_v2 {
    unsigned version;
    uint64_t total, reserved, free, used;
};

struct nv_temperature {
    unsigned version, sensor_type;
    int temperature;
};

union nv_value {
    double d_val;
    unsigned ui_val;
    uint64_t ull_val;
    unsigned short us_val;
};

struct nv_sample {
    uint64_t time_stamp; /* µs of Unix time */
    union nv_value sample_value;
};

struct nv_field {
    unsigned field_id, scope_id;
    int64_t timestamp, latency_usec;
    unsigned value_type;
    enum nv_status nvml_return;
    union nv_value value;
};

struct nv_process_v1 {
    unsigned pid;
    uint64_t used_gpu_memory;
};

struct nv_process {
    unsigned pid;
    uint64_t used_gpu_memory;
    unsigned gpu_instance_id, compute_instance_id;
};

struct nv_process_load {
    unsigned pid;
    uint64_t time_stamp;
    unsigned sm_util, mem_util, enc_util, dec_util; /* % */
};

struct nv_event {
    nv_device device;
    uint64_t event_type, event_data;
    unsigned gpu_instance_id, compute_instance_id;
};

struct nv_gpm_support {
    unsigned version, is_supported_device;
};

struct nv_gpm_metric {
    unsigned metric_id;
    enum nv_status nvml_return;
    double value;
    char *metric_info[3];
};

/* NVIDIA's list grows from release to release under the one version, so ours has room to spare. */
struct nv_gpm_query {
    unsigned version, num_metrics;
    nv_gpm_sample sample1, sample2;
    struct nv_gpm_metric metrics[1024];
};

enum {
    PROCESSES_COMPUTE,
    PROCESSES_GRAPHICS,
    PROCESSES_MPS,
    PROCESS_LISTS,
};

/* nvml.c has each one's name. Those that it does not require may be NULL. */
struct nvml {
    enum nv_status (*init)(void);
    const char *(*error_string)(enum nv_status);
    enum nv_status (*driver_version)(char *, unsigned);
    enum nv_status (*count)(unsigned *);
    enum nv_status (*handle)(unsigned, nv_device *);
    enum nv_status (*handle_by_pci)(const char *, nv_device *);

    enum nv_status (*uuid)(nv_device, char *, unsigned);
    enum nv_status (*name)(nv_device, char *, unsigned);
    enum nv_status (*pci)(nv_device, struct nv_pci *);
    enum nv_status (*minor_number)(nv_device, unsigned *);
    enum nv_status (*capability)(nv_device, int *, int *);
    enum nv_status (*mig_mode)(nv_device, unsigned *, unsigned *);
    enum nv_status (*mig_count)(nv_device, unsigned *);
    enum nv_status (*mig_handle)(nv_device, unsigned, nv_device *);
    enum nv_status (*mig_instance)(nv_device, unsigned *);

    enum nv_status (*samples)(nv_device, unsigned, uint64_t, unsigned *, unsigned *,
                              struct nv_sample *);
    enum nv_status (*fields)(nv_device, int, struct nv_field *);
    enum nv_status (*power)(nv_device, unsigned *);
    enum nv_status (*power_limit)(nv_device, unsigned *);
    enum nv_status (*energy)(nv_device, uint64_t *);
    enum nv_status (*utilization)(nv_device, struct nv_utilization *);
    enum nv_status (*memory)(nv_device, struct nv_memory *);
    enum nv_status (*memory_v2)(nv_device, struct nv_memory_v2 *);
    enum nv_status (*temperature)(nv_device, unsigned, unsigned *);
    enum nv_status (*temperature_v)(nv_device, struct nv_temperature *);
    enum nv_status (*clock)(nv_device, unsigned, unsigned *);
    enum nv_status (*clock_reasons)(nv_device, uint64_t *);
    enum nv_status (*pcie_throughput)(nv_device, unsigned, unsigned *);
    enum nv_status (*pcie_width)(nv_device, unsigned *);
    enum nv_status (*pcie_width_max)(nv_device, unsigned *);
    enum nv_status (*pcie_generation)(nv_device, unsigned *);
    enum nv_status (*pcie_generation_max)(nv_device, unsigned *);
    enum nv_status (*link_state)(nv_device, unsigned, unsigned *);

    enum nv_status (*processes[PROCESS_LISTS])(nv_device, unsigned *, struct nv_process *);
    enum nv_status (*processes_v1[PROCESS_LISTS])(nv_device, unsigned *, struct nv_process_v1 *);
    enum nv_status (*process_load)(nv_device, struct nv_process_load *, unsigned *, uint64_t);

    enum nv_status (*event_set_create)(nv_event_set *);
    enum nv_status (*event_register)(nv_device, uint64_t, nv_event_set);
    enum nv_status (*event_wait)(nv_event_set, struct nv_event *, unsigned);

    enum nv_status (*gpm_support)(nv_device, struct nv_gpm_support *);
    enum nv_status (*gpm_alloc)(nv_gpm_sample *);
    enum nv_status (*gpm_free)(nv_gpm_sample);
    enum nv_status (*gpm_sample)(nv_device, nv_gpm_sample);
    enum nv_status (*gpm_mig_sample)(nv_device, unsigned, nv_gpm_sample);
    enum nv_status (*gpm_metrics)(struct nv_gpm_query *);
};

/* Calls a function that the library may lack. */
#define NV_CALL(nvml, function, ...)                                                               \
    ((nvml)->function ? (nvml)->function(__VA_ARGS__) : NV_ERROR_FUNCTION_NOT_FOUND)

struct buffer;

/* As library_load. */
int nvml_load(struct nvml *nvml, struct buffer *why);

/* What went wrong, with the remedy where there is one. */
const char *nvml_explain(const struct nvml *nvml, enum nv_status status);
