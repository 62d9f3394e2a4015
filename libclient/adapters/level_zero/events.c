#include "libclient/adapters/level_zero/events.h"

#include "proto/base/array.h"
#include "proto/base/map.h"

#define EVENTS_PER_POOL 256
#define EVENTS_MAX 65536

/* One context's. */
struct stock {
    ARRAY_OF(ze_event_pool_handle_t) pools;
    ARRAY_OF(ze_event_handle_t) all, spare;
};

static struct map stocks;

/* By handle; an entry stays until a new object has the same one. */
static struct map timings;
static bool yes = true, no = false;

static struct stock *stock_get(ze_context_handle_t context)
{
    uint64_t key = (uintptr_t)context;
    return map_get(&stocks, key) ?: map_add_new(&stocks, key, sizeof(struct stock));
}

static bool stock_add_pool(struct stock *stock, ze_context_handle_t context)
{
    static const ze_event_pool_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                                     .flags = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP |
                                                              ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                                     .count = EVENTS_PER_POOL};
    ze_event_pool_handle_t pool;
    return ARRAY_RESERVE(&stock->pools, stock->pools.count + 1) == 0 &&
           ze.zeEventPoolCreate(context, &description, 0, NULL, &pool) == ZE_RESULT_SUCCESS &&
           ARRAY_PUSH(&stock->pools, pool) == 0;
}

static ze_event_handle_t stock_add_event(struct stock *stock, ze_context_handle_t context)
{
    size_t count = stock->all.count;
    if (count == EVENTS_MAX || ARRAY_RESERVE(&stock->all, count + 1) < 0 ||
        (count == stock->pools.count * EVENTS_PER_POOL && !stock_add_pool(stock, context)))
        return NULL;

    ze_event_handle_t event;
    ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                   .index = count % EVENTS_PER_POOL,
                                   .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    if (ze.zeEventCreate(stock->pools.items[count / EVENTS_PER_POOL], &description, &event) != 0)
        return NULL;
    stock->all.items[stock->all.count++] = event;
    return event;
}

ze_event_handle_t events_borrow(ze_context_handle_t context)
{
    struct stock *stock = stock_get(context);
    if (!stock)
        return NULL;
    return stock->spare.count > 0 ? stock->spare.items[--stock->spare.count]
                                  : stock_add_event(stock, context);
}

void events_return(ze_context_handle_t context, ze_event_handle_t event)
{
    struct stock *stock = stock_get(context);
    if (stock && ze.zeEventHostReset(event) == ZE_RESULT_SUCCESS)
        (void)ARRAY_PUSH(&stock->spare, event);
}

void events_forget(ze_context_handle_t context)
{
    struct stock *stock = map_get(&stocks, (uintptr_t)context);
    if (!stock)
        return;
    ARRAY_FOREACH(event, &stock->all)
        ze.zeEventDestroy(*event);
    ARRAY_FOREACH(pool, &stock->pools)
        ze.zeEventPoolDestroy(*pool);
    ARRAY_FREE(&stock->pools);
    ARRAY_FREE(&stock->all);
    ARRAY_FREE(&stock->spare);
}

void events_note(const void *handle, bool timed)
{
    (void)map_put(&timings, (uintptr_t)handle, timed ? &yes : &no);
}

bool events_are_timed(const void *handle)
{
    return map_get(&timings, (uintptr_t)handle) == &yes;
}

bool event_read(ze_event_handle_t event, ze_kernel_timestamp_data_t *ticks)
{
    ze_kernel_timestamp_result_t result;
    if (ze.zeEventQueryStatus(event) != ZE_RESULT_SUCCESS ||
        ze.zeEventQueryKernelTimestamp(event, &result) != ZE_RESULT_SUCCESS)
        return false;
    *ticks = result.global;
    return true;
}
