/* KFD's request for profilers, as AMD's own module has it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/ioctl.h>

enum {
    KFD_IOC_PROFILER_PMC,
    KFD_IOC_PROFILER_VERSION = 2,
};

struct kfd_ioctl_pmc_settings {
    uint32_t gpu_id, lock, perfcount_enable;
};

struct kfd_ioctl_profiler_args {
    uint32_t op;
    union {
        uint64_t pc_sample[4];
        struct kfd_ioctl_pmc_settings pmc;
        uint32_t version;
    };
};

#define AMDKFD_IOC_PROFILER _IOWR('K', 0x86, struct kfd_ioctl_profiler_args)

/* Whether other processes' queues count on this GPU. */
bool fake_kfd_counts_all(uint32_t gpu_id);
