#include "daemon/sampler/procfs/process.h"

#include <fcntl.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "proto/base/cleanup.h"
#include "proto/base/clock.h"

/* Fields count from 1, as in proc(5). */
#define STAT_STATE_FIELD 3
#define STAT_PARENT_FIELD 4
#define STAT_SESSION_FIELD 6
#define STAT_STARTED_FIELD 22
#define STAT_RSS_FIELD 24

/* A process that has not run has the same figures, except for memory that the kernel took back. */
#define IDLE_DETAILS_SPACING_NS (10 * NS_PER_S)

#define NUMBER_KEPT_NS (2500 * NS_PER_MS)

void file_read_start(int fd, char *text, size_t size)
{
    ssize_t length = pread(fd, text, size - 1, 0);
    text[MAX(length, 0)] = '\0';
}

static int process_open_file(int proc, pid_t pid, const char *name)
{
    char path[32];
    snprintf(path, sizeof(path), "%d/%s", pid, name);
    return openat(proc, path, O_RDONLY | O_CLOEXEC);
}

/* Whether the file in its folder, or with "" the folder, belongs to the process's user. */
static bool process_owns(const struct watched_process *process, const char *name)
{
    char path[32];
    struct stat status;
    snprintf(path, sizeof(path), "%d/%s", process->pid, name);
    return fstatat(process->proc, path, &status, 0) == 0 && status.st_uid == process->uid;
}

static bool process_read_user(struct watched_process *process)
{
    char text[512], *at;
    AUTO_CLOSE int fd = process_open_file(process->proc, process->pid, "status");
    file_read_start(fd, text, sizeof(text));
    if (!(at = strstr(text, "\nUid:")))
        return false;
    uid_t real = (uid_t)strtoul(at + strlen("\nUid:"), &at, 10);
    process->uid = (uid_t)strtoul(at, NULL, 10);
    process->is_setuid = real != process->uid;
    return true;
}

/* The name may hold spaces and ")". */
static bool stat_parse(int fd, struct process_stat *stat)
{
    char text[1024];
    file_read_start(fd, text, sizeof(text));
    const char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || at <= name)
        return false;

    size_t length = MIN((size_t)(at - name - 1), sizeof(stat->name) - 1);
    *(char *)mempcpy(stat->name, name + 1, length) = '\0';
    for (int field = STAT_STATE_FIELD; field <= STAT_RSS_FIELD; field++) {
        if (!(at = strchr(at + 1, ' ')))
            return false;
        if (field == STAT_PARENT_FIELD)
            stat->parent = (pid_t)strtol(at, NULL, 10);
        if (field == STAT_SESSION_FIELD)
            stat->session = (pid_t)strtol(at, NULL, 10);
        if (field == STAT_STARTED_FIELD)
            stat->started = strtoll(at, NULL, 10) * (NS_PER_S / sysconf(_SC_CLK_TCK));
    }
    int64_t pages = strtoll(at, NULL, 10);
    stat->rss = pages > 0 ? (double)pages * getpagesize() : NAN;
    return true;
}

bool process_exists(pid_t pid)
{
    clockid_t clock;
    return clock_getcpuclockid(pid, &clock) == 0;
}

bool process_stat_read(int proc, pid_t pid, struct process_stat *stat)
{
    AUTO_CLOSE int fd = process_open_file(proc, pid, "stat");
    return fd >= 0 && stat_parse(fd, stat);
}

struct watched_process *process_open(int proc, pid_t pid, int64_t now)
{
    struct watched_process *process = malloc(sizeof(*process));
    if (!process)
        return NULL;
    *process = (struct watched_process){.pid = pid,
                                        .found_at = now,
                                        .proc = proc,
                                        .stat_fd = process_open_file(proc, pid, "stat"),
                                        .io_fd = process_open_file(proc, pid, "io")};
    if (process_read_user(process) && clock_getcpuclockid(pid, &process->cpu_clock) == 0 &&
        stat_parse(process->stat_fd, &process->stat)) {
        process_read_cpu(process, now);
        return process;
    }
    process_close(process);
    return NULL;
}

void process_close(struct watched_process *process)
{
    fd_close(&process->stat_fd);
    fd_close(&process->io_fd);
    free(process);
}

bool process_descends_from(const struct watched_process *process, pid_t pid)
{
    while (process && process->pid != pid)
        process = process->ancestor;
    return process;
}

/* The clock has all its threads, also those that have ended, to the nanosecond. /proc counts only
 * hundredths of a second, and costs ten times as much. */
void process_read_cpu(struct watched_process *process, int64_t now)
{
    /* The clock goes by number, which after a while may be another process's. */
    if (process->cpu_at && now - process->cpu_at > NUMBER_KEPT_NS)
        process_read_stat(process);
    process->cpu_at = now;

    struct timespec used = {0};
    process->gone |= clock_gettime(process->cpu_clock, &used) < 0;
    int64_t cpu_ns = used.tv_sec * NS_PER_S + used.tv_nsec;
    process->cpu_ns = MAX(process->cpu_ns, cpu_ns);
}

void process_read_stat(struct watched_process *process)
{
    /* A new name may be that of a setuid program. */
    struct process_stat before = process->stat;
    process->gone |= !stat_parse(process->stat_fd, &process->stat) ||
                     (strcmp(before.name, process->stat.name) != 0 && !process_owns(process, ""));
}

static bool process_read_io(struct watched_process *process)
{
    char text[256];
    file_read_start(process->io_fd, text, sizeof(text));

    /* The first line is "rchar", which gVisor spells "char". */
    const char *read = strstr(text, "char:"), *written = strstr(text, "wchar:");
    if (!read || !written)
        return false;
    struct io_counts raw = {strtoll(read + strlen("char:"), NULL, 10),
                            strtoll(written + strlen("wchar:"), NULL, 10)};
    struct io_counts rise = {raw.read - process->io_raw.read,
                             raw.written - process->io_raw.written};
    struct io_counts children = process->io_of_children;
    process->io_of_children = (struct io_counts){0};
    process->io_raw = raw;
    if (process->has_io && rise.read == 0 && rise.written == 0)
        return true;

    /* The file becomes root's when the process runs a program such as su, where the counts would
     * tell the length of a password. This sampler may read it even then, but its user may not.
     * Every zombie's file is root's, so for a zombie the reading before decides. */
    bool has_exited = isnan(process->stat.rss) && (process->has_io || !process->details_at);
    if (!process_owns(process, has_exited ? "" : "io"))
        return false;
    process->io.read += MAX(rise.read - children.read, 0);
    process->io.written += MAX(rise.written - children.written, 0);
    return true;
}

void process_read_details(struct watched_process *process, int64_t now)
{
    if (process->details_at && process->cpu_ns == process->details_cpu_ns &&
        now - process->details_at < IDLE_DETAILS_SPACING_NS)
        return;
    process_read_stat(process);
    process->has_io = process_read_io(process);
    process->gone |= !process->has_io && !process_owns(process, "");
    process->details_at = now;
    process->details_cpu_ns = process->cpu_ns;
}
