#include "proto/base/folder.h"

#include <string.h>
#include <sys/stat.h>

#include "proto/base/cleanup.h"

int folder_make_private(const char *path, mode_t parent_mode)
{
    AUTO_FREE char *copy = strdup(path);
    if (!copy)
        return -ENOMEM;

    for (char *slash = copy; *slash && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        if (access(copy, F_OK) < 0 && mkdir(copy, parent_mode) < 0 && errno != EEXIST)
            return -errno;
    }
    return mkdir(path, 0700) < 0 && errno != EEXIST ? -errno : 0;
}
