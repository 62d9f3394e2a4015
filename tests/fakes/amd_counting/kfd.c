/* KFD's lock for profilers, to be preloaded. The file /dev/kfd has a word: "amd" for AMD's module,
 * "linux" for the request as Linux took it in, or another for a kernel without it. A GPU's lock is
 * an flock on /dev/kfd-lock-ID, so it ends with its process, and a test can hold it. */
#include "tests/fakes/amd_counting/kfd.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#define GPUS_MAX 64
#define FIRST_ID 1000

static struct {
    int fd; /* 0 unless this process has the lock */
    bool counts_all;
} gpus[GPUS_MAX];

bool fake_kfd_counts_all(uint32_t gpu_id)
{
    return gpus[gpu_id - FIRST_ID].counts_all;
}

static int profiler_set(const struct kfd_ioctl_pmc_settings *settings)
{
    char path[32];
    uint32_t index = settings->gpu_id - FIRST_ID;
    if (index >= GPUS_MAX || (!settings->lock && !gpus[index].fd))
        return EINVAL;
    if (settings->lock && gpus[index].fd)
        return EALREADY;

    snprintf(path, sizeof(path), "/dev/kfd-lock-%u", settings->gpu_id);
    int fd = gpus[index].fd ?: open(path, O_CREAT | O_RDWR | O_CLOEXEC, 0666);
    bool taken = settings->lock && flock(fd, LOCK_EX | LOCK_NB) == 0;
    if (!taken)
        close(fd);
    gpus[index].fd = taken ? fd : 0;
    if (settings->lock && !taken)
        return EBUSY;
    gpus[index].counts_all = settings->perfcount_enable;
    return 0;
}

static int kfd_answer(int fd, unsigned number, uint32_t *words)
{
    char kind[8] = "";
    if (pread(fd, kind, sizeof(kind) - 1, 0) < 0)
        return errno;
    bool amd = strcmp(kind, "amd\n") == 0, linux_own = strcmp(kind, "linux\n") == 0;
    if (!(amd && number == 0x86) && !(linux_own && number == 0x28))
        return ENOTTY;

    /* Linux's union has no member of 64 bits, and so follows the operation at once. */
    void *rest = amd ? (void *)&((struct kfd_ioctl_profiler_args *)words)->pmc : words + 1;
    if (words[0] == KFD_IOC_PROFILER_VERSION)
        *(uint32_t *)rest = 1;
    return words[0] == KFD_IOC_PROFILER_PMC ? profiler_set(rest) : 0;
}

int ioctl(int fd, unsigned long request, ...)
{
    va_list arguments;
    va_start(arguments, request);
    void *argument = va_arg(arguments, void *);
    va_end(arguments);
    if (_IOC_TYPE(request) != 'K')
        return ((__typeof__(ioctl) *)dlsym(RTLD_NEXT, "ioctl"))(fd, request, argument);

    struct kfd_ioctl_profiler_args copy = {0};
    size_t size = _IOC_SIZE(request) < sizeof(copy) ? _IOC_SIZE(request) : sizeof(copy);
    memcpy(&copy, argument, size);
    errno = kfd_answer(fd, _IOC_NR(request), &copy.op);
    memcpy(argument, &copy, size);
    return errno ? -1 : 0;
}
