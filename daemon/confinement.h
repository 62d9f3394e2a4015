/* How a process is confined, as far as that can be told from outside it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "proto/base/buffer.h"
#include "proto/user_id.h"

/* A daemon in a pod does not see other pods' cgroups. There a job is this and the pod's UID. */
#define JOB_OF_POD "pod "

/* Names the job that a process belongs to, by its cgroup or else its pod. Gives false if our view
 * of the system shows neither. A process that has exited belongs to a job that has ended. */
bool process_job(pid_t pid, struct buffer *job);
bool job_cgroup_exists(const char *job);

/* True only if the process is that user's, and none of its cgroups can have rules for devices. It
 * asks systemd and can block, so the event loop must not call it. */
bool process_has_plain_cgroups(pid_t pid, user_id user);

/* True only if the process sees the same file at `path` as this one does, and the file's mode lets
 * that user and those groups read and write it. */
bool process_reaches_device(pid_t pid, uid_t uid, const gid_t *groups, size_t group_count,
                            const char *path);
