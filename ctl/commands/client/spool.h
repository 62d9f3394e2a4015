/* A live reel that is read by its path, for which no daemon empties the spool first. */
#pragma once

#include <stdint.h>

/* If frames wait beside the reel at `path`, replaces `*fd` with a copy that ends with them, unless
 * the reel is larger than `most`. Gives the bytes that it copied into memory, or -ENOMEM.
 *
 * `*unread` becomes NULL if nothing waits or all that waits was read. Otherwise it becomes a static
 * text that says why the spool is missing from `*fd`, which matters unless the run has stopped. */
int64_t spool_attach(const char *path, int *fd, int64_t most, const char **unread);
