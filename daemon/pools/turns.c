#include "daemon/pools/turns.h"

#include "proto/pool.h"

int64_t turns_add(turn_array *turns, uint64_t tick, int64_t time)
{
    if (turns->count == POOL_REQUESTS)
        ARRAY_REMOVE(turns, 0, POOL_REQUESTS / 2);
    if (turns->count > 0 && tick < turns->items[turns->count - 1].tick)
        turns->count = 0;
    if (turns->count > 0)
        time = MAX(time, turns->items[turns->count - 1].time + 1);
    (void)ARRAY_PUSH(turns, (struct turn){tick, time});
    return time;
}

int64_t turns_confine(const turn_array *turns, uint64_t tick, int64_t time)
{
    size_t low = 0, high = turns->count;
    if (high > 0 && turns->items[high - 1].tick <= tick)
        low = high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (turns->items[middle].tick <= tick)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < turns->count)
        time = MIN(time, turns->items[low].time - 1);
    return MAX(time, low > 0 ? turns->items[low - 1].time : 0);
}

bool turns_are_before(const turn_array *turns, uint64_t tick, int64_t time)
{
    const struct turn *last = turns->count > 0 ? &turns->items[turns->count - 1] : NULL;
    return !last || (last->tick <= tick && last->time <= time);
}
