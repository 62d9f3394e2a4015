#include "daemon/sampler/nvidia/nodes.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdatomic.h>

#include "daemon/sampler/backend.h"
#include "proto/base/text.h"

#define MINORS 256
#define OPENING_KEY "opening its device file"

/* The first opening of a GPU loads its firmware. */
#define OPENING_TIMEOUT_NS (10 * NS_PER_S)

typedef int open_function(const char *, int, ...);

/* By minor number. An exported function has no other place for its state. */
static atomic_bool hidden[MINORS], refused[MINORS];
static _Thread_local struct reason *starting; /* set while this thread starts NVML */

/* The N of /dev/nvidiaN, or -1. */
static int node_minor(const char *path)
{
    const char *digits = path ? text_after(path, "/dev/nvidia") : NULL;
    unsigned long minor = digits && text_is_number(digits) ? strtoul(digits, NULL, 10) : MINORS;
    return minor < MINORS ? (int)minor : -1;
}

void node_hide(const char *path)
{
    int minor = node_minor(path);
    if (minor >= 0)
        hidden[minor] = true;
}

bool node_was_refused(const char *path)
{
    int minor = node_minor(path);
    return minor >= 0 && refused[minor];
}

size_t nodes_count_refused(void)
{
    size_t count = 0;
    for (int minor = 0; minor < MINORS; minor++)
        count += refused[minor];
    return count;
}

enum nv_status nodes_start_nvml(const struct nvml *nvml, struct reason *aside)
{
    starting = aside;
    enum nv_status status = nvml->init();
    starting = NULL;
    return status;
}

static int node_open(open_function *next, const char *path, int flags, mode_t mode)
{
    int minor = node_minor(path);
    if (minor < 0)
        return next(path, flags, mode);

    const char *aside =
        starting && !hidden[minor] ? call_begin(path, OPENING_KEY, OPENING_TIMEOUT_NS) : NULL;
    if (aside) {
        reason_set(starting, aside);
        hidden[minor] = true;
    }
    if (hidden[minor]) {
        refused[minor] = true;
        errno = EPERM;
        return -1;
    }
    int fd = next(path, flags, mode);
    if (starting)
        call_end();
    return fd;
}

/* The labels keep these names clear of the C library's own macros and wrappers. */
#define DEFINE_OPEN(name)                                                                          \
    __attribute__((visibility("default"))) int guarded_##name(const char *path, int flags,         \
                                                              ...) __asm__(#name);                 \
    int guarded_##name(const char *path, int flags, ...)                                           \
    {                                                                                              \
        static open_function *_Atomic next;                                                        \
        if (!next)                                                                                 \
            next = (open_function *)dlsym(RTLD_NEXT, #name);                                       \
        va_list arguments;                                                                         \
        va_start(arguments, flags);                                                                \
        bool creates = (flags & O_CREAT) || (flags & O_TMPFILE) == O_TMPFILE;                      \
        mode_t mode = creates ? va_arg(arguments, mode_t) : 0;                                     \
        va_end(arguments);                                                                         \
        return node_open(next, path, flags, mode);                                                 \
    }

DEFINE_OPEN(open)
DEFINE_OPEN(open64)
