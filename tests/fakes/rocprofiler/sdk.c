/* It keeps the order, the phases and the threads of rocprofiler-sdk's callbacks, and configures
 * services only while a tool initialises. With FAKE_ROCM_6 set, records have the older layout. */
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

#include "libclient/adapters/hip/rocprofiler.h"
#include "tests/fakes/pretend_kernel.h"
#include "tests/fakes/rocprofiler/hip.h"
#include "tests/fakes/rocprofiler/register.h"

#define OFFER(function) extern __typeof__ (*((struct rocprofiler *)0)->function)(function)
#define QUEUE_MAX 1024
#define KERNELS 3
#define HOST_AGENT 40
#define GPU_AGENT 41
#define CONFIGURATION_LOCKED 16

OFFER(rocprofiler_create_context);
OFFER(rocprofiler_start_context);
OFFER(rocprofiler_configure_callback_tracing_service);
OFFER(rocprofiler_query_available_agents);
OFFER(rocprofiler_query_callback_tracing_kind_operation_name);

static const char *const kernels[KERNELS] = {"warm", "trial", "slow"};

static struct {
    bool configuring, started, older;
    rp_callback *services[RP_MEMORY_COPY + 1];
    uint64_t dispatches, ranges;
    size_t queued;
    struct job {
        struct rp_dispatch dispatch; /* `kernel` is 0 for a copy */
        void *scratch;
    } queue[QUEUE_MAX];
} sdk;

int rocprofiler_create_context(uint64_t *context)
{
    *context = 1;
    return sdk.configuring ? 0 : CONFIGURATION_LOCKED;
}

int rocprofiler_start_context(uint64_t context)
{
    sdk.started = context == 1;
    return !sdk.started;
}

int rocprofiler_configure_callback_tracing_service(uint64_t context, uint32_t kind,
                                                   const int32_t *operations, size_t count,
                                                   rp_callback *callback, void *data)
{
    if (!sdk.configuring || context != 1 || operations || count || data || sdk.services[kind])
        return CONFIGURATION_LOCKED;
    sdk.services[kind] = callback;
    return 0;
}

int rocprofiler_query_available_agents(int version, rp_agents_callback *callback, size_t agent_size,
                                       void *data)
{
    const struct rp_agent host = {.id = HOST_AGENT, .type = 1};
    const struct rp_agent gpu = {.id = GPU_AGENT,
                                 .type = RP_AGENT_GPU,
                                 .location = PRETEND_BUS << 8,
                                 .domain = PRETEND_DOMAIN,
                                 .product = "Fake Instinct"};
    return version != RP_AGENT_INFO_VERSION_0 || agent_size > sizeof(gpu) ||
           callback(version, (const struct rp_agent *[]){&host, &gpu}, 2, data);
}

int rocprofiler_query_callback_tracing_kind_operation_name(uint32_t kind, int32_t operation,
                                                           const char **name, uint64_t *length)
{
    *name = "hipLaunchKernel";
    if (length)
        *length = strlen(*name);
    return kind != RP_HIP_RUNTIME_API || operation != 0;
}

static void tell(enum rp_kind kind, int operation, enum rp_phase phase, void *payload,
                 void **scratch)
{
    struct rp_event event = {kind, operation, phase, payload};
    struct rp_record record = {.ancestor = kind, .newer = event};
    if (sdk.older)
        record.older = event;
    if (sdk.started && sdk.services[kind])
        sdk.services[kind](record, scratch ?: &(void *){NULL}, NULL);
}

typedef struct rp_tool *configure_function(uint32_t, const char *, uint32_t, void *);

static void tool_start(configure_function *configure)
{
    struct {
        size_t size;
        const char *name;
        uint32_t handle;
    } client = {.size = sizeof(client)};
    struct rp_tool *tool = configure(10000, "1.0.0", 0, &client);
    if (client.size != sizeof(client))
        abort();
    sdk.configuring = true;
    if (tool && tool->initialize(NULL, tool->data) != 0)
        sdk.started = false;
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
    configure_function *visible = dlsym(RTLD_DEFAULT, "rocprofiler_configure");
    for (char *path; (path = strtok_r(rest, ":", &rest));) {
        void *library = dlopen(path, RTLD_LAZY);
        if (!library)
            abort();
        configure_function *listed = dlsym(library, "rocprofiler_configure");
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

int hipInit(void)
{
    sdk.older = getenv("FAKE_ROCM_6") != NULL;
    tools_load();
    for (uint64_t i = 0; i < KERNELS; i++) {
        char name[16];
        snprintf(name, sizeof(name), "%s.kd", kernels[i]);
        tell(RP_CODE_OBJECT, RP_KERNEL_SYMBOL_REGISTER, RP_PHASE_ENTER,
             &(struct rp_symbol){.kernel = i + 1, .name = name}, NULL);
    }
    return 0;
}

int hipLaunchKernel(const char *name)
{
    struct {
        uint64_t size, arguments[9];
        int result[RP_HIP_RESULT_SIZE / sizeof(int)];
    } call = {.size = sizeof(call)};
    tell(RP_HIP_RUNTIME_API, 0, RP_PHASE_ENTER, &call, NULL);
    call.result[0] = HIP_ERROR_INVALID_DEVICE_FUNCTION;
    for (uint64_t i = 0; name && i < KERNELS && sdk.queued < QUEUE_MAX; i++) {
        if (strcmp(name, kernels[i]) != 0)
            continue;
        struct job *job = &sdk.queue[sdk.queued++];
        job->dispatch =
            (struct rp_dispatch){.agent = GPU_AGENT, .kernel = i + 1, .dispatch = ++sdk.dispatches};
        tell(RP_KERNEL_DISPATCH, RP_ENQUEUE, RP_PHASE_ENTER, &job->dispatch, NULL);
        tell(RP_KERNEL_DISPATCH, RP_ENQUEUE, RP_PHASE_EXIT, &job->dispatch, NULL);
        call.result[0] = 0;
    }
    tell(RP_HIP_RUNTIME_API, 0, RP_PHASE_EXIT, &call, NULL);
    return call.result[0];
}

static void copy_tell(struct job *job, enum rp_phase phase)
{
    struct rp_copy copy = {sizeof(copy), job->dispatch.start, job->dispatch.end, GPU_AGENT,
                           HOST_AGENT};
    tell(RP_MEMORY_COPY, RP_HOST_TO_DEVICE, phase, &copy, &job->scratch);
}

int hipMemcpyAsync(void)
{
    if (sdk.queued == QUEUE_MAX)
        return 1;
    sdk.queue[sdk.queued] = (struct job){0};
    copy_tell(&sdk.queue[sdk.queued++], RP_PHASE_ENTER);
    return 0;
}

static void *queue_run(void *unused)
{
    for (struct job *job = sdk.queue; job < sdk.queue + sdk.queued; job++) {
        uint64_t kernel = job->dispatch.kernel;
        job->dispatch.start = clock_now();
        pretend_to_run(kernel ? kernels[kernel - 1] : NULL);
        job->dispatch.end = clock_now();
        if (kernel)
            tell(RP_KERNEL_DISPATCH, RP_COMPLETE, RP_PHASE_NONE, &job->dispatch, NULL);
        else
            copy_tell(job, RP_PHASE_EXIT);
    }
    sdk.queued = 0;
    return unused;
}

int hipDeviceSynchronize(void)
{
    pthread_t thread;
    return pthread_create(&thread, NULL, queue_run, NULL) ?: pthread_join(thread, NULL);
}

static uint64_t marker_tell(enum rp_kind kind, int operation, struct rp_marker marker,
                            uint64_t result)
{
    tell(kind, operation, RP_PHASE_ENTER, &marker, NULL);
    marker.result = result;
    tell(kind, operation, RP_PHASE_EXIT, &marker, NULL);
    return result;
}

void roctxMarkA(const char *message)
{
    marker_tell(RP_MARKER_CORE_API, RP_MARK, (struct rp_marker){.message = message}, 0);
}

void roctxRangePushA(const char *message)
{
    marker_tell(RP_MARKER_CORE_API, RP_PUSH, (struct rp_marker){.message = message}, 0);
}

void roctxRangePop(void)
{
    marker_tell(RP_MARKER_CORE_API, RP_POP, (struct rp_marker){0}, 0);
}

uint64_t roctxRangeStartA(const char *message)
{
    return marker_tell(RP_MARKER_CORE_API, RP_START, (struct rp_marker){.message = message},
                       ++sdk.ranges);
}

void roctxRangeStop(uint64_t id)
{
    marker_tell(RP_MARKER_CORE_API, RP_STOP, (struct rp_marker){.id = id}, 0);
}

void roctxProfilerPause(void)
{
    marker_tell(RP_MARKER_CONTROL_API, RP_PAUSE, (struct rp_marker){0}, 0);
}

void roctxProfilerResume(void)
{
    marker_tell(RP_MARKER_CONTROL_API, RP_RESUME, (struct rp_marker){0}, 0);
}
