/* The hooks that follow the application's lists, kernels and events from their making to their end,
 * and its waits. */
#include "libclient/adapters/level_zero/events.h"
#include "libclient/adapters/level_zero/graphs.h"
#include "libclient/adapters/level_zero/newer_api.h"
#include "libclient/adapters/level_zero/submissions.h"

#define POOL_FLAGS_TIMED (ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_POOL_FLAG_MAPPED_TIMESTAMP)
#define EXIT_WAIT_NS NS_PER_S

static pid_t process;

/* The layer calls no hook on a thread that is exiting, which is when SYCL destroys its contexts. A
 * signal handler may exit from within a hook, and then the lock is never released. */
static void exit_collect(void)
{
    if (getpid() != process || !lock_take_within(&level_zero_lock, EXIT_WAIT_NS))
        return;
    call_is_own = true;
    submissions_collect(true);
    events_forget_unused();
    call_is_own = false;
    pthread_mutex_unlock(&level_zero_lock);
}

/* By now the driver has registered its own exit handlers, so ours runs before them. */
static void list_begin(ze_command_list_handle_t handle, ze_device_handle_t device,
                       struct command_list list)
{
    LOCKED(&level_zero_lock);
    if (process == 0) {
        process = getpid();
        atexit(exit_collect);
    }
    list.device = device_get(device);
    lists_add(handle, list);
}

static void list_created(HOOK_PARAMETERS(ze_command_list_create_params_t))
{
    if (result == ZE_RESULT_SUCCESS)
        list_begin(**call->pphCommandList, *call->phDevice,
                   (struct command_list){*call->phContext,
                                         .in_order = (*call->pdesc)->flags & ZE_LIST_IN_ORDER});
}

static void immediate_list_created(HOOK_PARAMETERS(ze_command_list_create_immediate_params_t))
{
    if (result == ZE_RESULT_SUCCESS)
        list_begin(**call->pphCommandList, *call->phDevice,
                   (struct command_list){*call->phContext, .immediate = true,
                                         .in_order = (*call->paltdesc)->flags & ZE_QUEUE_IN_ORDER});
}

static void list_end(ze_command_list_handle_t handle, bool for_good)
{
    LOCKED(&level_zero_lock);
    struct command_list *list = lists_find(handle);
    if (!list)
        return;
    submissions_end(list);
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
    LOCKED(&level_zero_lock);
    submissions_end(*call->phContext);
    lists_forget(*call->phContext);
    graphs_forget(*call->phContext);
    events_forget(*call->phContext);
}

static void kernel_created(HOOK_PARAMETERS(ze_kernel_create_params_t))
{
    LOCKED(&level_zero_lock);
    if (result == ZE_RESULT_SUCCESS)
        kernels_add(**call->pphKernel);
}

static void kernel_sized(HOOK_PARAMETERS(ze_kernel_set_group_size_params_t))
{
    LOCKED(&level_zero_lock);
    if (result == ZE_RESULT_SUCCESS)
        kernel_set_block(*call->phKernel,
                         (uint32_t[]){*call->pgroupSizeX, *call->pgroupSizeY, *call->pgroupSizeZ});
}

static bool pool_is_counter_based(const ze_event_pool_desc_t *description)
{
    for (const ze_base_desc_t *next = description->pNext; next; next = next->pNext)
        if ((uint32_t)next->stype == ZE_COUNTER_POOL_TYPE)
            return true;
    return false;
}

/* A pool that other processes share cannot have timestamps. Those of a counter-based event would be
 * of no use, since it may be used again at any time. */
static void pool_creating(HOOK_PARAMETERS(ze_event_pool_create_params_t))
{
    static _Thread_local ze_event_pool_desc_t changed;
    *note = NULL;
    if (!*call->pdesc || (*call->pdesc)->flags & (ZE_EVENT_POOL_FLAG_IPC | POOL_FLAGS_TIMED) ||
        pool_is_counter_based(*call->pdesc))
        return;
    changed = **call->pdesc;
    changed.flags |= ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP | ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
    *call->pdesc = *note = &changed;
}

static void pool_created(HOOK_PARAMETERS(ze_event_pool_create_params_t))
{
    LOCKED(&level_zero_lock);
    if (result == ZE_RESULT_SUCCESS)
        events_note(**call->pphEventPool,
                    *note                                         ? EVENT_TIMED_FOR_US
                    : !((*call->pdesc)->flags & POOL_FLAGS_TIMED) ? EVENT_UNTIMED
                    : pool_is_counter_based(*call->pdesc)         ? EVENT_TIMED_COUNTER
                                                                  : EVENT_TIMED);
}

static void pool_destroying(HOOK_PARAMETERS(ze_event_pool_destroy_params_t))
{
    if (call_is_own)
        return;
    LOCKED(&level_zero_lock);
    submissions_collect(true);
    events_note(*call->phEventPool, EVENT_UNTIMED);
}

static void event_created(HOOK_PARAMETERS(ze_event_create_params_t))
{
    LOCKED(&level_zero_lock);
    if (result == ZE_RESULT_SUCCESS)
        events_note(**call->pphEvent, events_timing(*call->phEventPool));
}

static void counter_event_note(ze_event_handle_t event, const struct ze_flags_desc *description)
{
    LOCKED(&level_zero_lock);
    bool timed = description &&
                 description->flags & (ZE_COUNTER_DEVICE_TIMESTAMP | ZE_COUNTER_HOST_TIMESTAMP);
    events_note(event, timed ? EVENT_TIMED_COUNTER : EVENT_UNTIMED);
}

static void counter_event_created(HOOK_PARAMETERS(struct ze_counter_event_create))
{
    if (result == ZE_RESULT_SUCCESS)
        counter_event_note(**call->pphEvent, *call->pdesc);
}

/* The same function, as it was before it entered the specification. */
static ze_result_t (*real_counter_event_create)(ze_context_handle_t, ze_device_handle_t,
                                                const struct ze_flags_desc *, ze_event_handle_t *);

static ze_result_t counter_event_create(ze_context_handle_t context, ze_device_handle_t device,
                                        const struct ze_flags_desc *description,
                                        ze_event_handle_t *event)
{
    ze_result_t result = real_counter_event_create(context, device, description, event);
    if (result == ZE_RESULT_SUCCESS)
        counter_event_note(*event, description);
    return result;
}

static void extension_found(HOOK_PARAMETERS(ze_driver_get_extension_function_address_params_t))
{
    if (result != ZE_RESULT_SUCCESS)
        return;
    LOCKED(&level_zero_lock);
    extension_wrap(*call->pname, *call->pppFunctionAddress, "zexCounterBasedEventCreate2",
                   &real_counter_event_create, HOOK(counter_event_create));
    graphs_wrap_extension(*call->phDriver, *call->pname, *call->pppFunctionAddress);
}

static void event_resetting(HOOK_PARAMETERS(ze_event_host_reset_params_t))
{
    if (call_is_own)
        return;
    LOCKED(&level_zero_lock);
    if (events_timing(*call->phEvent) != EVENT_UNTIMED)
        submissions_end(*call->phEvent);
}

static void event_destroying(HOOK_PARAMETERS(ze_event_destroy_params_t))
{
    if (call_is_own)
        return;
    LOCKED(&level_zero_lock);
    if (events_timing(*call->phEvent) != EVENT_UNTIMED)
        submissions_end(*call->phEvent);
    events_note(*call->phEvent, EVENT_UNTIMED);
}

static void queue_waited(HOOK_PARAMETERS(void))
{
    gpureel_tracing_poll();
    LOCKED(&level_zero_lock);
    submissions_collect(result == ZE_RESULT_SUCCESS);
}

static void event_waited(HOOK_PARAMETERS(void))
{
    if (call_is_own)
        return;
    gpureel_tracing_poll();
    LOCKED(&level_zero_lock);
    submissions_collect(false);
}

void objects_register(zel_tracer_handle_t tracer)
{
    static const struct hook hooks[] = {
        {"CommandListCreate", NULL, HOOK(list_created)},
        {"CommandListCreateImmediate", NULL, HOOK(immediate_list_created)},
        {"CommandListDestroy", HOOK(list_destroying), NULL},
        {"CommandListHostSynchronize", NULL, HOOK(queue_waited)},
        {"CommandListReset", HOOK(list_resetting), NULL},
        {"CommandQueueSynchronize", NULL, HOOK(queue_waited)},
        {"ContextDestroy", HOOK(context_destroying), NULL},
        {"DeviceSynchronize", NULL, HOOK(queue_waited)},
        {"DriverGetExtensionFunctionAddress", NULL, HOOK(extension_found)},
        {"EventCounterBasedCreate", NULL, HOOK(counter_event_created)},
        {"EventCreate", NULL, HOOK(event_created)},
        {"EventDestroy", HOOK(event_destroying), NULL},
        {"EventHostReset", HOOK(event_resetting), NULL},
        {"EventHostSynchronize", NULL, HOOK(event_waited)},
        {"EventPoolCreate", HOOK(pool_creating), HOOK(pool_created)},
        {"EventPoolDestroy", HOOK(pool_destroying), NULL},
        {"EventQueryStatus", NULL, HOOK(event_waited)},
        {"FenceHostSynchronize", NULL, HOOK(queue_waited)},
        {"KernelCreate", NULL, HOOK(kernel_created)},
        {"KernelSetGroupSize", NULL, HOOK(kernel_sized)},
    };
    loader_register(tracer, hooks, COUNT_OF(hooks));
}
