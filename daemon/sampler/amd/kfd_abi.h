/* KFD's events, which the kernel's header has only from Linux 5.9. ./dev vendors checks this. */
#pragma once

#include <stdint.h>
#include <sys/ioctl.h>

enum {
    KFD_SMI_EVENT_VMFAULT = 1,
    KFD_SMI_EVENT_GPU_PRE_RESET = 3,
};

struct kfd_ioctl_smi_events_args {
    uint32_t gpuid, anon_fd;
};

#define AMDKFD_IOC_SMI_EVENTS _IOWR('K', 0x1f, struct kfd_ioctl_smi_events_args)
