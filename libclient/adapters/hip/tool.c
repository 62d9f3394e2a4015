/* A rocprofiler-sdk tool. It takes kernels with --trace hip, and ROCTx unless the ROCm adapter has
 * that already. Its context runs from the start, paused or not, so that no symbol is missed. */
#include <dlfcn.h>

#include "libclient/adapters/forks.h"
#include "libclient/adapters/hip/rocprofiler.h"
#include "libclient/adapters/kernels/launches.h"
#include "libclient/adapters/kernels/tracer.h"
#include "libclient/adapters/ranges/ranges.h"
#include "libclient/include/gpureel.h"
#include "proto/base/array.h"
#include "proto/base/lock.h"
#include "proto/base/map.h"
#include "proto/base/text.h"

#define DESCRIPTOR_SUFFIX ".kd"

struct agent {
    uint64_t id;
    struct pool_device device;
};

static struct rocprofiler sdk;
static ARRAY_OF(struct agent) gpus;
static struct launches dispatches;
PART_ZEROED_AT_FORK(dispatches, dispatches.lock);

/* By kernel id. They are kept whether or not the session is recording, and after their code is
 * unloaded, since a dispatch may be reported later still. */
static struct map symbols;
static pthread_mutex_t symbols_lock = PTHREAD_MUTEX_INITIALIZER;
ZEROED_AT_FORK(symbols);
ZEROED_AT_FORK(symbols_lock);

static int agents_take(int version, const struct rp_agent **agents, size_t count, void *data)
{
    (void)version, (void)data;
    for (size_t i = 0; i < count; i++) {
        const struct rp_agent *agent = agents[i];
        if (agent->type != RP_AGENT_GPU)
            continue;

        /* A partition has its number where its card has function 0. */
        struct agent gpu = {.id = agent->id};
        device_set_name(&gpu.device, agent->product ?: "");
        pci_address_format(gpu.device.pci, agent->domain, agent->location >> 8,
                           agent->location >> 3, 0);
        if (ARRAY_PUSH(&gpus, gpu) < 0)
            break;
    }
    return 0;
}

static const struct pool_device *gpu_find(uint64_t id)
{
    ARRAY_FOREACH(gpu, &gpus)
        if (gpu->id == id)
            return &gpu->device;
    return NULL;
}

static void symbol_take(const struct rp_event *event)
{
    const struct rp_symbol *symbol = event->payload;
    if (event->operation != RP_KERNEL_SYMBOL_REGISTER || event->phase != RP_PHASE_ENTER ||
        !symbol->name)
        return;

    const char *dot = strrchr(symbol->name, '.');
    bool suffixed = dot && strcmp(dot, DESCRIPTOR_SUFFIX) == 0;
    char *name = strndup(symbol->name, suffixed ? (size_t)(dot - symbol->name) : SIZE_MAX);
    LOCKED(&symbols_lock);
    if (name && (map_get(&symbols, symbol->kernel) || map_put(&symbols, symbol->kernel, name) < 0))
        free(name);
}

static const char *symbol_find(uint64_t kernel)
{
    LOCKED(&symbols_lock);
    return map_get(&symbols, kernel);
}

static void dispatch_take(const struct rp_event *event)
{
    static const struct pool_device unknown;
    const struct rp_dispatch *dispatch = event->payload;
    struct launch launch;
    if (event->operation == RP_ENQUEUE && event->phase == RP_PHASE_ENTER && tracer_stamp(&launch)) {
        gpureel_tracing_await(&launch);
        launches_add(&dispatches, (uint32_t)dispatch->dispatch, &launch);
    } else if (event->operation == RP_COMPLETE &&
               launches_take(&dispatches, (uint32_t)dispatch->dispatch, &launch)) {
        struct work work = {.name = symbol_name(symbol_find(dispatch->kernel)),
                            .device = gpu_find(dispatch->agent) ?: &unknown,
                            .queue = (uint32_t)dispatch->queue,
                            .start = (int64_t)dispatch->start,
                            .end = (int64_t)dispatch->end};
        struct rp_extent all = dispatch->grid_size, block = dispatch->workgroup_size;
        work.shape = (struct kernel_shape){
            {blocks_for(all.x, block.x), blocks_for(all.y, block.y), blocks_for(all.z, block.z)},
            {block.x, block.y, block.z}};
        tracer_record(&launch, &work);
    }
}

static const char *copy_name(int operation, const struct rp_copy *copy)
{
    if (operation == RP_DEVICE_TO_DEVICE)
        return copy->source == copy->destination ? COPY_ON_DEVICE : COPY_BETWEEN_DEVICES;
    return operation == RP_HOST_TO_DEVICE ? COPY_TO_DEVICE : COPY_TO_HOST;
}

/* The exit comes when the copy has finished, on another thread. */
static void copy_take(const struct rp_event *event, void **scratch)
{
    const struct rp_copy *copy = event->payload;
    const struct pool_device *device = gpu_find(copy->source) ?: gpu_find(copy->destination);
    if (event->phase == RP_PHASE_ENTER) {
        struct launch *launch = *scratch = device ? malloc(sizeof(*launch)) : NULL;
        if (launch && tracer_stamp(launch))
            gpureel_tracing_await(launch);
    } else if (*scratch) {
        AUTO_FREE struct launch *launch = TAKE(*scratch);
        struct transfer transfer = {copy->size >= sizeof(*copy) ? (int64_t)copy->bytes
                                                                : TRANSFER_UNKNOWN,
                                    TRANSFER_UNKNOWN};
        struct work work = {.name = copy_name(event->operation, copy),
                            .device = device,
                            .start = (int64_t)copy->start,
                            .end = (int64_t)copy->end,
                            .copy = &transfer};
        gpureel_tracing_record(launch, &work);
    }
}

const enum tracer range_tracer = TRACER_ROCTX;

/* ROCTx, as the SDK's own ROCTx library passes it on. This acts on a call's exit, since only then
 * does a started range have its id. */
static void marker_take(const struct rp_event *event)
{
    const struct rp_marker *marker = event->payload;
    if (event->phase != RP_PHASE_EXIT)
        return;
    if (event->operation == RP_MARK)
        entry_mark(marker->message);
    else if (event->operation == RP_PUSH)
        stack_push(0, marker->message, true);
    else if (event->operation == RP_POP)
        stack_pop(0);
    else if (event->operation == RP_START)
        keyed_begin((struct range_key){.id = {marker->result}}, marker->message);
    else if (event->operation == RP_STOP)
        keyed_end((struct range_key){.id = {marker->id}}, false);
}

static void control_take(const struct rp_event *event)
{
    if (event->phase == RP_PHASE_ENTER && event->operation == RP_PAUSE)
        gpureel_pause();
    else if (event->phase == RP_PHASE_ENTER && event->operation == RP_RESUME)
        gpureel_resume();
}

#define CALLS_WITHOUT_A_CODE                                                                       \
    "hipApiName,hipCreateChannelDesc,hipGetErrorName,hipGetErrorString,hipKernelNameRef,"          \
    "hipKernelNameRefByPtr,hipGetStreamDeviceId"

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
    if (name && !text_list_has(CALLS_WITHOUT_A_CODE, name) && size > RP_HIP_RESULT_SIZE)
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
