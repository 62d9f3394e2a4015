/* A rocprofiler-sdk tool. It takes kernels with --trace hip, and ROCTx unless the ROCm adapter has
 * that already. Its context runs from the start, paused or not, so that no symbol is missed. */
#include "libclient/adapters/hip/tool.h"

#include <dlfcn.h>

#include "libclient/adapters/kernels/tracer.h"
#include "proto/base/array.h"
#include "proto/base/text.h"

static struct rocprofiler sdk;

static bool function_gives_a_code(const char *name)
{
    static const char *const others[] = {
        "hipApiName",       "hipCreateChannelDesc",  "hipGetErrorName",     "hipGetErrorString",
        "hipKernelNameRef", "hipKernelNameRefByPtr", "hipGetStreamDeviceId"};
    for (size_t i = 0; i < COUNT_OF(others); i++)
        if (strcmp(name, others[i]) == 0)
            return false;
    return true;
}

static void call_take(const struct rp_event *event)
{
    if (event->phase == RP_PHASE_ENTER) {
        tracer_call_enter();
        return;
    }
    const char *name = NULL;
    int code = 0;
    uint64_t size = *(const uint64_t *)event->payload;
    sdk.rocprofiler_query_callback_tracing_kind_operation_name(event->kind, event->operation, &name,
                                                               NULL);
    if (name && function_gives_a_code(name) && size > RP_HIP_RESULT_SIZE)
        memcpy(&code, (const char *)event->payload + size - RP_HIP_RESULT_SIZE, sizeof(code));
    tracer_call_exit(name, code);
}

static void record_take(struct rp_record record, void **scratch, void *data)
{
    const struct rp_event *event = rp_record_event(&record);
    (void)data;
    switch (event->kind) {
    case RP_HIP_RUNTIME_API:
        call_take(event);
        break;
    case RP_MARKER_CORE_API:
        marker_take(event);
        break;
    case RP_MARKER_CONTROL_API:
        control_take(event);
        break;
    case RP_CODE_OBJECT:
        symbol_take(event);
        break;
    case RP_KERNEL_DISPATCH:
        dispatch_take(event);
        break;
    case RP_MEMORY_COPY:
        copy_take(event, scratch);
    }
}

static int tool_initialize(void *finalizer, void *data)
{
    bool hip = text_equal(getenv("GPUREEL_TRACE_HIP"), "1");
    bool roctx = gpureel_tracing_claim(TRACER_ROCTX);
    const struct {
        enum rp_kind kind;
        bool wanted;
    } services[] = {
        {RP_MARKER_CORE_API, roctx}, {RP_MARKER_CONTROL_API, roctx},
        {RP_CODE_OBJECT, hip},       {RP_KERNEL_DISPATCH, hip},
        {RP_MEMORY_COPY, hip},       {RP_HIP_RUNTIME_API, hip && tracer_wants_calls()},
    };
    (void)finalizer, (void)data;

    uint64_t context = 0;
    int status = sdk.rocprofiler_create_context(&context);
    if (status == 0 && hip)
        status = sdk.rocprofiler_query_available_agents(RP_AGENT_INFO_VERSION_0, agents_take,
                                                        sizeof(struct rp_agent), NULL);
    for (size_t i = 0; status == 0 && i < COUNT_OF(services); i++)
        if (services[i].wanted)
            status = sdk.rocprofiler_configure_callback_tracing_service(context, services[i].kind,
                                                                        NULL, 0, record_take, NULL);
    if (status != 0 || (status = sdk.rocprofiler_start_context(context)) != 0)
        tracer_complain("HIP and ROCTx are not traced: rocprofiler-sdk gives status %d; "
                        "run without other profilers",
                        status);
    return 0;
}

/* The copy that calls us: it may have been loaded privately, and under any name. */
static bool sdk_load(void *caller)
{
    static const struct import imports[] = {
        IMPORT(rocprofiler, rocprofiler_create_context),
        IMPORT(rocprofiler, rocprofiler_start_context),
        IMPORT(rocprofiler, rocprofiler_configure_callback_tracing_service),
        IMPORT(rocprofiler, rocprofiler_query_available_agents),
        IMPORT(rocprofiler, rocprofiler_query_callback_tracing_kind_operation_name),
    };
    Dl_info found;
    void *library =
        dladdr(caller, &found) ? dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    const char *missing = tracer_import(library ?: RTLD_DEFAULT, &sdk, imports, COUNT_OF(imports));
    if (missing)
        tracer_complain("HIP and ROCTx are not traced: there is no %s; use ROCm 6.2 or later",
                        missing);
    return !missing;
}

EXPORT struct rp_tool *rocprofiler_configure(uint32_t version, const char *version_text,
                                             uint32_t priority, void *client);
struct rp_tool *rocprofiler_configure(uint32_t version, const char *version_text, uint32_t priority,
                                      void *client)
{
    static struct rp_tool tool = {.size = sizeof(tool), .initialize = tool_initialize};
    (void)version, (void)version_text, (void)priority;
    (void)client; /* its name is optional, and lies elsewhere from SDK 1.0 on */
    return tracer_start(TRACER_HIP) && sdk_load(__builtin_return_address(0)) ? &tool : NULL;
}
