/* Scope-bound locking. */
#pragma once

#include <pthread.h>
#include <stdbool.h>
#include <sys/param.h>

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

/* For a mutex that may never be released, as at exit. Gives false if it was not taken. */
static inline bool lock_take_within(pthread_mutex_t *mutex, int64_t timeout_ns)
{
    int64_t end = clock_read(CLOCK_REALTIME) + timeout_ns;
    return pthread_mutex_timedlock(mutex, &(struct timespec){end / NS_PER_S, end % NS_PER_S}) == 0;
}

/* A condition cannot wait on CLOCK_BOOTTIME, so this gives `due` on CLOCK_MONOTONIC. The two differ
 * only across a suspend. */
static inline struct timespec lock_deadline(int64_t due)
{
    int64_t left = MAX(due - clock_now(), 0);
    int64_t until = clock_read(CLOCK_MONOTONIC) + left;
    return (struct timespec){until / NS_PER_S, until % NS_PER_S};
}

/* Makes a condition that waits on CLOCK_MONOTONIC. PTHREAD_COND_INITIALIZER does not. */
static inline void lock_init_condition(pthread_cond_t *condition)
{
    pthread_condattr_t attributes;
    pthread_condattr_init(&attributes);
    pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
    pthread_cond_init(condition, &attributes);
    pthread_condattr_destroy(&attributes);
}

/* Waits for a signal, or until `due`. The condition is from lock_init_condition. */
static inline void lock_wait(pthread_cond_t *condition, pthread_mutex_t *mutex, int64_t due)
{
    if (due == TIME_NEVER) {
        pthread_cond_wait(condition, mutex);
    } else if (due > clock_now()) {
        struct timespec until = lock_deadline(due);
        pthread_cond_timedwait(condition, mutex, &until);
    }
}
