/* Drives a load through bursts of random lengths. A load is a command that reads a number of
 * seconds on each line, keeps the GPU busy for about that long, and prints the Unix times at which
 * that work began and ended. */
#pragma once

#include <signal.h>

#include "ctl/stats/windows.h"

/* Appends the bursts, in Unix nanoseconds. `command` ends with NULL. Prints any failure. Once a
 * signal's handler has set `interrupted`, it ends the load and gives -EINTR silently. */
int burst_load_run(const char *const *command, int64_t duration_ns,
                   const volatile sig_atomic_t *interrupted, windows *bursts);
