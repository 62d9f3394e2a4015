/* A live reel that is read by its path, for which no daemon empties the spool first. */
#pragma once

/* If frames wait beside the reel at `path`, replaces `*fd` with a copy that ends with them. Where
 * they cannot be had the reel stays as it is, a few seconds behind. Gives 0 or -ENOMEM. */
int spool_attach(const char *path, int *fd);
