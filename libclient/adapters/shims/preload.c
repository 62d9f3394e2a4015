/* With this shim in LD_PRELOAD, GPUREEL_SESSION alone records a program and its ranges. Without
 * that variable it does nothing. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libclient/adapters/preload/opening.h"
#include "libclient/adapters/shims/shim.h"
#include "libclient/stderr_line.h"
#include "proto/base/array.h"

static const struct {
    const char *variable, *library;
} hooks[] = {
    {"NVTX_INJECTION64_PATH", "libgpureel-nvtx.so"},
    {"INTEL_LIBITTNOTIFY64", "libgpureel-itt.so"},
};

/* Looking at a session must not begin its next run, and the daemon must not wait for itself. */
static const char *const own_programs[] = {"gpureel", "gpureeld", "gpureel-sampler"};

static bool hooks_were_unset; /* so no ancestor was preloaded */
static __typeof__(gpureel_opening_retry) *opening_retry;

static bool variable_is_set(const char *name)
{
    const char *value = getenv(name);
    return value && *value;
}

static bool program_is_own(void)
{
    for (size_t i = 0; i < COUNT_OF(own_programs); i++)
        if (strcmp(program_invocation_short_name, own_programs[i]) == 0)
            return true;
    return false;
}

/* A variable that another tool has set is left alone. */
static void hooks_set(void)
{
    char path[PATH_MAX];
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        if (!variable_is_set(hooks[i].variable) && shim_path(path, hooks[i].library))
            hooks_were_unset |= setenv(hooks[i].variable, path, 1) == 0;
}

bool shim_is_wanted(void)
{
    static bool decided, wanted;
    if (!decided) {
        decided = true;
        wanted = variable_is_set("GPUREEL_SESSION") && !program_is_own();
        if (wanted)
            hooks_set();
    }
    return wanted;
}

static void session_open(void)
{
    __typeof__(gpureel_opening_begin) *begin =
        shim_import(OPENING_ADAPTER, "gpureel_opening_begin");
    if (begin) {
        opening_retry = shim_import(OPENING_ADAPTER, "gpureel_opening_retry");
        begin();
        return;
    }
    char text[512];
    snprintf(text, sizeof(text), "nothing is recorded: %s; install gpureel for this system",
             dlerror() ?: "its path is too long");
    if (hooks_were_unset)
        stderr_line_write(text);
}

__attribute__((constructor)) static void preload_start(void)
{
    if (!shim_start())
        return;
    int saved = errno;
    if (shim_is_wanted())
        session_open();
    errno = saved;
}

static int call_alone(int (*call)(int, int), int first, int second)
{
    int r = call(first, second);
    return r < 0 && errno == EINVAL && opening_retry ? opening_retry(call, first, second) : r;
}

static int next_unshare(int flags, int unused)
{
    (void)unused;
    int (*next)(int) = dlsym ? dlsym(RTLD_NEXT, "unshare") : NULL;
    return next ? next(flags) : (int)syscall(SYS_unshare, flags);
}

static int next_setns(int fd, int nstype)
{
    int (*next)(int, int) = dlsym ? dlsym(RTLD_NEXT, "setns") : NULL;
    return next ? next(fd, nstype) : (int)syscall(SYS_setns, fd, nstype);
}

EXPORT int unshare(int flags)
{
    return call_alone(next_unshare, flags, 0);
}

EXPORT int setns(int fd, int nstype)
{
    return call_alone(next_setns, fd, nstype);
}
