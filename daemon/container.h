/* The container and the Kubernetes pod that a cgroup belongs to, and their names. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define CONTAINER_ID_LENGTH 64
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

/* Takes in one line of /proc/PID/cgroup, of a process that runs as `uid`. A pod is taken only from
 * a cgroup that no user can have made. */
void container_take_cgroup(struct container *container, const char *controllers, const char *path,
                           uid_t uid);

/* Reads the names from the kubelet's log folders. */
void container_find_names(const struct container *container, struct container_names *names);

/* The path of the pod's log folder, which the kubelet removes with the pod, or NULL. The caller
 * frees it. */
char *container_find_pod_folder(const struct container *container);

/* Whether there is any sign of Kubernetes on this host. */
bool kubelet_is_present(void);
