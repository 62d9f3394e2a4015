/* This process's side of the watchdog table in sampling.h, and the calls that the daemon has set
 * aside. There is one of each for the process, because a signal handler has to find them. */
#pragma once

#include "proto/sampling.h"

enum {
    SLOT_SCAN,
    SLOT_LISTEN,
    SLOT_FIRST_GPU,
};

/* A GPU has two threads: one reads it, and one identifies it during a scan. */
#define SLOT_OF_GPU(index) (SLOT_FIRST_GPU + 2 * (index))
#define SLOT_OF_IDENTIFICATION(index) (SLOT_OF_GPU(index) + 1)
#define WATCHDOG_GPUS_MAX ((WATCHDOG_SLOTS - SLOT_FIRST_GPU) / 2)

/* Maps the watchdog table, and from then on marks the slot of a thread that crashes. */
int watchdog_open(int fd);

/* Starts a detached thread that writes its notes in `slot`. Gives 0 or a negative errno. */
int watchdog_start_thread(size_t slot, void (*run)(void *), void *argument);

/* Replaces the calls that are set aside. Gives 0 or -ENOMEM. */
int watchdog_set_aside(set_aside_list list);

/* Why a call is set aside, or NULL. Valid until this thread next asks. */
const char *watchdog_aside_reason(const char *gpu, const char *source);

/* The note for a whole operation of a back end, within which call_begin may make its own. The keys
 * must last until watchdog_end. */
void watchdog_begin(const char *gpu, const char *source, int64_t timeout_ns);
void watchdog_end(void);

/* Takes this thread's note off the watchdog table, until call_end. */
void watchdog_suspend(void);
