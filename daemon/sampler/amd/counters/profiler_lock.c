#include "daemon/sampler/amd/counters/profiler_lock.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "daemon/sampler/counters/counters.h"
#include "daemon/sampler/privilege.h"
#include "proto/base/cleanup.h"

#define DENIED                                                                                     \
    "amdgpu keeps the counters for root and CAP_PERFMON; use the system's gpureel service"

enum {
    KFD_IOC_PROFILER_PMC,
    KFD_IOC_PROFILER_VERSION = 2,
};

typedef uint32_t profiler_arguments[10];

int profiler_lock_open(struct profiler_lock *lock, struct buffer *why)
{
    /* The request has one number in AMD's own module, and another since Linux took it in. */
    static const unsigned long requests[] = {_IOWR('K', 0x86, profiler_arguments),
                                             _IOWR('K', 0x28, profiler_arguments)};
    AUTO_CLOSE int fd = open("/dev/kfd", O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return FAIL(why, -ENODEV,
                    "cannot open /dev/kfd: %s; join its group, or give it to the "
                    "container",
                    strerror(errno));

    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        profiler_arguments words = {KFD_IOC_PROFILER_VERSION};
        if (ioctl(fd, requests[i], words) < 0)
            continue;
        if (!process_may_profile())
            return FAIL(why, -EPERM, DENIED);

        /* AMD's module has a word of padding where Linux puts the version. */
        *lock = (struct profiler_lock){fd_take(&fd), requests[i], .first_word = words[1] ? 1 : 2};
        return 0;
    }
    return FAIL(why, -EOPNOTSUPP,
                "this amdgpu cannot count other processes' work; install amdgpu-dkms from ROCm 6.4 "
                "or later");
}

static int profiler_lock_set(const struct profiler_lock *lock, uint32_t gpu_id, bool held)
{
    profiler_arguments words = {KFD_IOC_PROFILER_PMC};
    uint32_t *settings = words + lock->first_word;
    settings[0] = gpu_id;
    settings[1] = held;
    settings[2] = held; /* whether every process's queues count */
    return ioctl(lock->fd, lock->request, words) < 0 ? -errno : 0;
}

int profiler_lock_take(const struct profiler_lock *lock, uint32_t gpu_id, struct buffer *why)
{
    int r = profiler_lock_set(lock, gpu_id, true);
    if (r == 0 || r == -EALREADY)
        return 0;
    if (r == -EBUSY || r == -EPERM)
        return FAIL(why, r, r == -EBUSY ? COUNTERS_HELD : DENIED);
    return FAIL(why, r, "amdgpu cannot lock the GPU's counters: %s", strerror(-r));
}

void profiler_lock_release(const struct profiler_lock *lock, uint32_t gpu_id)
{
    profiler_lock_set(lock, gpu_id, false);
}
