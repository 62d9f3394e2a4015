/* The main thread's side of the talk in sampling.h. It never calls a vendor, so it always
 * answers. */
#pragma once

#include "daemon/sampler/backend.h"

/* Serves the daemon on `fd`, once in a process. Gives the exit status, having logged any failure.
 * Other threads are still running, or stuck: leave with _exit. */
int conversation_run(const struct backend *backend, int fd);
