/* A live reel that is read by its path, for which no daemon empties the spool first. */
#pragma once

#include <stdint.h>

/* If frames wait beside the reel at `path`, replaces `*fd` with a copy that ends with them. Where
 * they cannot be had, or the reel is larger than `most`, it stays as it is, a few seconds behind.
 * Gives the bytes that it copied into memory, or -ENOMEM. */
int64_t spool_attach(const char *path, int *fd, int64_t most);
