/* The part of CUPTI's and the CUDA driver's binary interfaces that PM sampling takes. ./dev vendors
 * checks it against NVIDIA's headers. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum pm_result {
    PM_SUCCESS = 0,
    PM_ERROR_OUT_OF_MEMORY = 8,
    PM_ERROR_NOT_COMPATIBLE = 14,
    PM_ERROR_HARDWARE_BUSY = 26,
    PM_ERROR_NOT_SUPPORTED = 27,
    PM_ERROR_VIRTUALIZED_DEVICE_NOT_SUPPORTED = 33,
    PM_ERROR_INSUFFICIENT_PRIVILEGES = 35,
    PM_ERROR_VIRTUALIZED_DEVICE_INSUFFICIENT_PRIVILEGES = 40,
    PM_ERROR_INVALID_CHIP_NAME = 46, /* those between the two name kinds of unsupported device */
};

enum {
    PM_PROFILER_TYPE_PM_SAMPLING = 1,
    PM_METRIC_TYPE_COUNTER = 0,
    PM_TRIGGER_MODE_GPU_SYSCLK_INTERVAL = 0,
    PM_TRIGGER_MODE_GPU_TIME_INTERVAL = 1,
    PM_DECODE_STOP_REASON_COUNTER_DATA_FULL = 1,
};

/* Each call takes one structure, which gives its own size without the padding at its end. */
#define PM_HEAD                                                                                    \
    size_t size;                                                                                   \
    void *reserved
#define PM_END char end[]
#define PM_PARAMETERS(type, ...) ((struct type){.size = offsetof(struct type, end), __VA_ARGS__})

struct pm_initialize {
    PM_HEAD;
    PM_END;
};

struct pm_chip_name {
    PM_HEAD;
    size_t device;
    const char *chip;
    PM_END;
};

struct pm_availability {
    PM_HEAD;
    size_t device, image_size;
    uint8_t *image;
    PM_END;
};

/* A host object schedules and evaluates counters. It never touches the GPU. */

struct pm_host_open {
    PM_HEAD;
    int profiler_type;
    const char *chip;
    const uint8_t *availability;
    void *host;
    PM_END;
};

struct pm_host_close {
    PM_HEAD;
    void *host;
    PM_END;
};

struct pm_properties {
    PM_HEAD;
    void *host;
    const char *name, *description, *hardware_unit, *unit;
    int type;
    PM_END;
};

struct pm_add_metrics {
    PM_HEAD;
    void *host;
    const char **names;
    size_t count;
    PM_END;
};

struct pm_config_size {
    PM_HEAD;
    void *host;
    size_t config_size;
    PM_END;
};

struct pm_config {
    PM_HEAD;
    void *host;
    size_t config_size;
    uint8_t *config;
    PM_END;
};

struct pm_passes {
    PM_HEAD;
    size_t config_size;
    uint8_t *config;
    size_t passes;
    PM_END;
};

struct pm_evaluate {
    PM_HEAD;
    void *host;
    const uint8_t *image;
    size_t image_size, index;
    const char **names;
    size_t count;
    double *values;
    PM_END;
};

/* A sampler holds the GPU's counters, and decodes their records into an image. */

struct pm_enable {
    PM_HEAD;
    size_t device;
    void *sampler;
    PM_END;
};

struct pm_sampler {
    PM_HEAD;
    void *sampler;
    PM_END;
};

struct pm_configure {
    PM_HEAD;
    void *sampler;
    size_t config_size;
    const uint8_t *config;
    size_t buffer_size;
    uint64_t interval;
    int trigger_mode, append_mode;
    PM_END;
};

struct pm_image_size {
    PM_HEAD;
    void *sampler;
    const char **names;
    size_t count;
    uint32_t samples;
    size_t image_size;
    PM_END;
};

struct pm_image_clear {
    PM_HEAD;
    void *sampler;
    size_t image_size;
    uint8_t *image;
    PM_END;
};

struct pm_decode {
    PM_HEAD;
    void *sampler;
    uint8_t *image;
    size_t image_size;
    int stop_reason;
    uint8_t overflow;
    PM_END;
};

struct pm_image_info {
    PM_HEAD;
    const uint8_t *image;
    size_t image_size, total, populated, completed;
    PM_END;
};

struct pm_sample_info {
    PM_HEAD;
    void *sampler;
    const uint8_t *image;
    size_t image_size, index;
    uint64_t start_time, end_time; /* ns of Unix time */
    PM_END;
};

/* cupti.c has each one's name. */
struct cupti {
    int (*cuda_version)(int *);
    int (*cuda_init)(unsigned);
    int (*cuda_device)(int *, const char *);

    enum pm_result (*result_string)(enum pm_result, const char **);
    enum pm_result (*initialize)(struct pm_initialize *);
    enum pm_result (*chip_name)(struct pm_chip_name *);
    enum pm_result (*availability)(struct pm_availability *);

    enum pm_result (*host_open)(struct pm_host_open *);
    enum pm_result (*host_close)(struct pm_host_close *);
    enum pm_result (*properties)(struct pm_properties *);
    enum pm_result (*add_metrics)(struct pm_add_metrics *);
    enum pm_result (*config_size)(struct pm_config_size *);
    enum pm_result (*config)(struct pm_config *);
    enum pm_result (*passes)(struct pm_passes *);
    enum pm_result (*evaluate)(struct pm_evaluate *);

    enum pm_result (*enable)(struct pm_enable *);
    enum pm_result (*configure)(struct pm_configure *);
    enum pm_result (*start)(struct pm_sampler *);
    enum pm_result (*stop)(struct pm_sampler *);
    enum pm_result (*disable)(struct pm_sampler *);
    enum pm_result (*image_size)(struct pm_image_size *);
    enum pm_result (*image_clear)(struct pm_image_clear *);
    enum pm_result (*decode)(struct pm_decode *);
    enum pm_result (*image_info)(struct pm_image_info *);
    enum pm_result (*sample_info)(struct pm_sample_info *);
};

struct buffer;

/* Loads the CUDA driver's library, and a CUPTI that suits it. Starts neither. Gives 0, or a
 * negative errno with `why`. */
int cupti_load(struct cupti *cupti, struct buffer *why);

/* Explains a failure in `why`, and gives -EPERM, -EOPNOTSUPP or, for all the rest, -EIO. */
int cupti_fail(const struct cupti *cupti, enum pm_result result, const char *step,
               struct buffer *why);

#define CUPTI_DENIED                                                                               \
    "the NVIDIA driver keeps counters for administrators; use the system's gpureel service, or "   \
    "run gpureeld as root"
