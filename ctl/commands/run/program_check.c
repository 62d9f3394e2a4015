#include "ctl/commands/run/program_check.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "ctl/render/message.h"
#include "proto/base/cleanup.h"

#define DEFAULT_PATH "/bin:/usr/bin"

int program_refuse(const char *program, int error)
{
    if (error == ENOENT && !strchr(program, '/'))
        note("cannot run '%s': command not found", program);
    else if (error == ENOENT && access(program, F_OK) == 0)
        note("cannot run '%s': its interpreter is missing", program);
    else
        note("cannot run '%s': %s", program, strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_RUN;
}

/* 0, or the errno that execve would give. */
static int program_probe(const char *path)
{
    struct stat status;
    if (stat(path, &status) < 0 || eaccess(path, X_OK) < 0)
        return errno;
    return S_ISREG(status.st_mode) ? 0 : S_ISDIR(status.st_mode) ? EISDIR : EACCES;
}

static int program_search(const char *program)
{
    const char *folders = getenv("PATH");
    int error = ENOENT;
    for (const char *at = folders ? folders : DEFAULT_PATH;; at++) {
        char path[PATH_MAX];
        int length = (int)strcspn(at, ":");
        snprintf(path, sizeof(path), "%.*s%s%s", length, at, length > 0 ? "/" : "", program);
        int found = program_probe(path);
        if (found == 0)
            return 0;
        if (found == EACCES && access(path, F_OK) == 0)
            error = EACCES;
        if (!*(at += length))
            return error;
    }
}

int program_check(const char *program)
{
    int error = strchr(program, '/') ? program_probe(program) : program_search(program);
    return error == 0 ? 0 : program_refuse(program, error);
}
