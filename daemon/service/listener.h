/* The control socket: systemd's, or our own. */
#pragma once

#include <sys/stat.h>

#include "proto/base/buffer.h"

struct listener {
    int fd;
    struct stat file; /* at `own_path`, when it was bound */
    char *own_path;   /* to remove at the end; NULL if systemd made it */
};

/* On failure it explains `why`; -EWOULDBLOCK means that a daemon answers there already. */
int listener_open(struct listener *listener, const char *path, struct buffer *why);

/* If the socket's file has gone, listens at `path` with `fresh` and gives 1. Otherwise gives 0, or
 * a negative errno with `why`. */
int listener_replace(const struct listener *listener, struct listener *fresh, const char *path,
                     struct buffer *why);
void listener_close(struct listener *listener);
