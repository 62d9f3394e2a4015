/* Small files, as in /sys and /proc. Each path is `folder`/`name`; failures are negative errnos. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

/* Up to `size` bytes; gives how many. */
ssize_t sysfs_read(const char *folder, const char *name, void *data, size_t size);

/* Text, cut to fit, without the white space at its end. Gives 0, or -ENODATA if that leaves
 * none. */
int sysfs_read_text(const char *folder, const char *name, char *text, size_t size);

/* A file that holds one integer, in decimal or after 0x. Gives 0, or -EBADMSG for other content. */
int sysfs_read_number(const char *folder, const char *name, int64_t *number);
