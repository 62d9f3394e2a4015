/* The threads of a sampler of counters: one for each GPU that the daemon has named. */
#pragma once

#include "daemon/sampler/host.h"

/* Starts the threads as orders come. Returns only with an error that must end the process. */
int counter_threads_serve(struct host *host);
