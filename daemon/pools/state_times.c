#include "daemon/pools/state_times.h"

#include "proto/pool.h"

int64_t state_times_add(state_time_array *state_times, uint64_t tick, int64_t time)
{
    if (state_times->count == POOL_REQUESTS)
        ARRAY_REMOVE(state_times, 0, POOL_REQUESTS / 2);
    if (state_times->count > 0 && tick < state_times->items[state_times->count - 1].tick)
        state_times->count = 0;
    if (state_times->count > 0)
        time = MAX(time, state_times->items[state_times->count - 1].time + 1);
    (void)ARRAY_PUSH(state_times, (struct state_time){tick, time});
    return time;
}

int64_t state_times_confine(const state_time_array *state_times, uint64_t tick, int64_t time)
{
    size_t low = 0, high = state_times->count;
    if (high > 0 && state_times->items[high - 1].tick <= tick)
        low = high;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (state_times->items[middle].tick <= tick)
            low = middle + 1;
        else
            high = middle;
    }
    if (low < state_times->count)
        time = MIN(time, state_times->items[low].time - 1);
    return MAX(time, low > 0 ? state_times->items[low - 1].time : 0);
}

bool state_times_are_before(const state_time_array *state_times, uint64_t tick, int64_t time)
{
    const struct state_time *last =
        state_times->count > 0 ? &state_times->items[state_times->count - 1] : NULL;
    return !last || (last->tick <= tick && last->time <= time);
}
