/* What the adapter does around the application's calls. A command in an immediate list is launched
 * when it is appended, and one in any other list each time that list is executed. */
#include "libclient/adapters/level_zero/events.h"
#include "libclient/adapters/level_zero/flights.h"
#include "proto/base/cleanup.h"
#include "proto/base/lock.h"

/* Newer than our headers; it gives timestamps too, and excludes the older flag. */
#define ZE_POOL_FLAG_MAPPED_TIMESTAMP (1u << 3)
#define POOL_FLAGS_TIMED (ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_POOL_FLAG_MAPPED_TIMESTAMP)

typedef ARRAY_OF(struct flight) flight_array;

/* Never held during the application's own call. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pid_t process;

/* This runs outside any hook, where the adapter's own calls would be traced. */
static void exit_land(void)
{
    if (getpid() != process)
        return;
    loader_stop_tracing();
    LOCKED(&lock);
    flights_land(true);
}

static void list_created(HOOK_PARAMETERS(ze_command_list_create_params_t))
{
    LOCKED(&lock);
    if (result == ZE_RESULT_SUCCESS)
        lists_add(**call->pphCommandList, *call->phContext, *call->phDevice, false);
}

static void immediate_list_created(HOOK_PARAMETERS(ze_command_list_create_immediate_params_t))
{
    LOCKED(&lock);
    if (result == ZE_RESULT_SUCCESS)
        lists_add(**call->pphCommandList, *call->phContext, *call->phDevice, true);
}

static void list_end(ze_command_list_handle_t handle, bool for_good)
{
    LOCKED(&lock);
    struct command_list *list = lists_find(handle);
    if (!list)
        return;
    flights_end(list);
    list_clear(list);
    if (for_good)
        list->context = NULL;
}

static void list_resetting(HOOK_PARAMETERS(ze_command_list_reset_params_t))
{
    list_end(*call->phCommandList, false);
}

static void list_destroying(HOOK_PARAMETERS(ze_command_list_destroy_params_t))
{
    list_end(*call->phCommandList, true);
}

static void context_destroying(HOOK_PARAMETERS(ze_context_destroy_params_t))
{
    LOCKED(&lock);
    flights_end(*call->phContext);
    lists_forget(*call->phContext);
    events_forget(*call->phContext);
}

/* A pool that other processes share cannot have timestamps. */
static void pool_creating(HOOK_PARAMETERS(ze_event_pool_create_params_t))
{
    static _Thread_local ze_event_pool_desc_t changed;
    if (!*call->pdesc || (*call->pdesc)->flags & (ZE_EVENT_POOL_FLAG_IPC | POOL_FLAGS_TIMED))
        return;
    changed = **call->pdesc;
    changed.flags |= ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
    *call->pdesc = &changed;
}

static void pool_created(HOOK_PARAMETERS(ze_event_pool_create_params_t))
{
    LOCKED(&lock);
    if (result == ZE_RESULT_SUCCESS)
        events_note(**call->pphEventPool, (*call->pdesc)->flags & POOL_FLAGS_TIMED);
}

static void pool_destroying(HOOK_PARAMETERS(ze_event_pool_destroy_params_t))
{
    LOCKED(&lock);
    flights_land(true);
    events_note(*call->phEventPool, false);
}

static void event_created(HOOK_PARAMETERS(ze_event_create_params_t))
{
    LOCKED(&lock);
    if (result == ZE_RESULT_SUCCESS)
        events_note(**call->pphEvent, events_are_timed(*call->phEventPool));
}

static void event_resetting(HOOK_PARAMETERS(ze_event_host_reset_params_t))
{
    LOCKED(&lock);
    flights_end(*call->phEvent);
}

static void event_destroying(HOOK_PARAMETERS(ze_event_destroy_params_t))
{
    LOCKED(&lock);
    flights_end(*call->phEvent);
    events_note(*call->phEvent, false);
}

static void queue_waited(HOOK_PARAMETERS(void))
{
    gpureel_tracing_poll();
    LOCKED(&lock);
    flights_land(result == ZE_RESULT_SUCCESS);
}

static void event_waited(HOOK_PARAMETERS(void))
{
    gpureel_tracing_poll();
    LOCKED(&lock);
    flights_land(false);
}

/* A list that is built while paused may be executed later, so its commands always get events. */
static struct flight *append_prepare(struct command_list *list, ze_event_handle_t *signal,
                                     struct level_zero_command command)
{
    flights_land(false);
    AUTO_FREE struct flight *flight = malloc(sizeof(*flight));
    if (!flight)
        return NULL;
    command.event = events_are_timed(*signal) ? *signal : NULL;
    *flight = (struct flight){.command = command, .list = list, .queue = queue_number(list)};
    if (list->immediate && !flight_prepare(flight))
        return NULL;
    if (!*signal) {
        *signal = flight->command.event = events_borrow(list->context);
        flight->command.own = *signal != NULL;
    }
    return TAKE(flight);
}

static void appended(HOOK_PARAMETERS(void))
{
    AUTO_FREE struct flight *flight = *note;
    if (!flight)
        return;
    LOCKED(&lock);
    if (result != ZE_RESULT_SUCCESS && flight->command.own)
        events_return(flight->list->context, flight->command.event);
    else if (result == ZE_RESULT_SUCCESS && flight->list->immediate)
        flights_add(flight);
    else if (result == ZE_RESULT_SUCCESS)
        (void)ARRAY_PUSH(&flight->list->commands, flight->command);
}

/* A depth of 0 stands for a copy in two dimensions. */
static int64_t region_bytes(const ze_copy_region_t *region)
{
    return region ? (int64_t)((uint64_t)region->width * region->height * (region->depth ?: 1))
                  : TRANSFER_UNKNOWN;
}

/* `command` is an expression of `call` and `list`. */
#define DEFINE_APPENDING(kind, command)                                                            \
    static void appending_##kind(HOOK_PARAMETERS(ze_command_list_append_##kind##_params_t))        \
    {                                                                                              \
        LOCKED(&lock);                                                                             \
        struct command_list *list = lists_find(*call->phCommandList);                              \
        *note = list ? append_prepare(list, call->phSignalEvent, command) : NULL;                  \
    }

DEFINE_APPENDING(launch_kernel, command_of_kernel(*call->phKernel))
DEFINE_APPENDING(launch_cooperative_kernel, command_of_kernel(*call->phKernel))
DEFINE_APPENDING(launch_kernel_indirect, command_of_kernel(*call->phKernel))
DEFINE_APPENDING(memory_copy,
                 command_of_copy(list, *call->pdstptr, *call->psrcptr, (int64_t)*call->psize))
DEFINE_APPENDING(memory_copy_region, command_of_copy(list, *call->pdstptr, *call->psrcptr,
                                                     region_bytes(*call->psrcRegion)))
DEFINE_APPENDING(memory_fill, command_of_fill(*call->psize))

static void list_prepare(struct command_list *list, uint32_t queue, flight_array *prepared)
{
    ARRAY_FOREACH(command, &list->commands) {
        struct flight flight = {.command = *command, .list = list, .queue = queue};
        if (command->event && !command->own && !events_are_timed(command->event))
            flight.command.event = NULL;
        if (flight_prepare(&flight) && ARRAY_PUSH(prepared, flight) < 0)
            gpureel_tracing_drop(&flight.launch);
    }
}

static void executing(HOOK_PARAMETERS(ze_command_queue_execute_command_lists_params_t))
{
    LOCKED(&lock);
    flights_land(true);
    flight_array *prepared = *note = calloc(1, sizeof(*prepared));
    for (uint32_t i = 0; prepared && *call->pphCommandLists && i < *call->pnumCommandLists; i++) {
        struct command_list *list = lists_find((*call->pphCommandLists)[i]);
        if (list)
            list_prepare(list, queue_number(*call->phCommandQueue), prepared);
    }
}

static void executed(HOOK_PARAMETERS(void))
{
    AUTO_FREE flight_array *prepared = *note;
    if (!prepared)
        return;
    LOCKED(&lock);
    ARRAY_FOREACH(flight, prepared)
        if (result == ZE_RESULT_SUCCESS)
            flights_add(flight);
    ARRAY_FREE(prepared);
}

void hooks_register(zel_tracer_handle_t tracer)
{
    static const struct {
        const char *function;
        any_hook *prologue, *epilogue;
    } hooks[] = {
        {"CommandListAppendLaunchCooperativeKernel", HOOK(appending_launch_cooperative_kernel),
         HOOK(appended)},
        {"CommandListAppendLaunchKernel", HOOK(appending_launch_kernel), HOOK(appended)},
        {"CommandListAppendLaunchKernelIndirect", HOOK(appending_launch_kernel_indirect),
         HOOK(appended)},
        {"CommandListAppendMemoryCopy", HOOK(appending_memory_copy), HOOK(appended)},
        {"CommandListAppendMemoryCopyRegion", HOOK(appending_memory_copy_region), HOOK(appended)},
        {"CommandListAppendMemoryFill", HOOK(appending_memory_fill), HOOK(appended)},
        {"CommandListCreate", NULL, HOOK(list_created)},
        {"CommandListCreateImmediate", NULL, HOOK(immediate_list_created)},
        {"CommandListDestroy", HOOK(list_destroying), NULL},
        {"CommandListHostSynchronize", NULL, HOOK(queue_waited)},
        {"CommandListReset", HOOK(list_resetting), NULL},
        {"CommandQueueExecuteCommandLists", HOOK(executing), HOOK(executed)},
        {"CommandQueueSynchronize", NULL, HOOK(queue_waited)},
        {"ContextDestroy", HOOK(context_destroying), NULL},
        {"EventCreate", NULL, HOOK(event_created)},
        {"EventDestroy", HOOK(event_destroying), NULL},
        {"EventHostReset", HOOK(event_resetting), NULL},
        {"EventHostSynchronize", NULL, HOOK(event_waited)},
        {"EventPoolCreate", HOOK(pool_creating), HOOK(pool_created)},
        {"EventPoolDestroy", HOOK(pool_destroying), NULL},
        {"EventQueryStatus", NULL, HOOK(event_waited)},
        {"FenceHostSynchronize", NULL, HOOK(queue_waited)},
    };
    for (size_t i = 0; i < COUNT_OF(hooks); i++)
        loader_register(tracer, hooks[i].function, hooks[i].prologue, hooks[i].epilogue);
    process = getpid();
    atexit(exit_land);
}
