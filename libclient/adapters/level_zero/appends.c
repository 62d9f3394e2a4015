/* The hooks that time commands. A command in an immediate list is launched when it is appended, and
 * one in any other list, or in a graph, each time that this is executed. */
#include "libclient/adapters/level_zero/events.h"
#include "libclient/adapters/level_zero/graphs.h"
#include "libclient/adapters/level_zero/newer_api.h"
#include "libclient/adapters/level_zero/submissions.h"

/* A command, during the application's call that appends it. */
struct append {
    struct submission submission;
    ze_command_list_handle_t handle;
    ze_event_handle_t displaced; /* the application's event, if the command signals ours instead */
};

/* Whether a command's times are read from the application's own event. They must be if the
 * application may read them too. An event in a list that is executed later may be reset by the
 * device before anyone has seen it. */
static bool event_serves(ze_event_handle_t event, bool is_deferred)
{
    enum event_timing timing = events_timing(event);
    return timing != EVENT_UNTIMED && !(timing == EVENT_TIMED_FOR_US && is_deferred);
}

/* A list that is built while paused may be executed later, so its commands always get events. So
 * do all commands while a graph is being captured, which any immediate list can join. */
static struct append *append_prepare(ze_command_list_handle_t handle, struct command_list *list,
                                     ze_event_handle_t *signal, struct level_zero_command command)
{
    bool is_deferred = !list->immediate || graphs_are_capturing();
    bool must_keep_event = list->next_event_may_change;
    command.device = list->device;
    command.id = list->next_id;
    list->next_id = NO_COMMAND_ID;
    list->next_event_may_change = false;

    submissions_collect(false);
    submissions_yield_event(*signal);
    AUTO_FREE struct append *append = malloc(sizeof(*append));
    if (!append || (command.is_filtered && command.id == NO_COMMAND_ID))
        return NULL;

    command.event = !must_keep_event && event_serves(*signal, is_deferred) ? *signal : NULL;
    *append = (struct append){{command, list, .queue = queue_number(handle)}, handle, NULL};
    if (list->immediate && !submission_prepare(&append->submission) && !is_deferred)
        return NULL;

    ze_event_handle_t own = command.event || must_keep_event ? NULL : events_borrow(list->context);
    if (own) {
        append->displaced = *signal;
        append->submission.command.event = *signal = own;
        append->submission.command.own = true;
    }
    return TAKE(append);
}

/* Has the list signal the application's event once the command has finished. The barrier does not
 * wait for our event, which may be reset as soon as it is signalled. */
static void append_restore_signal(const struct append *append)
{
    if (append->submission.list->in_order)
        ze.zeCommandListAppendSignalEvent(append->handle, append->displaced);
    else
        ze.zeCommandListAppendBarrier(append->handle, append->displaced, 0, NULL);
}

static void appended(HOOK_PARAMETERS(void))
{
    AUTO_FREE struct append *append = *note;
    if (!append)
        return;
    if (result == ZE_RESULT_SUCCESS && append->displaced)
        append_restore_signal(append);

    LOCKED(&level_zero_lock);
    const struct submission *submission = &append->submission;
    struct command_list *list = submission->list;
    if (result != ZE_RESULT_SUCCESS) {
        if (submission->command.own)
            events_return(list->context, submission->command.event);
    } else if (!list->immediate) {
        (void)ARRAY_PUSH(&list->commands, submission->command);
    } else if (!graphs_capture(append->handle, &submission->command)) {
        submissions_add(submission);
    }
}

/* A depth of 0 stands for a copy in two dimensions. */
static int64_t region_bytes(const ze_copy_region_t *region)
{
    return region ? (int64_t)((uint64_t)region->width * region->height * (region->depth ?: 1))
                  : TRANSFER_UNKNOWN;
}

static struct level_zero_command command_of_arguments(const struct ze_launch_with_arguments *call)
{
    kernel_set_block(*call->phKernel, call->pgroupSizes);
    return command_of_kernel(*call->phKernel, call->pgroupCounts);
}

#define OF(kind) ze_command_list_append_##kind##_params_t
#define KERNEL(grid) command_of_kernel(*call->phKernel, grid)
#define COPY(bytes) command_of_copy(list, *call->pdstptr, *call->psrcptr, (int64_t)(bytes))
#define FILL command_of_transfer(COPY_FILL, (int64_t)*call->psize)
#define IMAGE(name) command_of_transfer(name, TRANSFER_UNKNOWN)

/* Each has its function, the type of its arguments, and its command by `call` and `list`. */
#define COMMANDS(X)                                                                                \
    X(LaunchKernel, OF(launch_kernel), KERNEL(*call->ppLaunchFuncArgs))                            \
    X(LaunchCooperativeKernel, OF(launch_cooperative_kernel), KERNEL(*call->ppLaunchFuncArgs))     \
    X(LaunchKernelIndirect, OF(launch_kernel_indirect), KERNEL(NULL))                              \
    X(LaunchKernelWithArguments, struct ze_launch_with_arguments, command_of_arguments(call))      \
    X(LaunchKernelWithParameters, struct ze_launch_with_parameters, KERNEL(*call->ppGroupCounts))  \
    X(LaunchMultipleKernelsIndirect, OF(launch_multiple_kernels_indirect),                         \
      (struct level_zero_command){.name = "(several kernels)"})                                    \
    X(MemoryCopy, OF(memory_copy), COPY(*call->psize))                                             \
    X(MemoryCopyFromContext, OF(memory_copy_from_context), COPY(*call->psize))                     \
    X(MemoryCopyRegion, OF(memory_copy_region), COPY(region_bytes(*call->psrcRegion)))             \
    X(MemoryCopyWithParameters, struct ze_copy_with_parameters, COPY(*call->psize))                \
    X(MemoryFill, OF(memory_fill), FILL)                                                           \
    X(MemoryFillWithParameters, struct ze_fill_with_parameters, FILL)                              \
    X(ImageCopy, OF(image_copy), IMAGE(COPY_ON_DEVICE))                                            \
    X(ImageCopyRegion, OF(image_copy_region), IMAGE(COPY_ON_DEVICE))                               \
    X(ImageCopyFromMemory, OF(image_copy_from_memory), IMAGE(COPY_OF_UNKNOWN_KIND))                \
    X(ImageCopyFromMemoryExt, OF(image_copy_from_memory_ext), IMAGE(COPY_OF_UNKNOWN_KIND))         \
    X(ImageCopyToMemory, OF(image_copy_to_memory), IMAGE(COPY_OF_UNKNOWN_KIND))                    \
    X(ImageCopyToMemoryExt, OF(image_copy_to_memory_ext), IMAGE(COPY_OF_UNKNOWN_KIND))

#define DEFINE_APPENDING(function, Call, command)                                                  \
    static void appending_##function(HOOK_PARAMETERS(Call))                                        \
    {                                                                                              \
        LOCKED(&level_zero_lock);                                                                  \
        struct command_list *list = lists_find(*call->phCommandList);                              \
        *note = list ? append_prepare(*call->phCommandList, list, call->phSignalEvent, command)    \
                     : NULL;                                                                       \
    }

COMMANDS(DEFINE_APPENDING)

/* These are not timed, but overwrite the times in the event that they signal. */
#define OTHERS(X)                                                                                  \
    X(Barrier, OF(barrier), phSignalEvent)                                                         \
    X(HostFunction, struct ze_append_host_function, phSignalEvent)                                 \
    X(MemoryRangesBarrier, OF(memory_ranges_barrier), phSignalEvent)                               \
    X(QueryKernelTimestamps, OF(query_kernel_timestamps), phSignalEvent)                           \
    X(SignalEvent, OF(signal_event), phEvent)                                                      \
    X(WriteGlobalTimestamp, OF(write_global_timestamp), phSignalEvent)

#define DEFINE_SIGNALLING(function, Call, event)                                                   \
    static void appending_##function(HOOK_PARAMETERS(Call))                                        \
    {                                                                                              \
        LOCKED(&level_zero_lock);                                                                  \
        submissions_yield_event(*call->event);                                                     \
    }

OTHERS(DEFINE_SIGNALLING)

static submission_array *lists_prepare(const void *queue, ze_command_list_handle_t *handles,
                                       uint32_t count, ze_event_handle_t signal)
{
    LOCKED(&level_zero_lock);
    submissions_collect(true);
    submissions_yield_event(signal);
    submission_array *prepared = calloc(1, sizeof(*prepared));
    for (uint32_t i = 0; prepared && handles && i < count; i++)
        submissions_prepare_list(lists_find(handles[i]), queue, prepared);
    return prepared;
}

static void executing(HOOK_PARAMETERS(ze_command_queue_execute_command_lists_params_t))
{
    *note =
        lists_prepare(*call->phCommandQueue, *call->pphCommandLists, *call->pnumCommandLists, NULL);
}

static void appending_lists(HOOK_PARAMETERS(struct ze_append_lists))
{
    *note = lists_prepare(*call->phCommandListImmediate, *call->pphCommandLists,
                          *call->pnumCommandLists, *call->phSignalEvent);
}

static void appending_lists_with(HOOK_PARAMETERS(struct ze_append_lists_with_parameters))
{
    *note = lists_prepare(*call->phCommandListImmediate, *call->pphCommandLists,
                          *call->pnumCommandLists, *call->phSignalEvent);
}

static void executed(HOOK_PARAMETERS(void))
{
    AUTO_FREE submission_array *prepared = *note;
    LOCKED(&level_zero_lock);
    if (prepared)
        submissions_add_prepared(prepared, result);
}

/* The next command will be mutable. No flags stand for all. */
static void list_expect_id(ze_command_list_handle_t handle, const struct ze_flags_desc *description,
                           uint64_t id)
{
    LOCKED(&level_zero_lock);
    struct command_list *list = lists_find(handle);
    if (!list)
        return;
    list->next_id = id;
    list->next_event_may_change =
        !description->flags || description->flags & ZE_MUTABLE_SIGNAL_EVENT;
}

static void id_given(HOOK_PARAMETERS(struct ze_next_command_id))
{
    if (result == ZE_RESULT_SUCCESS)
        list_expect_id(*call->phCommandList, *call->pdesc, **call->ppCommandId);
}

static void id_given_with_kernels(HOOK_PARAMETERS(struct ze_next_command_id_with_kernels))
{
    if (result == ZE_RESULT_SUCCESS)
        list_expect_id(*call->phCommandList, *call->pdesc, **call->ppCommandId);
}

/* The update may have changed the shape of any mutable command. */
static void commands_updated(HOOK_PARAMETERS(struct ze_update_commands))
{
    LOCKED(&level_zero_lock);
    struct command_list *list = lists_find(*call->phCommandList);
    if (!list)
        return;
    ARRAY_FOREACH(command, &list->commands)
        if (command->id != NO_COMMAND_ID)
            command->shape = (struct kernel_shape){0};
}

static void kernels_updated(HOOK_PARAMETERS(struct ze_update_kernels))
{
    LOCKED(&level_zero_lock);
    struct command_list *list = lists_find(*call->phCommandList);
    for (uint32_t i = 0; list && result == ZE_RESULT_SUCCESS && i < *call->pnumKernels; i++) {
        struct level_zero_command kernel = command_of_kernel((*call->pphKernels)[i], NULL);
        ARRAY_FOREACH(command, &list->commands)
            if (command->id == (*call->ppCommandId)[i]) {
                command->name = kernel.name;
                command->is_filtered = kernel.is_filtered;
                command->shape = kernel.shape;
            }
    }
}

void appends_register(zel_tracer_handle_t tracer)
{
#define COMMAND_HOOK(function, ...)                                                                \
    {"CommandListAppend" #function, HOOK(appending_##function), HOOK(appended)},
#define OTHER_HOOK(function, ...) {"CommandListAppend" #function, HOOK(appending_##function), NULL},
    static const struct hook hooks[] = {
        {"CommandListGetNextCommandIdExp", NULL, HOOK(id_given)},
        {"CommandListGetNextCommandIdWithKernelsExp", NULL, HOOK(id_given_with_kernels)},
        {"CommandListImmediateAppendCommandListsExp", HOOK(appending_lists), HOOK(executed)},
        {"CommandListImmediateAppendCommandListsWithParameters", HOOK(appending_lists_with),
         HOOK(executed)},
        {"CommandListUpdateMutableCommandKernelsExp", NULL, HOOK(kernels_updated)},
        {"CommandListUpdateMutableCommandsExp", NULL, HOOK(commands_updated)},
        {"CommandQueueExecuteCommandLists", HOOK(executing), HOOK(executed)},
        COMMANDS(COMMAND_HOOK) OTHERS(OTHER_HOOK)};
    loader_register(tracer, hooks, COUNT_OF(hooks));
}
