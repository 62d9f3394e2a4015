/* The Unified Runtime, called as SYCL calls it. QUEUE is a list of "any-order", "batched",
 * "profiled" and "eventless". */
#include <stdbool.h>
#include <string.h>
#include <ur_api.h>

#include "tests/system/programs/launcher/runtime.h"

static const size_t grid[] = {GRID}, block[] = {BLOCK}, origin[3];
static size_t items[3];
static ur_device_handle_t device;
static ur_context_handle_t context;
static ur_program_handle_t program;
static ur_queue_handle_t queue;
static ur_event_handle_t last;
static ur_exp_command_buffer_handle_t graph;
static void *memory;

static bool queue_is(const char *word)
{
    return strstr(getenv("QUEUE") ?: "", word);
}

static void device_find(void)
{
    ur_adapter_handle_t adapters[4];
    uint32_t count;
    CHECK(urLoaderInit(0, NULL));
    CHECK(urAdapterGet(4, adapters, &count));
    for (uint32_t i = 0; i < count && !device; i++) {
        ur_backend_t backend;
        ur_platform_handle_t platform = NULL;
        CHECK(urAdapterGetInfo(adapters[i], UR_ADAPTER_INFO_BACKEND, sizeof(backend), &backend,
                               NULL));
        if (backend == UR_BACKEND_LEVEL_ZERO &&
            urPlatformGet(adapters[i], 1, &platform, NULL) == 0 && platform)
            CHECK(urDeviceGet(platform, UR_DEVICE_TYPE_GPU, 1, &device, NULL));
    }
    CHECK(!device);
}

void runtime_start(void)
{
    static const uint32_t code[] = {0x07230203};
    ur_queue_properties_t properties = {
        .stype = UR_STRUCTURE_TYPE_QUEUE_PROPERTIES,
        .flags = (queue_is("any-order") ? UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0) |
                 (queue_is("profiled") ? UR_QUEUE_FLAG_PROFILING_ENABLE : 0) |
                 (queue_is("batched") ? UR_QUEUE_FLAG_SUBMISSION_BATCHED
                                      : UR_QUEUE_FLAG_SUBMISSION_IMMEDIATE)};
    device_find();
    CHECK(urContextCreate(1, &device, NULL, &context));
    CHECK(urQueueCreate(context, device, &properties, &queue));
    CHECK(urProgramCreateWithIL(context, code, sizeof(code), NULL, &program));
    CHECK(urProgramBuildExp(program, 1, &device, ""));
    CHECK(urUSMDeviceAlloc(context, device, NULL, NULL, 1, &memory));
    for (size_t i = 0; i < 3; i++)
        items[i] = grid[i] * block[i];
}

static ur_kernel_handle_t kernel_create(const char *name)
{
    ur_kernel_handle_t kernel;
    CHECK(urKernelCreate(program, name, &kernel));
    return kernel;
}

/* Lets go of the event before, whose command may not have run yet, and gives room for the next. */
static ur_event_handle_t *event_renew(void)
{
    if (last)
        CHECK(urEventRelease(last));
    last = NULL;
    return queue_is("eventless") ? NULL : &last;
}

static void kernel_launch(const char *name, const ur_kernel_launch_property_t *property)
{
    CHECK(urEnqueueKernelLaunch(queue, kernel_create(name), 3, origin, items, block,
                                property != NULL, property, 0, NULL, event_renew()));
}

void runtime_launch(const char *kernel)
{
    kernel_launch(kernel, NULL);
}

void runtime_copy(void)
{
    CHECK(urEnqueueUSMMemcpy(queue, false, memory, "x", 1, 0, NULL, event_renew()));
}

void runtime_fail(void)
{
}

void runtime_hold(void)
{
}

void runtime_finish(void)
{
    if (last)
        CHECK(urEventWait(1, &last));
    CHECK(urQueueFinish(queue));
}

/* "warm" follows "trial". */
static void graph_build(bool in_order)
{
    ur_exp_command_buffer_desc_t description = {.stype = UR_STRUCTURE_TYPE_EXP_COMMAND_BUFFER_DESC,
                                                .isInOrder = in_order};
    ur_exp_command_buffer_sync_point_t first, second;
    CHECK(urCommandBufferCreateExp(context, device, &description, &graph));
    CHECK(urCommandBufferAppendKernelLaunchExp(graph, kernel_create("trial"), 3, origin, items,
                                               block, 0, NULL, 0, NULL, 0, NULL, &first, NULL,
                                               NULL));
    CHECK(urCommandBufferAppendKernelLaunchExp(graph, kernel_create("warm"), 3, origin, items,
                                               block, 0, NULL, !in_order, in_order ? NULL : &first,
                                               0, NULL, &second, NULL, NULL));
    CHECK(urCommandBufferFinalizeExp(graph));
}

static void slow_check(void)
{
    uint64_t start, end;
    CHECK(urEventGetProfilingInfo(last, UR_PROFILING_INFO_COMMAND_START, sizeof(start), &start,
                                  NULL));
    CHECK(urEventGetProfilingInfo(last, UR_PROFILING_INFO_COMMAND_END, sizeof(end), &end, NULL));
    CHECK(end - start < 40000000);
}

bool runtime_extra(const char *word)
{
    if (strcmp(word, "cooperative") == 0)
        kernel_launch(word, &(ur_kernel_launch_property_t){UR_KERNEL_LAUNCH_PROPERTY_ID_COOPERATIVE,
                                                           {.cooperative = 1}});
    else if (strcmp(word, "fill") == 0)
        CHECK(urEnqueueUSMFill(queue, memory, 1, "x", 1, 0, NULL, event_renew()));
    else if (strcmp(word, "graph") == 0 || strcmp(word, "graph-any-order") == 0)
        graph_build(strcmp(word, "graph") == 0);
    else if (strcmp(word, "replay") == 0)
        CHECK(urEnqueueCommandBufferExp(queue, graph, 0, NULL, event_renew()));
    else if (strcmp(word, "check-slow") == 0)
        slow_check();
    else
        return false;
    return true;
}
