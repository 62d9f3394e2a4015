#include "proto/base/sysfs.h"

#include <ctype.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/cleanup.h"

ssize_t sysfs_read(const char *folder, const char *name, void *data, size_t size)
{
    char path[PATH_MAX];
    if (snprintf(path, sizeof(path), "%s/%s", folder, name) >= (int)sizeof(path))
        return -ENAMETOOLONG;

    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    if (fd < 0)
        return -errno;

    size_t filled = 0;
    while (filled < size) {
        ssize_t got = read(fd, (char *)data + filled, size - filled);
        if (got == 0)
            break;
        if (got > 0)
            filled += got;
        else if (errno != EINTR)
            return -errno;
    }
    return filled;
}

int sysfs_read_text(const char *folder, const char *name, char *text, size_t size)
{
    ssize_t length = sysfs_read(folder, name, text, size - 1);
    if (length < 0)
        return length;

    length = strnlen(text, length);
    while (length > 0 && isspace((unsigned char)text[length - 1]))
        length--;
    text[length] = '\0';
    return length > 0 ? 0 : -ENODATA;
}

int sysfs_read_number(const char *folder, const char *name, int64_t *number)
{
    char text[32] = "", *end;
    int result = sysfs_read_text(folder, name, text, sizeof(text));
    if (result < 0)
        return result;

    errno = 0;
    int64_t parsed = strtoll(text, &end, strncmp(text, "0x", 2) == 0 ? 16 : 10);
    if (errno || *end)
        return -EBADMSG;
    *number = parsed;
    return 0;
}
