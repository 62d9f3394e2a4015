/* Scope-bound locking. */
#pragma once

#include <pthread.h>

#include "proto/base/cleanup.h"
#include "proto/base/clock.h"

/* Holds the mutex until the end of the enclosing block. */
#define LOCKED(mutex)                                                                              \
    CLEANUP(lock_release) __attribute__((unused)) pthread_mutex_t *locked_ = lock_take(mutex)

static inline pthread_mutex_t *lock_take(pthread_mutex_t *mutex)
{
    pthread_mutex_lock(mutex);
    return mutex;
}

static inline void lock_release(pthread_mutex_t **mutex)
{
    pthread_mutex_unlock(*mutex);
}

/* Waits for a signal, or until `due`. A condition cannot wait on our clock; the one that stands in
 * differs only across a suspend. */
static inline void lock_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t due)
{
    int64_t left = due - clock_now();
    if (due == TIME_NEVER) {
        pthread_cond_wait(condition, mutex);
    } else if (left > 0) {
        int64_t until = clock_read(CLOCK_MONOTONIC) + left;
        pthread_cond_clockwait(condition, mutex, CLOCK_MONOTONIC,
                               &(struct timespec){until / NS_PER_S, until % NS_PER_S});
    }
}
