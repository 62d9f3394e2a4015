/* Drives a load through bursts of random lengths. A load is a command that reads a number of
 * seconds on each line, keeps the GPU busy for about that long, and prints the Unix times at which
 * that work began and ended. */
#pragma once

#include "ctl/stats/windows.h"

/* Appends the bursts, in Unix nanoseconds. `command` ends with NULL. Prints any failure. */
int burst_load_run(const char *const *command, int64_t duration_ns, windows *bursts);
