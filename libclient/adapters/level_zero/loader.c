/* Registering with the loader's tracing layer. */
#include "libclient/adapters/level_zero/loader.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

#include "libclient/adapters/level_zero/start.h"
#include "proto/base/array.h"

struct loader ze;

static zel_tracer_handle_t tracers[2];
static size_t tracer_count;

static void *loader_handle(void)
{
    return dlopen(LEVEL_ZERO_LOADER, RTLD_LAZY);
}

void loader_register(zel_tracer_handle_t tracer, const char *function, any_hook *prologue,
                     any_hook *epilogue)
{
    char name[128];
    snprintf(name, sizeof(name), "zelTracer%sRegisterCallback", function);
    ze_result_t (*enrol)(zel_tracer_handle_t, zel_tracer_reg_t, any_hook *) =
        dlsym(loader_handle(), name);
    if (enrol && prologue)
        enrol(tracer, ZEL_REGISTER_PROLOGUE, prologue);
    if (enrol && epilogue)
        enrol(tracer, ZEL_REGISTER_EPILOGUE, epilogue);
}

static ze_result_t tracer_add(void (*hooks)(zel_tracer_handle_t tracer))
{
    zel_tracer_handle_t tracer;
    zel_tracer_desc_t description = {.stype = ZEL_STRUCTURE_TYPE_TRACER_EXP_DESC, .pUserData = &ze};
    ze_result_t result = ze.zelTracerCreate(&description, &tracer);
    if (result != ZE_RESULT_SUCCESS)
        return result;
    tracers[tracer_count++] = tracer;
    hooks(tracer);
    return ze.zelTracerSetEnabled(tracer, true);
}

void loader_stop_tracing(void)
{
    for (size_t i = 0; i < tracer_count; i++)
        ze.zelTracerSetEnabled(tracers[i], false);
}

static void tracing_start(void)
{
#define IMPORT_FUNCTION(function) IMPORT(loader, function),
    static const struct import imports[] = {LOADER_FUNCTIONS(IMPORT_FUNCTION)};
    if (!tracer_start(TRACER_LEVEL_ZERO))
        return;

    const char *missing = tracer_import(loader_handle(), &ze, imports, COUNT_OF(imports));
    if (missing)
        tracer_complain("Level Zero is not traced: there is no %s; use loader 1.8 or later",
                        missing);
    else if (tracer_add(hooks_register) || (tracer_wants_calls() && tracer_add(calls_register)))
        tracer_complain("Level Zero is not traced: its tracing layer is off; install "
                        "libze_tracing_layer.so.1, and leave ZE_ENABLE_TRACING_LAYER=1 set");
}

void gpureel_level_zero_start(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, tracing_start);
}
