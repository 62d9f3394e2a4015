/* The container and the Kubernetes pod that a cgroup belongs to. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define CGROUPS "/sys/fs/cgroup"
#define POD_LOGS "/var/log/pods"

#define CONTAINER_ID_LENGTH 64
#define CONTAINER_ID_DIGITS "0123456789abcdef"
#define POD_UID_MAX 48

/* A text is empty if there is no such thing. */
struct container {
    char id[CONTAINER_ID_LENGTH + 1];
    char pod_uid[POD_UID_MAX + 1];
    bool unproved_pod; /* a cgroup has a pod's name, but a user may have made it */
};

/* The sizes are Kubernetes' limits. A text is empty if it is not known. */
struct container_names {
    char namespace[64], pod[254], container[64];
};

/* The folder of the cgroup that the first `length` bytes of `path` name, in the hierarchy of
 * `controllers`, which is empty for version 2. The caller frees it. NULL if the cgroup lies outside
 * our cgroup namespace. */
char *cgroup_folder(const char *controllers, const char *path, size_t length);

/* Takes in one line of /proc/PID/cgroup, of a process that runs as `uid`. A pod is taken only from
 * a cgroup that no user can have made. */
void container_take_cgroup(struct container *container, const char *controllers, const char *path,
                           uid_t uid);

/* Whether Kubernetes runs this process. Its messages must not advise systemctl then. */
bool daemon_is_in_pod(void);

/* Whether the cgroups that a kubelet makes by default are there. */
bool kubelet_has_cgroups(void);
