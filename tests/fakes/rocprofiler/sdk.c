/* It keeps the order, the phases and the threads of rocprofiler-sdk's callbacks, and configures
 * services only while a tool initialises. With FAKE_ROCM_6 set, records have the older layout. */
#include "tests/fakes/rocprofiler/sdk.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/fakes/pretend_kernel.h"
#include "tests/fakes/rocprofiler/hip.h"
#include "tests/fakes/rocprofiler/register.h"

#define KIND(name) ROCPROFILER_CALLBACK_TRACING_##name
#define PHASE(name) ROCPROFILER_CALLBACK_PHASE_##name
#define ERROR(name) ROCPROFILER_STATUS_ERROR_##name
#define QUEUE_MAX 1024
#define KERNELS 3
#define CONTEXT 7
#define HOST_AGENT 40
#define GPU_AGENT 41

typedef rocprofiler_callback_tracing_marker_api_data_t marker_data;

static const char *const kernels[KERNELS] = {"warm", "trial", "slow"};

static struct {
    bool configuring, started, older;
    struct {
        rocprofiler_callback_tracing_cb_t callback;
        void *data;
    } services[KIND(LAST)];
    uint64_t dispatches, ranges;
    size_t queued;
    struct job {
        rocprofiler_callback_tracing_kernel_dispatch_data_t dispatch; /* of kernel 0 for a copy */
        rocprofiler_user_data_t user;
        uint64_t bytes;
    } queue[QUEUE_MAX];
} sdk;

rocprofiler_status_t rocprofiler_create_context(rocprofiler_context_id_t *context)
{
    if (!sdk.configuring)
        return ERROR(CONFIGURATION_LOCKED);
    context->handle = CONTEXT;
    return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t rocprofiler_start_context(rocprofiler_context_id_t context)
{
    sdk.started = context.handle == CONTEXT;
    return sdk.started ? ROCPROFILER_STATUS_SUCCESS : ERROR(CONTEXT_NOT_FOUND);
}

rocprofiler_status_t rocprofiler_configure_callback_tracing_service(
    rocprofiler_context_id_t context, rocprofiler_callback_tracing_kind_t kind,
    const int32_t *operations, size_t count, rocprofiler_callback_tracing_cb_t callback, void *data)
{
    if (!sdk.configuring)
        return ERROR(CONFIGURATION_LOCKED);
    if (context.handle != CONTEXT)
        return ERROR(CONTEXT_NOT_FOUND);
    if (operations || count)
        return ERROR(NOT_IMPLEMENTED); /* by this fake */
    if (sdk.services[kind].callback)
        return ERROR(SERVICE_ALREADY_CONFIGURED);
    sdk.services[kind].callback = callback;
    sdk.services[kind].data = data;
    return ROCPROFILER_STATUS_SUCCESS;
}

rocprofiler_status_t
rocprofiler_query_available_agents(int version, rocprofiler_query_available_agents_cb_t callback,
                                   size_t agent_size, void *data)
{
    const rocprofiler_agent_v0_t host = {
        .size = sizeof(host), .id = HOST_AGENT, .type = ROCPROFILER_AGENT_TYPE_CPU};
    const rocprofiler_agent_v0_t gpu = {.size = sizeof(gpu),
                                        .id = GPU_AGENT,
                                        .type = ROCPROFILER_AGENT_TYPE_GPU,
                                        .location_id = PRETEND_BUS << 8,
                                        .domain = PRETEND_DOMAIN,
                                        .name = "gfx942",
                                        .vendor_name = "AMD",
                                        .product_name = "Fake Instinct",
                                        .model_name = "ip discovery"};
    if (version != ROCPROFILER_AGENT_INFO_VERSION_0)
        return ERROR(INVALID_ARGUMENT);
    if (agent_size > sizeof(gpu))
        return ERROR(INCOMPATIBLE_ABI);
    return callback(version, (const void *[]){&host, &gpu}, 2, data);
}

rocprofiler_status_t
rocprofiler_query_callback_tracing_kind_operation_name(rocprofiler_callback_tracing_kind_t kind,
                                                       int32_t operation, const char **name,
                                                       uint64_t *length)
{
    if (kind != KIND(HIP_RUNTIME_API) ||
        operation != ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel)
        return ERROR(OPERATION_NOT_FOUND);
    *name = "hipLaunchKernel";
    if (length)
        *length = strlen(*name);
    return ROCPROFILER_STATUS_SUCCESS;
}

/* ROCm 6 has no ancestor, so what follows lies a word earlier. */
static void record_make_older(rocprofiler_callback_tracing_record_t *record)
{
    size_t rest = offsetof(rocprofiler_callback_tracing_record_t, kind);
    memmove((char *)record + rest - sizeof(uint64_t), (char *)record + rest,
            sizeof(*record) - rest);
}

static void tell(rocprofiler_callback_tracing_kind_t kind, int operation,
                 rocprofiler_callback_phase_t phase, void *payload, rocprofiler_user_data_t *user)
{
    rocprofiler_callback_tracing_record_t record = {.context_id = {CONTEXT},
                                                    .correlation_id.ancestor = kind,
                                                    .kind = kind,
                                                    .operation = operation,
                                                    .phase = phase,
                                                    .payload = payload};
    if (sdk.older)
        record_make_older(&record);
    if (sdk.started && sdk.services[kind].callback)
        sdk.services[kind].callback(record, user ?: &(rocprofiler_user_data_t){0},
                                    sdk.services[kind].data);
}

static void tool_start(rocprofiler_configure_func_t configure)
{
    rocprofiler_client_id_t client = {.size = sizeof(client)};
    rocprofiler_tool_configure_result_t *tool = configure(10000, "1.0.0", 0, &client);
    if (client.size != sizeof(client))
        abort();
    sdk.configuring = true;
    if (tool && tool->initialize)
        tool->initialize(NULL, tool->tool_data);
    sdk.configuring = false;
}

/* In a list, what follows the last colon is lost. A listed library that cannot be loaded is fatal.
 */
static void tools_load(void)
{
    static bool loaded;
    if (loaded)
        return;
    loaded = true;

    char list[4096], *rest = list;
    snprintf(list, sizeof(list), "%s", getenv("ROCP_TOOL_LIBRARIES") ?: "");
    if (strchr(list, ':'))
        *strrchr(list, ':') = '\0';
    rocprofiler_configure_func_t visible = dlsym(RTLD_DEFAULT, "rocprofiler_configure");
    for (char *path; (path = strtok_r(rest, ":", &rest));) {
        void *library = dlopen(path, RTLD_LAZY);
        if (!library)
            abort();
        rocprofiler_configure_func_t listed = dlsym(library, "rocprofiler_configure");
        if (listed && listed != visible)
            tool_start(listed);
    }
    if (visible)
        tool_start(visible);
}

int rocprofiler_set_api_table(const char *name, uint64_t version, uint64_t instance, void **tables,
                              uint64_t count)
{
    (void)name, (void)version, (void)instance, (void)tables, (void)count;
    tools_load();
    return 0;
}

int hipInit(unsigned flags)
{
    (void)flags;
    sdk.older = getenv("FAKE_ROCM_6") != NULL;
    tools_load();

    /* A code object comes before its symbols, with a payload of another form. */
    uint64_t code_object[4] = {sizeof(code_object), 1, GPU_AGENT, (uintptr_t) "memory://1"};
    tell(KIND(CODE_OBJECT), ROCPROFILER_CODE_OBJECT_LOAD, PHASE(LOAD), code_object, NULL);
    for (uint64_t i = 0; i < KERNELS; i++) {
        char name[16];
        rocprofiler_callback_tracing_code_object_kernel_symbol_register_data_t symbol = {
            .size = sizeof(symbol), .kernel_id = i + 1, .code_object_id = 1, .kernel_name = name};
        snprintf(name, sizeof(name), "%s.kd", kernels[i]);
        tell(KIND(CODE_OBJECT), ROCPROFILER_CODE_OBJECT_DEVICE_KERNEL_SYMBOL_REGISTER, PHASE(LOAD),
             &symbol, NULL);
    }
    return 0;
}

static void dispatch_enqueue(uint64_t kernel, dim3 blocks, dim3 threads)
{
    rocprofiler_callback_tracing_kernel_dispatch_data_t *dispatch =
        &sdk.queue[sdk.queued++].dispatch;
    *dispatch = (__typeof__(*dispatch)){
        .size = sizeof(*dispatch),
        .dispatch_info = {
            .agent_id = GPU_AGENT,
            .kernel_id = kernel,
            .dispatch_id = ++sdk.dispatches,
            .workgroup_size = {threads.x, threads.y, threads.z},
            .grid_size = {blocks.x * threads.x, blocks.y * threads.y, blocks.z * threads.z}}};
    tell(KIND(KERNEL_DISPATCH), ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, PHASE(ENTER), dispatch, NULL);
    tell(KIND(KERNEL_DISPATCH), ROCPROFILER_KERNEL_DISPATCH_ENQUEUE, PHASE(EXIT), dispatch, NULL);
}

int hipLaunchKernel(const void *function, dim3 blocks, dim3 threads, void **arguments,
                    size_t shared_bytes, void *stream)
{
    const int operation = ROCPROFILER_HIP_RUNTIME_API_ID_hipLaunchKernel;
    struct call_payload call = {.size = sizeof(call)};
    (void)arguments, (void)shared_bytes, (void)stream;

    tell(KIND(HIP_RUNTIME_API), operation, PHASE(ENTER), &call, NULL);
    call.result.code = hipErrorInvalidDeviceFunction;
    for (uint64_t i = 0; function && i < KERNELS && sdk.queued < QUEUE_MAX; i++) {
        if (strcmp(function, kernels[i]) == 0) {
            dispatch_enqueue(i + 1, blocks, threads);
            call.result.code = 0;
        }
    }
    tell(KIND(HIP_RUNTIME_API), operation, PHASE(EXIT), &call, NULL);
    return call.result.code;
}

static void copy_tell(struct job *job, rocprofiler_callback_phase_t phase)
{
    rocprofiler_callback_tracing_memory_copy_data_t copy = {
        .size = sizeof(copy),
        .start_timestamp = job->dispatch.start_timestamp,
        .end_timestamp = job->dispatch.end_timestamp,
        .dst_agent_id = GPU_AGENT,
        .src_agent_id = HOST_AGENT,
        .bytes = job->bytes};
    tell(KIND(MEMORY_COPY), ROCPROFILER_MEMORY_COPY_HOST_TO_DEVICE, phase, &copy, &job->user);
}

int hipMemcpyAsync(void *destination, const void *source, size_t bytes, int kind, void *stream)
{
    (void)destination, (void)source, (void)stream;
    if (kind != hipMemcpyHostToDevice || sdk.queued == QUEUE_MAX)
        return 1;
    sdk.queue[sdk.queued] = (struct job){.bytes = bytes};
    copy_tell(&sdk.queue[sdk.queued++], PHASE(ENTER));
    return 0;
}

static void *queue_run(void *unused)
{
    for (struct job *job = sdk.queue; job < sdk.queue + sdk.queued; job++) {
        uint64_t kernel = job->dispatch.dispatch_info.kernel_id;
        job->dispatch.start_timestamp = clock_now();
        pretend_to_run(kernel ? kernels[kernel - 1] : NULL);
        job->dispatch.end_timestamp = clock_now();
        if (kernel)
            tell(KIND(KERNEL_DISPATCH), ROCPROFILER_KERNEL_DISPATCH_COMPLETE, PHASE(NONE),
                 &job->dispatch, NULL);
        else
            copy_tell(job, PHASE(EXIT));
    }
    sdk.queued = 0;
    return unused;
}

int hipDeviceSynchronize(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, queue_run, NULL) ?: pthread_join(thread, NULL);
}

static uint64_t marker_tell(rocprofiler_callback_tracing_kind_t kind, int operation,
                            marker_data marker, uint64_t result)
{
    marker.size = sizeof(marker);
    tell(kind, operation, PHASE(ENTER), &marker, NULL);
    marker.retval = result;
    tell(kind, operation, PHASE(EXIT), &marker, NULL);
    return result;
}

#define MARKER_TELL(api, function, member, value, result)                                          \
    marker_tell(KIND(MARKER_##api), ROCPROFILER_MARKER_##api##_ID_##function,                      \
                (marker_data){.args.member = (value)}, result)

static _Thread_local int level;

void roctxMarkA(const char *message)
{
    MARKER_TELL(CORE_API, roctxMarkA, message, message, 0);
}

int roctxRangePushA(const char *message)
{
    return (int)MARKER_TELL(CORE_API, roctxRangePushA, message, message, level++);
}

int roctxRangePop(void)
{
    return (int)MARKER_TELL(CORE_API, roctxRangePop, id, 0, level > 0 ? --level : -1);
}

uint64_t roctxRangeStartA(const char *message)
{
    return MARKER_TELL(CORE_API, roctxRangeStartA, message, message, ++sdk.ranges);
}

void roctxRangeStop(uint64_t id)
{
    MARKER_TELL(CORE_API, roctxRangeStop, id, id, 0);
}

int roctxProfilerPause(uint64_t thread)
{
    return (int)MARKER_TELL(CONTROL_API, roctxProfilerPause, id, thread, 0);
}

int roctxProfilerResume(uint64_t thread)
{
    return (int)MARKER_TELL(CONTROL_API, roctxProfilerResume, id, thread, 0);
}
