#include "libclient/adapters/kernels/launches.h"

#include "proto/base/lock.h"

static struct numbered_launch *launches_at(struct launches *launches, uint64_t place)
{
    return &launches->entries[place % LAUNCHES_MAX];
}

static uint64_t launches_oldest(const struct launches *launches)
{
    return launches->added > LAUNCHES_MAX ? launches->added - LAUNCHES_MAX : 0;
}

static bool number_precedes(uint32_t a, uint32_t b)
{
    return (int32_t)(a - b) < 0;
}

void launches_add(struct launches *launches, uint32_t number, const struct launch *launch)
{
    pthread_mutex_lock(&launches->lock);
    uint64_t place = launches->added++;
    struct launch evicted = launches_at(launches, place)->launch;
    for (; place > launches_oldest(launches) &&
           number_precedes(number, launches_at(launches, place - 1)->number);
         place--)
        *launches_at(launches, place) = *launches_at(launches, place - 1);
    *launches_at(launches, place) = (struct numbered_launch){number, *launch};
    pthread_mutex_unlock(&launches->lock);
    if (evicted.awaited)
        gpureel_tracing_drop(&evicted);
}

bool launches_take(struct launches *launches, uint32_t number, struct launch *launch)
{
    LOCKED(&launches->lock);
    uint64_t low = launches_oldest(launches), high = launches->added;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (number_precedes(launches_at(launches, middle)->number, number))
            low = middle + 1;
        else
            high = middle;
    }
    struct numbered_launch *entry = launches_at(launches, low);
    bool found = low < launches->added && entry->number == number;
    if (found) {
        *launch = entry->launch;
        entry->launch.awaited = false;
    }
    return found;
}
