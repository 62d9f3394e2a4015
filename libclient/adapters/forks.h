/* A fork may come while another thread is inside an adapter. The child then has a lock that nobody
 * will release, and data that is half changed. Taking the lock for the fork could deadlock with the
 * application's own fork handlers, so the child starts with neither. */
#pragma once

#include <pthread.h>
#include <string.h>

/* Zeroes a variable of file scope in each forked child, and frees nothing that it points to. A
 * zeroed mutex is unlocked. */
#define ZEROED_AT_FORK(variable) PART_ZEROED_AT_FORK(variable, variable)

/* The same for one member of the variable, given as `variable.member`. */
#define PART_ZEROED_AT_FORK(variable, part)                                                        \
    static void variable##_zero(void)                                                              \
    {                                                                                              \
        memset(&(part), 0, sizeof(__typeof__(part)));                                              \
    }                                                                                              \
    __attribute__((constructor)) static void variable##_watch_forks(void)                          \
    {                                                                                              \
        pthread_atfork(NULL, NULL, variable##_zero);                                               \
    }                                                                                              \
    struct swallows_the_semicolon
