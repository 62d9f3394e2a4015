/* The library's one thread, which listens to the daemon and reconnects. */
#pragma once

#include <pthread.h>
#include <stdbool.h>

/* Starts `run` with every signal blocked, so that it takes none of the application's. Adapters
 * start their threads with this too. */
bool background_thread_start(pthread_t *thread, void *(*run)(void *));

/* On the listener: sleeps until the socket has something to read or is shut down, and reads none of
 * it. This is the only place where the listener can be interrupted. */
void listener_listen(int socket);

/* Waits for a listener that has been told to end. `interrupt` is for one that may be listening to a
 * socket that cannot be shut down. */
void listener_join(pthread_t thread, bool interrupt);
