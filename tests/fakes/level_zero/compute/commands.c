/* Lists, queues and fences. */
#include "tests/fakes/level_zero/compute/compute.h"
#include "tests/fakes/pretend_kernel.h"

#define QUEUE_FLAG_IN_ORDER (1u << 1)
#define LIST_FLAG_IN_ORDER (1u << 3)

#define WAITS uint32_t wait_count, ze_event_handle_t *waits

static struct commands submitted;

static void commands_add(struct commands *commands, struct command command)
{
    if ((commands->count & (commands->count - 1)) == 0)
        commands->items = realloc(commands->items, (2 * commands->count + 1) * sizeof(command));
    commands->items[commands->count++] = command;
}

static void command_submit(struct command command)
{
    if (command.event && command.event->counter_based) {
        command.event->signalled = false;
        command.use = ++command.event->uses;
    }
    commands_add(&submitted, command);
}

void commands_submit(const struct commands *commands)
{
    for (size_t i = 0; i < commands->count; i++)
        command_submit(commands->items[i]);
}

static void command_run(const struct command *command)
{
    for (uint32_t i = 0; i < command->wait_count; i++)
        EXPECT(command->waits[i]->signalled || command->waits[i]->counter_based);
    uint64_t start = device_ticks();
    pretend_to_run(command->kernel ? command->kernel->name : NULL);
    ze_event_handle_t event = command->event;
    if (!event || command->use != event->uses)
        return;
    EXPECT(!event->destroyed || event->counter_based);
    event->signalled = !command->resets;
    event->ticks = (ze_kernel_timestamp_data_t){(uint32_t)start, (uint32_t)device_ticks()};
}

ze_result_t commands_run(void)
{
    for (size_t i = 0; i < submitted.count; i++)
        command_run(&submitted.items[i]);
    submitted.count = 0;
    return ZE_RESULT_SUCCESS;
}

/* A list joins a capture by waiting for one of its events. */
static ze_result_t list_add(ze_command_list_handle_t list, struct command command)
{
    if (command.event && command.event->counter_based && (!list->in_order || command.resets))
        return ZE_RESULT_ERROR_INVALID_ARGUMENT;
    for (uint32_t i = 0; i < command.wait_count; i++)
        list->capturer = list->capturer ?: command.waits[i]->capturer;
    if (list->capturer && !list->capturer->capturer)
        list->capturer = NULL;
    if (command.event)
        command.event->capturer = list->capturer;

    if (list->immediate && !list->capturer)
        command_submit(command);
    else
        commands_add(&(list->capturer ?: list)->commands, command);
    return ZE_RESULT_SUCCESS;
}

ze_result_t list_append(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                        ze_event_handle_t event, WAITS)
{
    struct command command = {kernel, event, .wait_count = wait_count};
    if (wait_count > 0)
        command.waits =
            memcpy(calloc(wait_count, sizeof(void *)), waits, wait_count * sizeof(void *));
    return list_add(list, command);
}

static ze_result_t queue_create(UNUSED ze_context_handle_t context,
                                UNUSED ze_device_handle_t device,
                                UNUSED const ze_command_queue_desc_t *description,
                                ze_command_queue_handle_t *queue)
{
    *queue = malloc(1);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t queue_execute(UNUSED ze_command_queue_handle_t queue, uint32_t count,
                                 ze_command_list_handle_t *lists, UNUSED ze_fence_handle_t fence)
{
    for (uint32_t i = 0; i < count; i++)
        commands_submit(&lists[i]->commands);
    return ZE_RESULT_SUCCESS;
}

TABLE(CommandQueue, command_queue)
{
    pDdiTable->pfnCreate = queue_create;
    pDdiTable->pfnDestroy = SUCCEED;
    pDdiTable->pfnExecuteCommandLists = queue_execute;
    pDdiTable->pfnSynchronize = (void *)commands_run;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t fence_create(UNUSED ze_command_queue_handle_t queue,
                                UNUSED const ze_fence_desc_t *description, ze_fence_handle_t *fence)
{
    *fence = malloc(1);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t fence_status(UNUSED ze_fence_handle_t fence)
{
    return submitted.count > 0 ? ZE_RESULT_NOT_READY : ZE_RESULT_SUCCESS;
}

TABLE(Fence, fence)
{
    pDdiTable->pfnCreate = fence_create;
    pDdiTable->pfnDestroy = pDdiTable->pfnReset = SUCCEED;
    pDdiTable->pfnHostSynchronize = (void *)commands_run;
    pDdiTable->pfnQueryStatus = fence_status;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t list_create(UNUSED ze_context_handle_t context, UNUSED ze_device_handle_t device,
                               const ze_command_list_desc_t *description,
                               ze_command_list_handle_t *list)
{
    NEW(*list)->in_order = description->flags & LIST_FLAG_IN_ORDER;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t list_create_immediate(UNUSED ze_context_handle_t context,
                                         UNUSED ze_device_handle_t device,
                                         const ze_command_queue_desc_t *description,
                                         ze_command_list_handle_t *list)
{
    NEW(*list)->in_order = description->flags & QUEUE_FLAG_IN_ORDER;
    (*list)->immediate = true;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t list_reset(ze_command_list_handle_t list)
{
    list->commands.count = 0;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t list_launch(ze_command_list_handle_t list, ze_kernel_handle_t kernel,
                               UNUSED const ze_group_count_t *groups, ze_event_handle_t event,
                               WAITS)
{
    EXPECT(!kernel || kernel->has_size);
    return kernel ? list_append(list, kernel, event, wait_count, waits)
                  : ZE_RESULT_ERROR_INVALID_NULL_HANDLE;
}

static ze_result_t list_launch_with_parameters(ze_command_list_handle_t list,
                                               ze_kernel_handle_t kernel,
                                               const ze_group_count_t *groups,
                                               UNUSED const void *next, ze_event_handle_t event,
                                               WAITS)
{
    return list_launch(list, kernel, groups, event, wait_count, waits);
}

/* The group's size is a structure of the same three numbers. */
static ze_result_t list_launch_with_arguments(ze_command_list_handle_t list,
                                              ze_kernel_handle_t kernel,
                                              UNUSED ze_group_count_t groups,
                                              UNUSED ze_group_count_t size, UNUSED void **arguments,
                                              UNUSED const void *next, ze_event_handle_t event,
                                              WAITS)
{
    return list_append(list, kernel, event, wait_count, waits);
}

static ze_result_t list_copy(ze_command_list_handle_t list, UNUSED void *to,
                             UNUSED const void *from, UNUSED size_t size, ze_event_handle_t event,
                             WAITS)
{
    return list_append(list, NULL, event, wait_count, waits);
}

static ze_result_t list_fill(ze_command_list_handle_t list, UNUSED void *to,
                             UNUSED const void *pattern, UNUSED size_t pattern_size,
                             UNUSED size_t size, ze_event_handle_t event, WAITS)
{
    return list_append(list, NULL, event, wait_count, waits);
}

static ze_result_t list_barrier(ze_command_list_handle_t list, ze_event_handle_t event, WAITS)
{
    return list_append(list, NULL, event, wait_count, waits);
}

static ze_result_t list_signal(ze_command_list_handle_t list, ze_event_handle_t event)
{
    return list_append(list, NULL, event, 0, NULL);
}

static ze_result_t list_wait(ze_command_list_handle_t list, WAITS)
{
    return list_append(list, NULL, NULL, wait_count, waits);
}

static ze_result_t list_reset_event(ze_command_list_handle_t list, ze_event_handle_t event)
{
    return list_add(list, (struct command){.event = event, .resets = true});
}

TABLE(CommandList, command_list)
{
    pDdiTable->pfnCreate = list_create;
    pDdiTable->pfnCreateImmediate = list_create_immediate;
    pDdiTable->pfnClose = SUCCEED;
    pDdiTable->pfnReset = pDdiTable->pfnDestroy = list_reset;
    pDdiTable->pfnAppendLaunchKernel = pDdiTable->pfnAppendLaunchCooperativeKernel = list_launch;
    pDdiTable->pfnAppendMemoryCopy = list_copy;
    pDdiTable->pfnAppendMemoryFill = list_fill;
    pDdiTable->pfnAppendBarrier = list_barrier;
    pDdiTable->pfnAppendSignalEvent = list_signal;
    pDdiTable->pfnAppendWaitOnEvents = list_wait;
    pDdiTable->pfnAppendEventReset = list_reset_event;
    LATER_SLOT(28, 6, commands_run);
    LATER_SLOT(36, 14, list_launch_with_parameters);
    LATER_SLOT(37, 14, list_launch_with_arguments);
    graphs_fill_list_table(version, pDdiTable);
    return ZE_RESULT_SUCCESS;
}

static ze_result_t list_append_lists(ze_command_list_handle_t list, uint32_t count,
                                     ze_command_list_handle_t *lists, ze_event_handle_t event,
                                     WAITS)
{
    EXPECT(list->immediate);
    list_wait(list, wait_count, waits);
    queue_execute(NULL, count, lists, NULL);
    return list_signal(list, event);
}

/* A mutable command's id is one more than its place in its list. */
static ze_result_t list_next_id(ze_command_list_handle_t list, UNUSED const void *description,
                                UNUSED uint32_t count, UNUSED ze_kernel_handle_t *kernels,
                                uint64_t *id)
{
    *id = list->commands.count + 1;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t list_update_kernels(ze_command_list_handle_t list, uint32_t count,
                                       const uint64_t *ids, ze_kernel_handle_t *kernels)
{
    for (uint32_t i = 0; i < count; i++)
        list->commands.items[ids[i] - 1].kernel = kernels[i];
    return ZE_RESULT_SUCCESS;
}

LATER_TABLE(CommandListExp)
{
    LATER_SLOT(1, 9, list_append_lists);
    LATER_SLOT(3, 9, SUCCEED);
    LATER_SLOT(6, 10, list_next_id);
    LATER_SLOT(7, 10, list_update_kernels);
    return ZE_RESULT_SUCCESS;
}
