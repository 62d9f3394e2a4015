/* Level Zero's tracing layer loads no tool, so this shim is preloaded. It must not initialise Level
 * Zero itself, which would fix the driver's settings before the application had chosen them.
 *
 * Nor can it wait for zeInit. SYCL and PyTorch link a static loader, which opens the real one and
 * finds its functions with dlsym, and Ubuntu's build binds the loader's calls to itself. But
 * however it is reached, every release of the loader reads one variable right after it has loaded
 * the tracing layer. So the shim stands in for getenv. */
#include <dlfcn.h>
#include <stdlib.h>
#include <unistd.h>

#include "libclient/adapters/level_zero/start.h"
#include "libclient/adapters/shims/shim.h"

static char *(*next_getenv)(const char *name);

__attribute__((constructor)) static void getenv_find_next(void)
{
    next_getenv = dlsym ? dlsym(RTLD_NEXT, "getenv") : NULL;
}

/* The value in an `entry` of the form NAME=VALUE, if it has that name. */
static char *entry_value(char *entry, const char *name)
{
    while (*name && *name == *entry)
        name++, entry++;
    return !*name && *entry == '=' ? entry + 1 : NULL;
}

static void tracing_start(void)
{
    void (*start)(void) = shim_import(LEVEL_ZERO_ADAPTER, "gpureel_level_zero_start");
    if (start)
        start();
    if (dlerror)
        dlerror();
}

EXPORT char *getenv(const char *name)
{
    if (entry_value("ZE_ENABLE_LOADER_INTERCEPT=", name))
        tracing_start();
    if (next_getenv)
        return next_getenv(name);

    /* Allocators read their settings before any constructor, and dlsym could call them again. */
    char *value = NULL;
    for (char **entry = &environ && *name ? environ : NULL; entry && *entry && !value; entry++)
        value = entry_value(*entry, name);
    return value;
}
