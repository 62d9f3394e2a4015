/* Contexts and their memory, all of which is the host's. */
#include "tests/fakes/level_zero/compute/compute.h"

#define ALIGNMENT (2 << 20)

static struct allocation {
    struct allocation *next;
    char *start;
    size_t size;
    ze_memory_type_t type;
    ze_device_handle_t device;
} * allocations;

static unsigned context_count;

static ze_result_t context_create(UNUSED ze_driver_handle_t driver,
                                  UNUSED const ze_context_desc_t *description,
                                  ze_context_handle_t *context)
{
    *context = malloc(1);
    context_count++;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t context_destroy(UNUSED ze_context_handle_t context)
{
    if (--context_count == 0)
        events_expect_none();
    return ZE_RESULT_SUCCESS;
}

TABLE(Context, context)
{
    pDdiTable->pfnCreate = context_create;
    pDdiTable->pfnDestroy = context_destroy;
    pDdiTable->pfnMakeMemoryResident = SUCCEED;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t memory_allocate(ze_memory_type_t type, size_t size, ze_device_handle_t device,
                                   void **address)
{
    struct allocation *next = allocations;
    EXPECT(posix_memalign(address, ALIGNMENT, size) == 0);
    *NEW(allocations) = (struct allocation){next, *address, size, type, device};
    return ZE_RESULT_SUCCESS;
}

static ze_result_t memory_on_device(UNUSED ze_context_handle_t context,
                                    UNUSED const ze_device_mem_alloc_desc_t *description,
                                    size_t size, UNUSED size_t alignment, ze_device_handle_t device,
                                    void **address)
{
    return memory_allocate(ZE_MEMORY_TYPE_DEVICE, size, device, address);
}

static ze_result_t memory_on_host(UNUSED ze_context_handle_t context,
                                  UNUSED const ze_host_mem_alloc_desc_t *description, size_t size,
                                  UNUSED size_t alignment, void **address)
{
    return memory_allocate(ZE_MEMORY_TYPE_HOST, size, NULL, address);
}

static ze_result_t memory_shared(UNUSED ze_context_handle_t context,
                                 UNUSED const ze_device_mem_alloc_desc_t *on_device,
                                 UNUSED const ze_host_mem_alloc_desc_t *on_host, size_t size,
                                 UNUSED size_t alignment, ze_device_handle_t device, void **address)
{
    return memory_allocate(ZE_MEMORY_TYPE_SHARED, size, device, address);
}

static ze_result_t memory_properties(UNUSED ze_context_handle_t context, const void *address,
                                     ze_memory_allocation_properties_t *properties,
                                     ze_device_handle_t *device)
{
    const struct allocation *found = allocations;
    while (found && (uintptr_t)address - (uintptr_t)found->start >= found->size)
        found = found->next;
    properties->type = found ? found->type : ZE_MEMORY_TYPE_UNKNOWN;
    properties->pageSize = ALIGNMENT;
    if (device)
        *device = found ? found->device : NULL;
    return ZE_RESULT_SUCCESS;
}

TABLE(Mem, mem)
{
    pDdiTable->pfnAllocDevice = memory_on_device;
    pDdiTable->pfnAllocHost = memory_on_host;
    pDdiTable->pfnAllocShared = memory_shared;
    pDdiTable->pfnFree = SUCCEED;
    pDdiTable->pfnGetAllocProperties = memory_properties;
    return ZE_RESULT_SUCCESS;
}
