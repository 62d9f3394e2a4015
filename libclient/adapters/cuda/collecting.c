#include "libclient/adapters/cuda/collecting.h"

#include <pthread.h>
#include <stdatomic.h>

#include "libclient/adapters/cuda/cupti.h"
#include "proto/base/array.h"
#include "proto/base/clock.h"

/* How long a launch waits for another thread's switch, which may in turn wait for CUPTI. */
#define SWITCH_TIMEOUT_S 2

static const uint32_t kinds[] = {CU_ACTIVITY_KIND_CONCURRENT_KERNEL, CU_ACTIVITY_KIND_MEMCPY,
                                 CU_ACTIVITY_KIND_MEMCPY2, CU_ACTIVITY_KIND_MEMSET};

static struct {
    pthread_mutex_t lock; /* held during a switch */
    _Atomic bool on;
    _Atomic bool saw_unwanted;
    _Atomic uint64_t holds, releases;
    uint64_t holds_reviewed;
} collecting = {.lock = PTHREAD_MUTEX_INITIALIZER};

int collecting_start(void)
{
    int result = CU_SUCCESS;
    for (size_t i = 0; result == CU_SUCCESS && i < COUNT_OF(kinds); i++)
        result = cupti.cuptiActivityEnable(kinds[i]);
    collecting.on = result == CU_SUCCESS;
    return result;
}

/* A hold is counted before `on` is read, and a review clears `on` before it counts the holds. So
 * either the hold sees that collecting is off, or the review sees the hold. */
bool collecting_hold(void)
{
    collecting.holds++;
    if (collecting.on)
        return true;

    struct timespec deadline = {.tv_sec = time(NULL) + SWITCH_TIMEOUT_S};
    if (pthread_mutex_timedlock(&collecting.lock, &deadline) != 0)
        return false;
    bool on = collecting.on || collecting_start() == CU_SUCCESS;
    pthread_mutex_unlock(&collecting.lock);
    return on;
}

void collecting_release(void)
{
    collecting.releases++;
}

void collecting_note_unwanted(void)
{
    if (!atomic_load_explicit(&collecting.saw_unwanted, memory_order_relaxed))
        collecting.saw_unwanted = true;
}

void collecting_review(void)
{
    uint64_t releases = collecting.releases, holds = collecting.holds;
    bool needless = atomic_exchange(&collecting.saw_unwanted, false) && releases == holds &&
                    holds == collecting.holds_reviewed;
    collecting.holds_reviewed = holds;
    if (!needless || !collecting.on)
        return;

    pthread_mutex_lock(&collecting.lock);
    collecting.on = false;
    if (collecting.holds != holds)
        collecting.on = true;
    for (size_t i = 0; !collecting.on && i < COUNT_OF(kinds); i++)
        cupti.cuptiActivityDisable(kinds[i]);
    pthread_mutex_unlock(&collecting.lock);
}
