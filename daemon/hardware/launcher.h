/* Gets a socket to a new sampler: from systemd, or by starting one as a child. */
#pragma once

#include <sys/types.h>

#include "proto/base/array.h"
#include "proto/base/buffer.h"

struct launcher {
    const char *name;       /* of the sampler: its argument, and its units */
    const char *socket_dir; /* where systemd listens for samplers; NULL to start children */

    /* Samplers that have not yet gone. A sampler that is stuck in the kernel survives SIGKILL. */
    ARRAY_OF(pid_t) children;
    ARRAY_OF(int) sockets; /* of systemd's samplers that were told to leave */
};

/* The socket, or a negative errno with `why`. */
int launcher_start(struct launcher *launcher, struct buffer *why);

/* For before the socket is closed: tells the sampler to leave, and watches whether it does. */
void launcher_dismiss(struct launcher *launcher, int socket);

/* How many earlier samplers are still there. */
size_t launcher_count_left(struct launcher *launcher);

/* Takes over the samplers that `other` still has, which empties it. */
void launcher_adopt(struct launcher *launcher, struct launcher *other);

/* Ends children that may be past noticing their closed socket. */
void launcher_kill(struct launcher *launcher);
void launcher_reap(struct launcher *launcher);

/* Gives children whose sockets are closed a moment to leave. */
void launcher_deinit(struct launcher *launcher);
