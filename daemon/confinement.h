/* Whether a process could open a device file, as far as that can be told from outside it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

/* True only if the process is that user's, and none of its cgroups can have rules for devices. */
bool process_has_plain_cgroups(pid_t pid, uid_t uid);

/* True only if the process sees the same file at `path` as this one does, and the file's mode lets
 * that user and those groups read and write it. */
bool process_reaches_device(pid_t pid, uid_t uid, const gid_t *groups, size_t group_count,
                            const char *path);
