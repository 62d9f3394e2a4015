/* Runs a back end's `identify` for all GPUs at once, so that a GPU that hangs holds up no other.
 * backend.h has the functions that back ends call. */
#pragma once

#include "proto/sampling.h"

/* One of the library's GPUs. The record lasts as long as the process, because its thread may. */
struct identification {
    struct host *host;
    size_t index;
    char key[WATCHDOG_KEY_MAX];
    void (*identify)(void *state, size_t index);
    bool running; /* under the host's lock */

    /* The scanning thread's own, and constant while `running`. */
    char *id; /* NULL until the GPU has been added */
};
