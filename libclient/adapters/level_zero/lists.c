#include "libclient/adapters/level_zero/lists.h"

#include "libclient/adapters/kernels/tracer.h"
#include "libclient/adapters/level_zero/events.h"
#include "proto/base/cleanup.h"
#include "proto/base/map.h"
#include "proto/base/text.h"

static struct map lists; /* by handle; an entry is used again by a new list with the same one */
static struct map names; /* by hash, since a kernel may be destroyed before it is reported */
ZEROED_AT_FORK(lists);
ZEROED_AT_FORK(names);

struct level_zero_kernel {
    const char *name; /* NULL until its first launch */
    uint32_t block[3];
};

static struct map kernels; /* by handle, as `lists` */
ZEROED_AT_FORK(kernels);

void lists_add(ze_command_list_handle_t handle, struct command_list list)
{
    uint64_t key = (uintptr_t)handle;
    struct command_list *entry = map_get(&lists, key) ?: map_add_new(&lists, key, sizeof(*entry));
    if (!entry)
        return;
    ARRAY_FREE(&entry->commands);
    *entry = list;
    entry->next_id = NO_COMMAND_ID;
}

struct command_list *lists_find(ze_command_list_handle_t handle)
{
    struct command_list *list = map_get(&lists, (uintptr_t)handle);
    return list && list->context ? list : NULL;
}

void list_clear(struct command_list *list)
{
    ARRAY_FOREACH(command, &list->commands)
        if (command->own)
            events_return(list->context, command->event);
    ARRAY_FREE(&list->commands);
}

void lists_forget(ze_context_handle_t context)
{
    for (size_t i = 0; i < lists.capacity; i++) {
        struct command_list *list = lists.entries[i].value;
        if (list && list->context == context) {
            ARRAY_FREE(&list->commands);
            list->context = NULL;
        }
    }
}

static const char *kernel_name(ze_kernel_handle_t kernel)
{
    size_t size = 0;
    if (!kernel || ze.zeKernelGetName(kernel, &size, NULL) != ZE_RESULT_SUCCESS)
        return NULL;
    AUTO_FREE char *name = calloc(1, size + 1);
    if (!name || ze.zeKernelGetName(kernel, &size, name) != ZE_RESULT_SUCCESS)
        return NULL;

    uint64_t hash = text_hash(name, strlen(name));
    const char *known = map_get(&names, hash);
    if (!known && map_put(&names, hash, name) == 0)
        known = TAKE(name);
    return symbol_name(known);
}

static struct level_zero_kernel *kernel_get(ze_kernel_handle_t handle)
{
    uint64_t key = (uintptr_t)handle;
    return map_get(&kernels, key) ?: map_add_new(&kernels, key, sizeof(struct level_zero_kernel));
}

void kernels_add(ze_kernel_handle_t handle)
{
    struct level_zero_kernel *kernel = map_get(&kernels, (uintptr_t)handle);
    if (kernel)
        *kernel = (struct level_zero_kernel){0};
}

void kernel_set_block(ze_kernel_handle_t handle, const uint32_t block[static 3])
{
    struct level_zero_kernel *kernel = kernel_get(handle);
    if (kernel)
        memcpy(kernel->block, block, sizeof(kernel->block));
}

struct level_zero_command command_of_kernel(ze_kernel_handle_t handle, const ze_group_count_t *grid)
{
    struct level_zero_kernel *kernel = kernel_get(handle);
    if (!kernel)
        return (struct level_zero_command){0};

    kernel->name = kernel->name ?: kernel_name(handle);
    struct level_zero_command command = {.name = kernel->name,
                                         .is_filtered = !tracer_wants_kernel(kernel->name)};
    if (grid && kernel->block[0] > 0)
        command.shape =
            (struct kernel_shape){{grid->groupCountX, grid->groupCountY, grid->groupCountZ},
                                  {kernel->block[0], kernel->block[1], kernel->block[2]}};
    return command;
}

/* The driver's own host memory is pinned, and memory that it does not know is pageable. Shared
 * memory moves between host and device, and so is neither. */
static int8_t memory_is_pinned(ze_memory_type_t type)
{
    return (int8_t)(type == ZE_MEMORY_TYPE_HOST      ? 1
                    : type == ZE_MEMORY_TYPE_UNKNOWN ? 0
                                                     : TRANSFER_UNKNOWN);
}

/* Gives no type of Level Zero's if the driver does not answer. */
static ze_memory_type_t memory_type(const struct command_list *list, const void *address)
{
    ze_memory_allocation_properties_t properties = {
        .stype = ZE_STRUCTURE_TYPE_MEMORY_ALLOCATION_PROPERTIES};
    return ze.zeMemGetAllocProperties(list->context, address, &properties, NULL) ==
                   ZE_RESULT_SUCCESS
               ? properties.type
               : ZE_MEMORY_TYPE_FORCE_UINT32;
}

struct level_zero_command command_of_copy(const struct command_list *list, const void *destination,
                                          const void *source, int64_t bytes)
{
    ze_memory_type_t from = memory_type(list, source), to = memory_type(list, destination);
    struct level_zero_command copy = command_of_transfer(COPY_OF_UNKNOWN_KIND, bytes);
    if (from == ZE_MEMORY_TYPE_DEVICE) {
        copy.name = to == ZE_MEMORY_TYPE_DEVICE ? COPY_ON_DEVICE : COPY_TO_HOST;
        copy.transfer.pinned = memory_is_pinned(to);
    } else if (to == ZE_MEMORY_TYPE_DEVICE) {
        copy.name = COPY_TO_DEVICE;
        copy.transfer.pinned = memory_is_pinned(from);
    }
    return copy;
}

struct level_zero_command command_of_transfer(const char *name, int64_t bytes)
{
    return (struct level_zero_command){
        .name = name, .is_copy = true, .transfer = {bytes, TRANSFER_UNKNOWN}};
}
