/* Finds what may be a reel in a job's folder, other than the .reel files that lie directly in it.
 */
#pragma once

/* Calls `found` for each such file, with the way to have it read, and stops at a negative errno.
 * Does nothing unless `folder` is one. */
int unread_reels_find(const char *folder,
                      int (*found)(void *context, const char *path, const char *remedy),
                      void *context);
