#include "daemon/storage/pod_logs.h"

#include <stdio.h>

#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define CONTAINER_LOGS "/var/log/containers"

/* Of a container's id that the kubelet has cut short, this much is enough to go by. */
#define SHORT_ID_LENGTH 12

/* A folder that cannot be read has no names. Gives false if some names may be missing. */
static bool folder_list(const char *path, note_array *names)
{
    CLEANUP(closedirp) DIR *folder = opendir(path);
    size_t count = 0;
    for (struct dirent *entry; folder && (errno = 0, entry = readdir(folder));)
        if (entry->d_name[0] != '.') {
            notes_add(names, "%s", entry->d_name);
            count++;
        }
    return errno == 0 && names->count == count;
}

/* A link is named POD_NAMESPACE_CONTAINER-ID.log, with as much of that before .log as fits. */
static bool names_read_link(struct container_names *names, const char *link, const char *id)
{
    const char *dash = strrchr(link, '-');
    size_t length = dash ? strspn(dash + 1, CONTAINER_ID_DIGITS) : 0;
    if (length < SHORT_ID_LENGTH || strncmp(dash + 1, id, length) != 0)
        return false;
    AUTO_FREE char *start = strndup(link, (size_t)(dash - link));
    return start && sscanf(start, "%253[^_]_%63[^_]_%63s", names->pod, names->namespace,
                           names->container) == 3;
}

/* A pod's folder is named NAMESPACE_POD_UID. */
static const char *folders_find_pod(const note_array *folders, const char *uid)
{
    ARRAY_FOREACH(folder, folders) {
        const char *last = strrchr(*folder, '_');
        if (last && text_equal(last + 1, uid))
            return *folder;
    }
    return NULL;
}

static void container_name(struct named_container *named, const note_array *links,
                           const note_array *folders)
{
    ARRAY_FOREACH(link, links)
        if (names_read_link(&named->names, *link, named->container.id))
            return;
    const char *folder = folders_find_pod(folders, named->container.pod_uid);
    if (folder)
        sscanf(folder, "%63[^_]_%253[^_]", named->names.namespace, named->names.pod);
}

void pod_logs_read(struct disk_job *job, const struct store *store __attribute__((unused)))
{
    struct pod_logs *logs = (struct pod_logs *)job;
    CLEANUP(notes_clear) note_array links = {0}, folders = {0};

    /* With no pod's folder at all, the kubelet keeps its logs where we do not see them. */
    bool lists_pods = folder_list(POD_LOGS, &folders) && folders.count > 0;
    for (size_t i = logs->pods.count; i-- > 0;)
        if (!lists_pods || folders_find_pod(&folders, logs->pods.items[i])) {
            free(logs->pods.items[i]);
            ARRAY_REMOVE(&logs->pods, i, 1);
        }

    if (logs->containers.count > 0)
        (void)folder_list(CONTAINER_LOGS, &links);
    ARRAY_FOREACH(named, &logs->containers)
        container_name(named, &links, &folders);
}
