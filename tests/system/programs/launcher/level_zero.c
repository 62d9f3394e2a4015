#include <dlfcn.h>
#include <level_zero/ze_api.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/system/programs/launcher/runtime.h"

#define QUEUE_FLAG_IN_ORDER (1u << 1)
#define COUNTER_FLAGS_PLAIN 7 /* for both kinds of list, and visible to the host */
#define COUNTER_FLAG_TIMESTAMP (1u << 4)

static ze_driver_handle_t driver;
static ze_device_handle_t device;
static ze_context_handle_t context;
static ze_command_queue_handle_t queue;
static ze_command_list_handle_t immediate, built;
static ze_event_pool_handle_t pool;
static ze_event_handle_t event;
static ze_event_handle_t counter; /* once there is one, every launch signals it */
static void *memory, *graph;

/* Calls what our headers lack: a function of the loader's, or else of the driver's. */
static void *later_find(const char *name)
{
    void *function = dlsym(RTLD_DEFAULT, name);
    CHECK(function ? 0 : zeDriverGetExtensionFunctionAddress(driver, name, &function));
    return function;
}

#define LATER(name, ...) CHECK(((ze_result_t(*)(void *, ...))later_find(name))(__VA_ARGS__))

static ze_command_list_handle_t immediate_list_create(void)
{
    ze_command_list_handle_t list;
    ze_command_queue_desc_t description = {.flags = QUEUE_FLAG_IN_ORDER};
    CHECK(zeCommandListCreateImmediate(context, device, &description, &list));
    return list;
}

/* Like SYCL's static loader, this calls zeInit where no preloaded library can stand in for it. */
void runtime_start(void)
{
    __typeof__(zeInit) *init = dlsym(dlopen("libze_loader.so.1", RTLD_LAZY), "zeInit");
    CHECK(init(0));
    CHECK(zeDriverGet(&(uint32_t){1}, &driver));
    CHECK(zeDeviceGet(driver, &(uint32_t){1}, &device));
    CHECK(zeContextCreate(driver, &(ze_context_desc_t){0}, &context));
    CHECK(zeCommandQueueCreate(context, device, &(ze_command_queue_desc_t){0}, &queue));
    CHECK(zeCommandListCreate(context, device, &(ze_command_list_desc_t){0}, &built));
    CHECK(zeMemAllocDevice(context, &(ze_device_mem_alloc_desc_t){0}, 1, 1, device, &memory));
    immediate = immediate_list_create();
}

static ze_kernel_handle_t kernel_create(const char *name)
{
    ze_kernel_handle_t kernel;
    CHECK(zeKernelCreate(NULL, &(ze_kernel_desc_t){.pKernelName = name}, &kernel));
    return kernel;
}

static ze_kernel_handle_t kernel_create_sized(const char *name)
{
    ze_kernel_handle_t kernel = kernel_create(name);
    CHECK(zeKernelSetGroupSize(kernel, BLOCK));
    return kernel;
}

static void list_launch(ze_command_list_handle_t list, const char *name, ze_event_handle_t signal)
{
    CHECK(zeCommandListAppendLaunchKernel(list, kernel_create_sized(name),
                                          &(ze_group_count_t){GRID}, signal, 0, NULL));
}

void runtime_launch(const char *kernel)
{
    list_launch(immediate, kernel, counter);
}

void runtime_copy(void)
{
    CHECK(zeCommandListAppendMemoryCopy(immediate, memory, "x", 1, NULL, 0, NULL));
}

void runtime_fail(void)
{
    CHECK(zeCommandListAppendLaunchKernel(immediate, NULL, &(ze_group_count_t){GRID}, NULL, 0,
                                          NULL) != ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
}

/* This GPU does nothing until it is waited for. */
void runtime_hold(void)
{
}

void runtime_finish(void)
{
    CHECK(zeCommandQueueSynchronize(queue, UINT64_MAX));
}

static void event_create(ze_event_pool_flags_t flags)
{
    ze_event_pool_desc_t description = {ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, NULL, flags, 1};
    CHECK(zeEventPoolCreate(context, &description, 0, NULL, &pool));
    CHECK(description.flags != flags);
    CHECK(zeEventCreate(pool, &(ze_event_desc_t){.stype = ZE_STRUCTURE_TYPE_EVENT_DESC}, &event));
}

/* "trial" has the program's event, which the list itself resets. "warm" waits for that. */
static void list_build(ze_event_pool_flags_t flags)
{
    event_create(flags);
    CHECK(zeCommandListAppendEventReset(built, event));
    list_launch(built, "trial", event);
    CHECK(zeCommandListAppendWaitOnEvents(built, 1, &event));
    list_launch(built, "warm", NULL);
}

static void build_plain(void)
{
    list_build(0);
}

static void build_timed(void)
{
    list_build(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_HOST_VISIBLE);
}

static void build_shared(void)
{
    list_build(ZE_EVENT_POOL_FLAG_IPC);
}

/* As the Unified Runtime ends a graph. */
static void build_reset(void)
{
    CHECK(zeCommandListAppendEventReset(built, event));
}

static void built_execute(void)
{
    CHECK(zeCommandQueueExecuteCommandLists(queue, 1, &built, NULL));
}

static void built_reset(void)
{
    CHECK(zeCommandListReset(built));
}

static void everything_destroy(void)
{
    CHECK(zeCommandListDestroy(built));
    CHECK(zeCommandListDestroy(immediate));
    CHECK(zeEventDestroy(event));
    CHECK(zeEventPoolDestroy(pool));
    CHECK(zeContextDestroy(context));
}

/* The description has its flags where a pool's has. */
static void counter_create(uint32_t flags)
{
    LATER(dlsym(RTLD_DEFAULT, "zeEventCounterBasedCreate") ? "zeEventCounterBasedCreate"
                                                           : "zexCounterBasedEventCreate2",
          context, device, &(ze_event_desc_t){.index = flags}, &counter);
}

static void counter_create_plain(void)
{
    counter_create(COUNTER_FLAGS_PLAIN);
}

static void counter_create_timed(void)
{
    counter_create(COUNTER_FLAGS_PLAIN | COUNTER_FLAG_TIMESTAMP);
}

static void counter_await(void)
{
    CHECK(zeEventQueryStatus(counter) != ZE_RESULT_NOT_READY);
    CHECK(zeEventHostSynchronize(counter, UINT64_MAX));
}

static void counter_barrier(void)
{
    CHECK(zeCommandListAppendBarrier(immediate, counter, 0, NULL));
}

/* Fails unless the program's own event has the times of "slow". */
static void counter_check_slow(void)
{
    ze_kernel_timestamp_result_t times;
    CHECK(zeEventQueryKernelTimestamp(counter, &times));
    CHECK((uint32_t)(times.global.kernelEnd - times.global.kernelStart) < 19200000 / 25);
}

static ze_group_count_t *unreadable_grid;

/* The adapter is the first to read the grid, so the handler interrupts it. */
static void launch_interrupted(void (*handler)(int))
{
    unreadable_grid = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    sigaction(SIGSEGV, &(struct sigaction){.sa_handler = handler}, NULL);
    CHECK(zeCommandListAppendLaunchKernel(immediate, kernel_create_sized("interrupted"),
                                          unreadable_grid, NULL, 0, NULL));
}

static void exit_in_launch(void)
{
    launch_interrupted(exit);
}

static sem_t in_launch, forked;

static void launch_await_fork(int signal)
{
    (void)signal;
    sem_post(&in_launch);
    sem_wait(&forked);
}

static void *launch_across_fork(void *unused)
{
    launch_interrupted(launch_await_fork);
    return unused;
}

/* The child uses Level Zero, and an alarm ends it if that blocks. */
static void fork_in_launch(void)
{
    pthread_t thread;
    int status;
    CHECK(sem_init(&in_launch, 0, 0) || sem_init(&forked, 0, 0));
    CHECK(pthread_create(&thread, NULL, launch_across_fork, NULL));
    CHECK(sem_wait(&in_launch));
    pid_t child = fork();
    if (child == 0) {
        alarm(20);
        kernel_create_sized("child's");
        CHECK(zeCommandListDestroy(built));
        _exit(0);
    }
    CHECK(waitpid(child, &status, 0) != child || status);
    CHECK(mprotect(unreadable_grid, 1, PROT_READ | PROT_WRITE));
    *unreadable_grid = (ze_group_count_t){GRID};
    CHECK(sem_post(&forked) || pthread_join(thread, NULL));
}

/* A newer loader has graphs. With an older one, they are the driver's extension. */
static bool loader_has_graphs(void)
{
    return dlsym(RTLD_DEFAULT, "zeGraphCreateExt");
}

static void capture_begin(void)
{
    LATER(loader_has_graphs() ? "zeCommandListBeginGraphCaptureExt"
                              : "zeCommandListBeginGraphCaptureExp",
          immediate, NULL);
}

/* Launches "slow" on a second list, which joins the capture, and "warm" on a third, which does not.
 */
static void capture_fork(void)
{
    ze_command_list_handle_t second = immediate_list_create();
    CHECK(zeCommandListAppendLaunchKernel(second, kernel_create_sized("slow"),
                                          &(ze_group_count_t){GRID}, NULL, 1, &counter));
    list_launch(immediate_list_create(), "warm", NULL);
}

static void capture_end(void)
{
    void *captured;
    if (loader_has_graphs()) {
        LATER("zeCommandListEndGraphCaptureExt", immediate, NULL, &captured);
        LATER("zeGraphInstantiateExt", captured, NULL, &graph);
        LATER("zeGraphDestroyExt", captured);
    } else {
        LATER("zeCommandListEndGraphCaptureExp", immediate, &captured, NULL);
        LATER("zeCommandListInstantiateGraphExp", captured, &graph, NULL);
        LATER("zeGraphDestroyExp", captured);
    }
}

static void graph_replay(void)
{
    LATER(loader_has_graphs() ? "zeCommandListAppendGraphExt" : "zeCommandListAppendGraphExp",
          immediate, graph, NULL, NULL, 0, NULL);
}

static void graph_destroy(void)
{
    LATER(loader_has_graphs() ? "zeExecutableGraphDestroyExt" : "zeExecutableGraphDestroyExp",
          graph);
}

/* The rest needs a newer loader than Debian 12's. */

static void launch_with_arguments(void)
{
    ze_result_t (*launch)(void *, void *, ze_group_count_t, ze_group_count_t, void *, void *,
                          void *, uint32_t, void *) =
        later_find("zeCommandListAppendLaunchKernelWithArguments");
    CHECK(launch(immediate, kernel_create("arguments"), (ze_group_count_t){GRID},
                 (ze_group_count_t){BLOCK}, NULL, NULL, counter, 0, NULL));
}

static void launch_with_parameters(void)
{
    LATER("zeCommandListAppendLaunchKernelWithParameters", immediate,
          kernel_create_sized("parameters"), &(ze_group_count_t){GRID}, NULL, counter, 0, NULL);
}

static void built_append(void)
{
    LATER("zeCommandListImmediateAppendCommandListsExp", immediate, 1, &built, counter, 0, NULL);
}

static uint64_t mutable_id;

static void build_mutable(void)
{
    const ze_event_desc_t kernel_may_change = {.index = 1u << 6};
    LATER("zeCommandListGetNextCommandIdWithKernelsExp", built, &kernel_may_change, 0, NULL,
          &mutable_id);
    list_launch(built, "before", NULL);
}

static void built_mutate(void)
{
    LATER("zeCommandListUpdateMutableCommandKernelsExp", built, 1, &mutable_id,
          &(ze_kernel_handle_t){kernel_create("after")});
}

bool runtime_extra(const char *word)
{
    static const struct {
        const char *word;
        void (*act)(void);
    } words[] = {
        {"build", build_plain},
        {"build-timed", build_timed},
        {"build-shared", build_shared},
        {"build-reset", build_reset},
        {"build-mutable", build_mutable},
        {"execute", built_execute},
        {"append", built_append},
        {"mutate", built_mutate},
        {"reset", built_reset},
        {"destroy", everything_destroy},
        {"counter", counter_create_plain},
        {"counter-timed", counter_create_timed},
        {"await", counter_await},
        {"barrier", counter_barrier},
        {"check-slow", counter_check_slow},
        {"exit-in-launch", exit_in_launch},
        {"fork-in-launch", fork_in_launch},
        {"capture", capture_begin},
        {"capture-fork", capture_fork},
        {"capture-end", capture_end},
        {"replay", graph_replay},
        {"graph-destroy", graph_destroy},
        {"arguments", launch_with_arguments},
        {"parameters", launch_with_parameters},
    };
    for (size_t i = 0; i < sizeof(words) / sizeof(*words); i++)
        if (strcmp(word, words[i].word) == 0) {
            words[i].act();
            return true;
        }
    return false;
}
