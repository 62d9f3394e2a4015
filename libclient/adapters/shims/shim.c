#include "libclient/adapters/shims/shim.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static char folder[PATH_MAX];

/* A program built with AddressSanitizer refuses to start behind a preloaded library, lest that one
 * replace the allocator. A shim does not. */
EXPORT const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return "verify_asan_link_order=0";
}

bool shim_start(void)
{
    static bool tried, started;
    if (tried || !&environ || !environ)
        return started;

    int saved = errno;
    Dl_info self;
    tried = true;
    started = dladdr && dladdr(folder, &self) && realpath(self.dli_fname, folder);
    if (started)
        *strrchr(folder, '/') = '\0';
    errno = saved;
    return started;
}

/* Before the program can change its working folder, or start a thread. */
__attribute__((constructor)) static void shim_start_early(void)
{
    shim_start();
}

bool shim_path(char *path, const char *file)
{
    return snprintf(path, PATH_MAX, "%s/%s", folder, file) < PATH_MAX;
}

void *shim_import(const char *file, const char *function)
{
    char path[PATH_MAX];
    void *adapter = shim_start() && shim_path(path, file) ? dlopen(path, RTLD_NOW) : NULL;
    return adapter ? dlsym(adapter, function) : NULL;
}
