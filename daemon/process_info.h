/* What /proc tells of a process. */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/container.h"
#include "proto/user_id.h"

#define PROCESS_INFO_DEPTH_MAX 32
#define POD_USER_NAME_SIZE 64

struct process_info {
    bool known; /* false if it has gone, or lies outside our view */
    uid_t uid;
    user_id user; /* whose it is */
    struct container container;
    char name[64];
    bool nested; /* it is in a PID namespace below ours */
    bool exiting;
    int64_t started; /* in the kernel's ticks since boot */
    int64_t job;     /* the Slurm job that it runs in, or 0 */
    size_t depth;

    /* The process, its parent and so on. The first is set even if the process is not `known`. */
    pid_t pids[PROCESS_INFO_DEPTH_MAX];
};

/* A process's cgroups. The first two are "/" if the host lacks that hierarchy. */
struct process_cgroups {
    char devices[PATH_MAX]; /* under version 1's controller of devices */
    char unified[PATH_MAX]; /* under version 2 */
    char cpu[PATH_MAX];     /* under version 1's controller of CPUs; empty if there is none */
    int64_t job;            /* the Slurm job that any hierarchy names, or 0 */
    bool has_version_1;
    struct container container;
};

/* False if the cgroups cannot be read. */
bool process_cgroups_read(struct process_cgroups *cgroups, pid_t pid);

/* From this call on, each uid of a pod is a user of its own, except in the pod that we run in. Call
 * it before any thread starts, and before the event loop: it looks at the disk. */
void process_info_separate_pods(void);

/* The number of the user with the name UID@POD. */
user_id pod_user(const char *name);

struct process_owner {
    user_id user;
    char name[POD_USER_NAME_SIZE]; /* UID@POD, or empty outside pods */
    bool chose_groups;             /* it is or may be in a pod, so its groups prove nothing */
};

/* Whether pods are users of their own, and there is a sign of Kubernetes on this host. */
bool host_has_pods(void);

/* Reads the cgroups of a process that runs as `uid`, and finds its owner by them. Gives false if
 * the process may be in a pod that they do not show. */
bool process_find_owner(pid_t pid, uid_t uid, struct process_cgroups *cgroups,
                        struct process_owner *owner);

void process_info_read(struct process_info *process_info, pid_t pid);

/* Much cheaper, since it leaves out the ancestors, and the `job` that only they may tell. */
void process_info_read_alone(struct process_info *process_info, pid_t pid);

bool process_info_includes(const struct process_info *process_info, pid_t ancestor);

/* A zombie has not gone yet. */
bool process_is_gone(pid_t pid);

/* A descriptor that becomes readable when the process may have exited, or a negative errno. It is
 * a pidfd, or a timer where the kernel (before Linux 5.3) or a sandbox gives none. */
int process_info_watch(pid_t pid);

/* For a `watch` that is readable. `started` is the process's, or 0 if unknown. */
bool process_info_has_exited(int watch, pid_t pid, int64_t started);
