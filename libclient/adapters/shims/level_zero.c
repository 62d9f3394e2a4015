/* Level Zero's tracing layer loads no tool, so this shim is preloaded. It does nothing until the
 * application has initialised Level Zero: doing that first would fix the driver's settings before
 * the application had chosen them. */
#include <dlfcn.h>
#include <level_zero/ze_api.h>

#include "libclient/adapters/level_zero/start.h"
#include "libclient/adapters/shims/shim.h"

static ze_result_t tracing_follow(ze_result_t result)
{
    if (result != ZE_RESULT_SUCCESS)
        return result;
    void (*start)(void) = shim_import(LEVEL_ZERO_ADAPTER, "gpureel_level_zero_start");
    if (start)
        start();
    dlerror();
    return result;
}

/* Another preloaded tool comes first. A loader that came with a plug-in is not among the next. */
static void *function_find(const char *name)
{
    if (!dlsym)
        return NULL;
    void *function = dlsym(RTLD_NEXT, name);
    void *loader = function ? NULL : dlopen(LEVEL_ZERO_LOADER, RTLD_LAZY);
    return loader ? dlsym(loader, name) : function;
}

EXPORT ze_result_t zeInit(ze_init_flags_t flags)
{
    __typeof__(zeInit) *real = function_find("zeInit");
    return real ? tracing_follow(real(flags)) : ZE_RESULT_ERROR_UNINITIALIZED;
}

/* Newer programs call this in its place. Not every version of the headers declares it. */
EXPORT ze_result_t drivers_init(uint32_t *count, void *drivers,
                                void *description) __asm__("zeInitDrivers");
ze_result_t drivers_init(uint32_t *count, void *drivers, void *description)
{
    __typeof__(drivers_init) *real = function_find("zeInitDrivers");
    return real ? tracing_follow(real(count, drivers, description))
                : ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
}
