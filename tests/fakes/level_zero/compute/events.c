/* Events and their pools. */
#include "tests/fakes/level_zero/compute/compute.h"

#define COUNTER_BASED_POOL 0x00020014
#define COUNTER_HOST_VISIBLE (1u << 2)
#define COUNTER_TIMESTAMP (1u << 4)

struct _ze_event_pool_handle_t {
    ze_event_pool_flags_t flags;
    bool counter_based;
    unsigned events;
};

static unsigned pooled_events;

void events_expect_none(void)
{
    EXPECT(pooled_events == 0);
}

static ze_result_t pool_create(UNUSED ze_context_handle_t context,
                               const ze_event_pool_desc_t *description,
                               UNUSED uint32_t device_count, UNUSED ze_device_handle_t *devices,
                               ze_event_pool_handle_t *pool)
{
    const unsigned exclusive = ZE_EVENT_POOL_FLAG_IPC | ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP;
    EXPECT(description->stype == ZE_STRUCTURE_TYPE_EVENT_POOL_DESC &&
           (description->flags & exclusive) != exclusive);
    NEW(*pool)->flags = description->flags;
    for (const ze_base_desc_t *next = description->pNext; next; next = next->pNext)
        (*pool)->counter_based |= (int)next->stype == COUNTER_BASED_POOL;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t pool_destroy(ze_event_pool_handle_t pool)
{
    EXPECT(pool->events == 0);
    return ZE_RESULT_SUCCESS;
}

TABLE(EventPool, event_pool)
{
    pDdiTable->pfnCreate = pool_create;
    pDdiTable->pfnDestroy = pool_destroy;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t event_create(ze_event_pool_handle_t pool, const ze_event_desc_t *description,
                                ze_event_handle_t *event)
{
    EXPECT(description->stype == ZE_STRUCTURE_TYPE_EVENT_DESC);
    *NEW(*event) =
        (struct _ze_event_handle_t){.pool = pool,
                                    .host_visible = pool->flags & ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                    .timed = pool->flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP,
                                    .counter_based = pool->counter_based,
                                    .signalled = pool->counter_based};
    pool->events++;
    pooled_events++;
    return ZE_RESULT_SUCCESS;
}

/* The description has its flags where a pool's has. */
static ze_result_t counter_event_create(UNUSED ze_context_handle_t context,
                                        UNUSED ze_device_handle_t device,
                                        const ze_event_pool_desc_t *description,
                                        ze_event_handle_t *event)
{
    *NEW(*event) =
        (struct _ze_event_handle_t){.host_visible = description->flags & COUNTER_HOST_VISIBLE,
                                    .timed = description->flags & COUNTER_TIMESTAMP,
                                    .counter_based = true,
                                    .signalled = true};
    return ZE_RESULT_SUCCESS;
}

void *events_extension(const char *name)
{
    return strcmp(name, "zexCounterBasedEventCreate2") == 0 ? (void *)counter_event_create : NULL;
}

static ze_result_t event_set(ze_event_handle_t event, bool signalled)
{
    EXPECT(!event->destroyed && !event->counter_based);
    event->signalled = signalled;
    return ZE_RESULT_SUCCESS;
}

static ze_result_t event_reset(ze_event_handle_t event)
{
    return event_set(event, false);
}

static ze_result_t event_signal(ze_event_handle_t event)
{
    return event_set(event, true);
}

static ze_result_t event_destroy(ze_event_handle_t event)
{
    EXPECT(!event->destroyed);
    event->destroyed = true;
    if (event->pool) {
        event->pool->events--;
        pooled_events--;
    }
    return ZE_RESULT_SUCCESS;
}

static ze_result_t event_status(ze_event_handle_t event)
{
    EXPECT(!event->destroyed);
    return event->signalled ? ZE_RESULT_SUCCESS : ZE_RESULT_NOT_READY;
}

static ze_result_t event_wait(ze_event_handle_t event, uint64_t timeout)
{
    if (timeout > 0 && !event->signalled)
        commands_run();
    EXPECT(event->signalled || timeout < UINT64_MAX);
    return event_status(event);
}

/* Intel's driver spins for a while on a counter-based event that no command has had. */
static ze_result_t event_timestamp(ze_event_handle_t event, ze_kernel_timestamp_result_t *result)
{
    EXPECT(event->timed && event->host_visible && (!event->counter_based || event->uses > 0));
    result->global = result->context = event->ticks;
    return event_status(event);
}

TABLE(Event, event)
{
    pDdiTable->pfnCreate = event_create;
    pDdiTable->pfnDestroy = event_destroy;
    pDdiTable->pfnHostReset = event_reset;
    pDdiTable->pfnHostSignal = event_signal;
    pDdiTable->pfnHostSynchronize = event_wait;
    pDdiTable->pfnQueryStatus = event_status;
    pDdiTable->pfnQueryKernelTimestamp = event_timestamp;
    LATER_SLOT(11, 15, counter_event_create);
    return ZE_RESULT_SUCCESS;
}
