#include "daemon/lineage.h"

#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>

#include "proto/base/cleanup.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

#define STAT_PARENT_FIELD 4
#define STAT_FLAGS_FIELD 9
#define STAT_STARTED_FIELD 22
#define PF_EXITING 0x4

static bool proc_read(pid_t pid, const char *file, char *text, size_t size)
{
    char folder[32];
    snprintf(folder, sizeof(folder), "/proc/%d", pid);
    return sysfs_read_text(folder, file, text, size) == 0;
}

/* Fields count from 1, as in proc(5). The second is the name, which may hold spaces and ")". */
static int64_t stat_field(const char *stat, int field)
{
    const char *at = strrchr(stat, ')');
    for (int i = 2; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoll(at, NULL, 10) : 0;
}

static void lineage_read_status(struct lineage *lineage, pid_t pid)
{
    char status[8192];
    if (!proc_read(pid, "status", status, sizeof(status)))
        return;

    const char *uid = strstr(status, "\nUid:");
    const char *pids = strstr(status, "\nNSpid:\t");
    lineage->known = uid;
    if (uid)
        lineage->uid = (uid_t)strtoul(uid + strlen("\nUid:"), NULL, 10);
    if (pids) {
        pids += strlen("\nNSpid:\t");
        lineage->nested = pids[strcspn(pids, "\t\n")] == '\t';
    }
}

/* Slurm's cgroups have a level job_N, unless it does without cgroups or names them otherwise. */
static int64_t job_of_cgroups(pid_t pid)
{
    char cgroups[8192];
    const char *slurm =
        proc_read(pid, "cgroup", cgroups, sizeof(cgroups)) ? strstr(cgroups, "slurm") : NULL;
    const char *level = slurm ? strstr(slurm, "/job_") : NULL;
    return level ? strtoll(level + strlen("/job_"), NULL, 10) : 0;
}

/* The parent of a job's tasks has the title "slurmstepd: [JOB.STEP]". Only root's is read, since
 * reading a title waits for the process's memory, which a user could hold up. */
static int64_t job_of_step_daemon(pid_t pid, const char *stat)
{
    char title[64];
    struct lineage daemon = {0};
    if (!strstr(stat, "(slurmstepd)"))
        return 0;
    lineage_read_status(&daemon, pid);
    const char *job =
        daemon.known && daemon.uid == 0 && proc_read(pid, "cmdline", title, sizeof(title))
            ? text_after(title, "slurmstepd: [")
            : NULL;
    return job ? strtoll(job, NULL, 10) : 0;
}

void lineage_read(struct lineage *lineage, pid_t pid)
{
    char stat[1024];
    *lineage = (struct lineage){.depth = 1, .pids = {pid}};
    if (!proc_read(pid, "stat", stat, sizeof(stat)))
        return;

    const char *name = strchr(stat, '(');
    const char *name_end = strrchr(stat, ')');
    if (name && name_end > name)
        snprintf(lineage->name, sizeof(lineage->name), "%.*s", (int)(name_end - name - 1),
                 name + 1);
    lineage->started = stat_field(stat, STAT_STARTED_FIELD);
    lineage->exiting = stat_field(stat, STAT_FLAGS_FIELD) & PF_EXITING;
    lineage_read_status(lineage, pid);
    lineage->job = job_of_cgroups(pid);

    while (lineage->depth < LINEAGE_DEPTH_MAX) {
        pid_t parent = (pid_t)stat_field(stat, STAT_PARENT_FIELD);
        if (parent <= 0)
            break;
        lineage->pids[lineage->depth++] = parent;
        if (!proc_read(parent, "stat", stat, sizeof(stat)))
            break;
        lineage->job = lineage->job ?: job_of_step_daemon(parent, stat);
    }
}

bool lineage_includes(const struct lineage *lineage, pid_t ancestor)
{
    for (size_t i = 0; i < lineage->depth; i++)
        if (ancestor > 0 && lineage->pids[i] == ancestor)
            return true;
    return false;
}

int lineage_open_pidfd(pid_t pid)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    return fd < 0 ? -errno : fd;
}
