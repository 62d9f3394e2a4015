#include "daemon/container.h"

#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define POD_UID_CHARACTERS "0123456789abcdefghijklmnopqrstuvwxyz-_"
#define POD_UID_MIN 8

/* A level is ID, RUNTIME-ID, RUNTIME-ID.scope or SLICE:RUNTIME:ID. That of conmon holds the monitor
 * of CRI-O or podman, which is outside the container. */
static void level_read_container(const char *level, char id[static CONTAINER_ID_LENGTH + 1])
{
    const char *end = strstr(level, ".scope") ?: strchr(level, '\0');
    if (end - level < CONTAINER_ID_LENGTH || strstr(level, "conmon"))
        return;
    const char *start = end - CONTAINER_ID_LENGTH;
    if (strspn(start, CONTAINER_ID_DIGITS) == CONTAINER_ID_LENGTH &&
        (start == level || start[-1] == '-' || start[-1] == ':'))
        snprintf(id, CONTAINER_ID_LENGTH + 1, "%.*s", CONTAINER_ID_LENGTH, start);
}

/* A level is podUID, or under the systemd driver kubepods-CLASS-podUID.slice with _ for each -. */
static bool level_read_pod(const char *level, bool under_kubepods, char uid[static POD_UID_MAX + 1])
{
    const char *slice = strstr(strstr(level, "kubepods") ?: "", "-pod");
    const char *start = slice            ? slice + strlen("-pod")
                        : under_kubepods ? text_after(level, "pod")
                                         : NULL;
    size_t length = start ? strspn(start, POD_UID_CHARACTERS) : 0;
    if (length < POD_UID_MIN || length > POD_UID_MAX ||
        (slice ? !text_after(start + length, ".slice") : start[length] != '\0'))
        return false;
    for (size_t i = 0; i < length; i++)
        uid[i] = (char)(start[i] == '_' ? '-' : start[i]);
    uid[length] = '\0';
    return true;
}

/* From a cgroup namespace, a path leads up to the nearest common level, and leaves out the names
 * above that. */
static bool level_is_kubelets(const char *level)
{
    return strstr(level, "kubepods") ||
           text_list_has("..,kubelet,kubelet.slice,burstable,besteffort", level);
}

char *cgroup_folder(const char *controllers, const char *path, size_t length)
{
    if (text_after(path, "/.."))
        return NULL;
    if (*controllers)
        return text_format(CGROUPS "/%s%.*s", text_after(controllers, "name=") ?: controllers,
                           (int)length, path);
    return text_format(CGROUPS "%s%.*s", access(CGROUPS "/unified", F_OK) == 0 ? "/unified" : "",
                       (int)length, path);
}

/* Whether only root can have made the levels in the first `length` bytes of `path`. */
static bool cgroup_is_roots(const char *controllers, const char *path, size_t length)
{
    for (const char *end = path; end < path + length;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *folder = cgroup_folder(controllers, path, (size_t)(end - path));
        struct stat status;
        if (!folder || stat(folder, &status) < 0 || status.st_uid != 0 ||
            (status.st_mode & (S_IWGRP | S_IWOTH)))
            return false;
    }
    return true;
}

/* The outermost pod counts, and the outermost container in it, since a container may make any
 * levels below its own. Where the kubelet has a root of another name, the folders' owner tells. A
 * process of root or of our own user is believed anyhow, since it would otherwise administer. */
void container_take_cgroup(struct container *container, const char *controllers, const char *path,
                           uid_t uid)
{
    char levels[PATH_MAX];
    struct container found = {.unproved_pod = container->unproved_pod};
    bool only_kubelets = true, under_kubepods = false;
    snprintf(levels, sizeof(levels), "%s", path);
    for (char *rest = levels, *level; (level = strsep(&rest, "/"));) {
        if (!*level)
            continue;
        if (!*found.pod_uid && level_read_pod(level, under_kubepods, found.pod_uid)) {
            if (!only_kubelets && uid != 0 && uid != geteuid() &&
                !cgroup_is_roots(controllers, path, (size_t)(level - levels) + strlen(level))) {
                container->unproved_pod = true;
                return;
            }
            *found.id = '\0';
        }
        if (!*found.id)
            level_read_container(level, found.id);
        under_kubepods = level_is_kubelets(level);
        only_kubelets &= under_kubepods;
    }
    if (!*container->pod_uid && (*found.pod_uid || !*container->id))
        *container = found;
}

bool daemon_is_in_pod(void)
{
    return getenv("KUBERNETES_SERVICE_HOST");
}

bool kubelet_has_cgroups(void)
{
    CLEANUP(globfree) glob_t found = {0};
    return glob(CGROUPS "/{,pids/,unified/}kube{pods,let}*", GLOB_BRACE, NULL, &found) == 0;
}
