/* Preloaded, this stands in for the wall clock and the disk, steered by files in $FAKE_MACHINE:
 *
 *   clock   a link to a number of seconds by which the wall clock has been stepped
 *   stall   while it exists, pwrite waits
 *   hang    while it exists, a large pwrite does its work and then waits
 *   block   a link to the start of a path; fstatat and opendir wait on such paths, and make
 * `blocked` synced  gains a line "SIZE PATH" for each fsync */
#include <dirent.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define SYSCALL_ARGUMENTS 6
#define LARGE_WRITE 2000

static long (*real_syscall)(long, ...);
static char clock_path[PATH_MAX], stall_path[PATH_MAX], hang_path[PATH_MAX], synced_path[PATH_MAX];
static char block_path[PATH_MAX], blocked_path[PATH_MAX];

__attribute__((constructor)) static void machine_start(void)
{
    const char *folder = getenv("FAKE_MACHINE");
    if (!folder)
        abort();
    snprintf(clock_path, sizeof(clock_path), "%s/clock", folder);
    snprintf(stall_path, sizeof(stall_path), "%s/stall", folder);
    snprintf(hang_path, sizeof(hang_path), "%s/hang", folder);
    snprintf(block_path, sizeof(block_path), "%s/block", folder);
    snprintf(blocked_path, sizeof(blocked_path), "%s/blocked", folder);
    snprintf(synced_path, sizeof(synced_path), "%s/synced", folder);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): glibc's names are reserved */

long syscall(long number, ...)
{
    void *arguments[SYSCALL_ARGUMENTS];
    va_list list;
    va_start(list, number);
    for (int i = 0; i < SYSCALL_ARGUMENTS; i++)
        arguments[i] = va_arg(list, void *);
    va_end(list);

    if (!real_syscall)
        real_syscall = dlsym(RTLD_NEXT, "syscall");
    long result = real_syscall(number, arguments[0], arguments[1], arguments[2], arguments[3],
                               arguments[4], arguments[5]);

    char step[32] = "";
    if (number == SYS_clock_gettime && (clockid_t)(long)arguments[0] == CLOCK_REALTIME &&
        result == 0 &&
        real_syscall(SYS_readlinkat, AT_FDCWD, clock_path, step, sizeof(step) - 1) > 0)
        ((struct timespec *)arguments[1])->tv_sec += strtol(step, NULL, 10);
    return result;
}

int clock_gettime(clockid_t clock, struct timespec *now)
{
    return (int)syscall(SYS_clock_gettime, (long)clock, now);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    while (access(stall_path, F_OK) == 0)
        usleep(10000);
    ssize_t written = syscall(SYS_pwrite64, (long)fd, data, size, offset);
    while (written > LARGE_WRITE && access(hang_path, F_OK) == 0)
        usleep(10000);
    return written;
}

static void path_await(const char *path)
{
    char start[PATH_MAX];
    for (ssize_t size; (size = readlink(block_path, start, sizeof(start))) > 0 &&
                       strncmp(path, start, (size_t)size) == 0;
         usleep(10000))
        (void)mknod(blocked_path, S_IFREG | 0600, 0);
}

int fstatat(int folder, const char *path, struct stat *status, int flags)
{
    path_await(path);
    return (int)syscall(SYS_newfstatat, (long)folder, path, status, (long)flags);
}

DIR *opendir(const char *path)
{
    path_await(path);
    int fd = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    return fd < 0 ? NULL : fdopendir(fd);
}

int fsync(int fd)
{
    char link[64], path[PATH_MAX] = "";
    struct stat status;
    snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
    int log = open(synced_path, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (log < 0 || fstat(fd, &status) < 0 || readlink(link, path, sizeof(path) - 1) < 0)
        abort();

    int result = (int)syscall(SYS_fsync, (long)fd);
    dprintf(log, "%ld %s\n", (long)status.st_size, path);
    close(log);
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
