#include "libclient/adapters/level_zero/events.h"

#include "proto/base/array.h"
#include "proto/base/map.h"

#define EVENTS_PER_POOL 256
#define EVENTS_MAX 65536

/* The events that the adapter has made in one context. */
struct event_cache {
    ARRAY_OF(ze_event_pool_handle_t) pools;
    ARRAY_OF(ze_event_handle_t) all, spare;
};

static struct map event_caches;
ZEROED_AT_FORK(event_caches);

/* By handle; an entry stays until a new object has the same one. */
static struct map timings;
ZEROED_AT_FORK(timings);

static struct event_cache *event_cache_get(ze_context_handle_t context)
{
    uint64_t key = (uintptr_t)context;
    return map_get(&event_caches, key)
               ?: map_add_new(&event_caches, key, sizeof(struct event_cache));
}

static bool event_cache_add_pool(struct event_cache *cache, ze_context_handle_t context)
{
    static const ze_event_pool_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_POOL_DESC,
                                                     .flags = ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP |
                                                              ZE_EVENT_POOL_FLAG_HOST_VISIBLE,
                                                     .count = EVENTS_PER_POOL};
    ze_event_pool_handle_t pool;
    return ARRAY_RESERVE(&cache->pools, cache->pools.count + 1) == 0 &&
           ze.zeEventPoolCreate(context, &description, 0, NULL, &pool) == ZE_RESULT_SUCCESS &&
           ARRAY_PUSH(&cache->pools, pool) == 0;
}

static ze_event_handle_t event_cache_add_event(struct event_cache *cache,
                                               ze_context_handle_t context)
{
    size_t count = cache->all.count;
    if (count == EVENTS_MAX || ARRAY_RESERVE(&cache->all, count + 1) < 0 ||
        (count == cache->pools.count * EVENTS_PER_POOL && !event_cache_add_pool(cache, context)))
        return NULL;

    ze_event_handle_t event;
    ze_event_desc_t description = {.stype = ZE_STRUCTURE_TYPE_EVENT_DESC,
                                   .index = count % EVENTS_PER_POOL,
                                   .signal = ZE_EVENT_SCOPE_FLAG_HOST};
    if (ze.zeEventCreate(cache->pools.items[count / EVENTS_PER_POOL], &description, &event) != 0)
        return NULL;
    cache->all.items[cache->all.count++] = event;
    return event;
}

ze_event_handle_t events_borrow(ze_context_handle_t context)
{
    struct event_cache *cache = event_cache_get(context);
    if (!cache)
        return NULL;
    return cache->spare.count > 0 ? cache->spare.items[--cache->spare.count]
                                  : event_cache_add_event(cache, context);
}

void events_return(ze_context_handle_t context, ze_event_handle_t event)
{
    struct event_cache *cache = event_cache_get(context);
    if (cache && ze.zeEventHostReset(event) == ZE_RESULT_SUCCESS)
        (void)ARRAY_PUSH(&cache->spare, event);
}

static void event_cache_clear(struct event_cache *cache)
{
    ARRAY_FOREACH(event, &cache->all)
        ze.zeEventDestroy(*event);
    ARRAY_FOREACH(pool, &cache->pools)
        ze.zeEventPoolDestroy(*pool);
    ARRAY_FREE(&cache->pools);
    ARRAY_FREE(&cache->all);
    ARRAY_FREE(&cache->spare);
}

void events_forget(ze_context_handle_t context)
{
    struct event_cache *cache = map_get(&event_caches, (uintptr_t)context);
    if (cache)
        event_cache_clear(cache);
}

void events_forget_unused(void)
{
    for (size_t i = 0; i < event_caches.capacity; i++) {
        struct event_cache *cache = event_caches.entries[i].value;
        if (cache && cache->spare.count == cache->all.count)
            event_cache_clear(cache);
    }
}

void events_note(const void *handle, enum event_timing timing)
{
    uint64_t key = (uintptr_t)handle;
    enum event_timing *known = map_get(&timings, key) ?: map_add_new(&timings, key, sizeof(*known));
    if (known)
        *known = timing;
}

enum event_timing events_timing(const void *handle)
{
    const enum event_timing *known = map_get(&timings, (uintptr_t)handle);
    return known ? *known : EVENT_UNTIMED;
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
