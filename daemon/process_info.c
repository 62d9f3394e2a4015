#include "daemon/process_info.h"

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

static void process_info_read_status(struct process_info *process_info, pid_t pid)
{
    char status[8192];
    if (!proc_read(pid, "status", status, sizeof(status)))
        return;

    const char *uid = strstr(status, "\nUid:");
    const char *pids = strstr(status, "\nNSpid:\t");
    process_info->known = uid;
    if (uid)
        process_info->uid = (uid_t)strtoul(uid + strlen("\nUid:"), NULL, 10);
    if (pids) {
        pids += strlen("\nNSpid:\t");
        process_info->nested = pids[strcspn(pids, "\t\n")] == '\t';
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
    struct process_info daemon = {0};
    if (!strstr(stat, "(slurmstepd)"))
        return 0;
    process_info_read_status(&daemon, pid);
    const char *job =
        daemon.known && daemon.uid == 0 && proc_read(pid, "cmdline", title, sizeof(title))
            ? text_after(title, "slurmstepd: [")
            : NULL;
    return job ? strtoll(job, NULL, 10) : 0;
}

void process_info_read(struct process_info *process_info, pid_t pid)
{
    char stat[1024];
    *process_info = (struct process_info){.depth = 1, .pids = {pid}};
    if (!proc_read(pid, "stat", stat, sizeof(stat)))
        return;

    const char *name = strchr(stat, '(');
    const char *name_end = strrchr(stat, ')');
    if (name && name_end > name)
        snprintf(process_info->name, sizeof(process_info->name), "%.*s", (int)(name_end - name - 1),
                 name + 1);
    process_info->started = stat_field(stat, STAT_STARTED_FIELD);
    process_info->exiting = stat_field(stat, STAT_FLAGS_FIELD) & PF_EXITING;
    process_info_read_status(process_info, pid);
    process_info->job = job_of_cgroups(pid);

    while (process_info->depth < PROCESS_INFO_DEPTH_MAX) {
        pid_t parent = (pid_t)stat_field(stat, STAT_PARENT_FIELD);
        if (parent <= 0)
            break;
        process_info->pids[process_info->depth++] = parent;
        if (!proc_read(parent, "stat", stat, sizeof(stat)))
            break;
        process_info->job = process_info->job ?: job_of_step_daemon(parent, stat);
    }
}

bool process_info_includes(const struct process_info *process_info, pid_t ancestor)
{
    for (size_t i = 0; i < process_info->depth; i++)
        if (ancestor > 0 && process_info->pids[i] == ancestor)
            return true;
    return false;
}

int process_info_open_pidfd(pid_t pid)
{
    int fd = (int)syscall(SYS_pidfd_open, pid, 0);
    return fd < 0 ? -errno : fd;
}
