#include "ctl/render/output_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <signal.h>
#include <sys/stat.h>

#include "ctl/render/message.h"
#include "proto/base/array.h"
#include "proto/base/cleanup.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"

/* The temporary name that a fatal signal must not leave behind. */
static const char *volatile guarded_path;

void output_file_remove_temporary(void)
{
    if (guarded_path)
        unlink(guarded_path);
}

void fatal_signals_catch(void (*handler)(int number))
{
    static const int fatal[] = {SIGHUP, SIGINT, SIGQUIT, SIGPIPE, SIGTERM, SIGXFSZ};
    struct sigaction old, once = {.sa_handler = handler, .sa_flags = SA_RESETHAND | SA_RESTART};
    for (size_t i = 0; i < COUNT_OF(fatal); i++)
        if (sigaction(fatal[i], NULL, &old) == 0 && old.sa_handler == SIG_DFL)
            sigaction(fatal[i], &once, NULL);
}

static void temporary_on_signal(int signal_number)
{
    output_file_remove_temporary();
    raise(signal_number);
}

int output_file_fail(const struct output_file *file, int error)
{
    if (error == -EEXIST)
        return fail(error, "'%s' exists; add --force to replace it", file->name);
    return error == -ENOMEM ? error : fail(error, "cannot write '%s': %m", file->name);
}

static void output_file_name_temporary(struct output_file *file)
{
    const char *slash = strrchr(file->target, '/');
    int folder_length = slash ? (int)(slash + 1 - file->target) : 0;
    file->temporary =
        text_format("%.*s.gpureel-%d-%" PRIx64, folder_length, file->target, getpid(), clock_now());
    guarded_path = file->temporary;
    fatal_signals_catch(temporary_on_signal);
}

/* A nameless file vanishes even after SIGKILL, but network file systems have none. */
static int output_file_create(struct output_file *file, const struct stat *old)
{
    /* Replacing a file through a symbolic link keeps the link. */
    file->target = old ? realpath(file->name, NULL) : strdup(file->name);
    if (!file->target)
        return -errno;

    AUTO_FREE char *copy = strdup(file->target);
    mode_t mode = old ? old->st_mode & 0777 : 0666;
    int fd = open(dirname(copy), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
    if (fd < 0) {
        output_file_name_temporary(file);
        fd = open(file->temporary, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
    }
    return fd < 0 ? -errno : fd;
}

static bool is_standard_output(const struct stat *status)
{
    struct stat out;
    return fstat(STDOUT_FILENO, &out) == 0 && out.st_dev == status->st_dev &&
           out.st_ino == status->st_ino;
}

static int output_file_descriptor(struct output_file *file)
{
    struct stat old;
    if (stat(file->name, &old) < 0) {
        if (errno != ENOENT)
            return -errno;
        if (!*file->name || file->name[strlen(file->name) - 1] == '/')
            return -ENOENT;
        return !file->force && lstat(file->name, &old) == 0 ? -EEXIST
                                                            : output_file_create(file, NULL);
    }

    int fd;
    if (text_after(file->name, "/dev/") && is_standard_output(&old))
        fd = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
    else if (!file->force && (S_ISREG(old.st_mode) || S_ISBLK(old.st_mode)))
        return -EEXIST;
    else if (S_ISREG(old.st_mode))
        return output_file_create(file, &old);
    else
        fd = open(file->name, O_WRONLY | O_NOCTTY | O_CLOEXEC);
    return fd < 0 ? -errno : fd;
}

int output_file_open(struct output_file *file, const char *path, bool force)
{
    if (!path || text_equal(path, "-")) {
        *file = (struct output_file){.stream = stdout, .name = "standard output"};
        return 0;
    }

    *file = (struct output_file){.name = path, .force = force};
    AUTO_CLOSE int fd = output_file_descriptor(file);
    if (fd < 0)
        return output_file_fail(file, fd);
    if (!(file->stream = fdopen(fd, "w")))
        return -ENOMEM;
    fd_take(&fd);
    return 0;
}

static int descriptor_link(int fd, const char *path)
{
    char self[32];
    snprintf(self, sizeof(self), "/proc/self/fd/%d", fd);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW) < 0 ? -errno : 0;
}

int output_file_sync(struct output_file *file)
{
    if (fflush(file->stream) != 0)
        return -errno;
    if (ferror(file->stream))
        return -EIO;
    return file->target && fsync(fileno(file->stream)) < 0 && errno != EINVAL ? -errno : 0;
}

int output_file_publish(struct output_file *file, bool replace)
{
    int fd = fileno(file->stream), r;
    if (!file->target)
        return 0;
    if (!file->temporary && !replace)
        return descriptor_link(fd, file->target);
    if (!file->temporary) {
        output_file_name_temporary(file);
        if ((r = descriptor_link(fd, file->temporary)) < 0)
            return r;
    }

    r = renameat2(AT_FDCWD, file->temporary, AT_FDCWD, file->target,
                  replace ? 0 : RENAME_NOREPLACE);
    if (r < 0 && errno == EINVAL && !replace)
        r = link(file->temporary, file->target);
    return r < 0 ? -errno : 0;
}

int output_file_commit(struct output_file *file)
{
    int r = output_file_sync(file) ?: output_file_publish(file, file->force);
    return r < 0 ? output_file_fail(file, r) : 0;
}

void output_file_deinit(struct output_file *file)
{
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->temporary) {
        unlink(file->temporary);
        guarded_path = NULL;
    }
    free(file->temporary);
    free(file->target);
    *file = (struct output_file){0};
}

int stream_copy(FILE *out, int fd, int64_t size)
{
    char block[1 << 16];
    for (int64_t at = 0, got; at < size; at += got) {
        got = pread(fd, block, (size_t)MIN((int64_t)sizeof(block), size - at), at);
        if (got == 0)
            return size == COPY_ALL ? 0 : -EIO;
        if (got < 0 || fwrite(block, (size_t)got, 1, out) != 1)
            return -errno;
    }
    return 0;
}
