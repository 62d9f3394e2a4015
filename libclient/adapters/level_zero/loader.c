/* Registering with the loader's tracing layer. The loader is not ready yet when that happens, so
 * the layer is called directly. */
#include "libclient/adapters/level_zero/loader.h"

#include <dlfcn.h>
#include <stdio.h>

#include "libclient/adapters/level_zero/start.h"
#include "proto/base/array.h"
#include "proto/base/text.h"

#define LOADER "libze_loader.so.1"
#define LAYER "libze_tracing_layer.so.1"

struct loader ze;
pthread_mutex_t level_zero_lock = PTHREAD_MUTEX_INITIALIZER;
ZEROED_AT_FORK(level_zero_lock);
_Thread_local bool call_is_own;

static void *loader, *layer;

/* The layer's header for this table cannot be included where it is installed. */
static struct tracer_table {
    __typeof__(zelTracerCreate) *pfnCreate;
    any_hook *pfnDestroy, *pfnSetPrologues, *pfnSetEpilogues;
    __typeof__(zelTracerSetEnabled) *pfnSetEnabled;
    any_hook *later[32];
} tracing;

void *loader_find(const char *function)
{
    return dlsym(loader, function);
}

void loader_register(zel_tracer_handle_t tracer, const struct hook *hooks, size_t count)
{
    for (const struct hook *hook = hooks; hook < hooks + count; hook++) {
        char name[128];
        snprintf(name, sizeof(name), "zelTracer%sRegisterCallback", hook->function);
        ze_result_t (*register_hook)(zel_tracer_handle_t, zel_tracer_reg_t, any_hook *) =
            dlsym(layer, name);
        if (register_hook && hook->prologue)
            register_hook(tracer, ZEL_REGISTER_PROLOGUE, hook->prologue);
        if (register_hook && hook->epilogue)
            register_hook(tracer, ZEL_REGISTER_EPILOGUE, hook->epilogue);
    }
}

void extension_wrap(const char *name, void **address, const char *function, void *real,
                    any_hook *wrapper)
{
    void *known;
    memcpy(&known, real, sizeof(known));
    if (!text_equal(name, function) || !*address || (known && known != *address))
        return;
    if (!known)
        memcpy(real, address, sizeof(*address));
    *address = (void *)wrapper;
}

static void timing_register(zel_tracer_handle_t tracer)
{
    objects_register(tracer);
    appends_register(tracer);
    graphs_register(tracer);
}

static ze_result_t tracer_add(void (*hooks)(zel_tracer_handle_t tracer))
{
    zel_tracer_handle_t tracer;
    zel_tracer_desc_t description = {.stype = ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC, .pUserData = &ze};
    ze_result_t result = tracing.pfnCreate(&description, &tracer);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    hooks(tracer);
    return tracing.pfnSetEnabled(tracer, true);
}

/* Newer loaders load the layer even when it is off. */
static bool layer_open(void)
{
    layer = dlopen(LAYER, RTLD_LAZY | RTLD_NOLOAD);
    ze_result_t (*get)(ze_api_version_t, struct tracer_table *) =
        layer ? dlsym(layer, "zelGetTracerApiProcAddrTable") : NULL;
    return get && text_equal(getenv("ZE_ENABLE_TRACING_LAYER"), "1") &&
           get(ZE_API_VERSION_1_0, &tracing) == ZE_RESULT_SUCCESS;
}

void gpureel_level_zero_start(void)
{
#define IMPORT_FUNCTION(function) IMPORT(loader, function),
    static const struct import imports[] = {LOADER_FUNCTIONS(IMPORT_FUNCTION)};
    static _Atomic bool started;
    void *found = dlopen(LOADER, RTLD_LAZY | RTLD_NOLOAD);
    if (!found || atomic_exchange(&started, true) || !tracer_start(TRACER_LEVEL_ZERO))
        return;

    loader = found;
    const char *missing = tracer_import(loader, &ze, imports, COUNT_OF(imports));
    if (missing)
        tracer_complain("Level Zero is not traced: there is no %s; use loader 1.8 or later",
                        missing);
    else if (!layer_open() || tracer_add(timing_register) ||
             (tracer_wants_calls() && tracer_add(calls_register)))
        tracer_complain("Level Zero is not traced: its tracing layer is off; install " LAYER
                        ", and leave ZE_ENABLE_TRACING_LAYER=1 set");
}
