#include "daemon/process_info.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/timerfd.h>

#include "proto/base/cleanup.h"
#include "proto/base/clock.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

#define STAT_PARENT_FIELD 4
#define STAT_FLAGS_FIELD 9
#define STAT_THREADS_FIELD 20
#define STAT_STARTED_FIELD 22
#define PF_EXITING 0x4

/* Room for every hierarchy with the longest path, so that a user cannot push a line out of view. */
#define CGROUPS_TEXT_MAX (32 * PATH_MAX)

#define WATCH_INTERVAL_NS (100 * NS_PER_MS)
#define SYSCALL_PIDFD_OPEN 434 /* on x86-64 and aarch64; older kernel headers lack it */

static struct {
    bool separate;
    struct container own;
    atomic_bool seen;
} pods;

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

/* Each line is ID:CONTROLLERS:PATH. Slurm's paths have a level job_N, unless Slurm does without
 * cgroups or names them otherwise. Below a user's own systemd, the user chooses the names. */
static bool cgroups_read(struct process_cgroups *cgroups, pid_t pid, uid_t uid)
{
    char text[CGROUPS_TEXT_MAX];
    *cgroups = (struct process_cgroups){.devices = "/", .unified = "/"};
    if (!proc_read(pid, "cgroup", text, sizeof(text)))
        return false;

    for (char *rest = text, *path; (path = strsep(&rest, "\n"));) {
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (!path)
            continue;
        cgroups->has_version_1 |= *controllers != '\0';
        if (!*controllers || text_list_has(controllers, "devices"))
            snprintf(*controllers ? cgroups->devices : cgroups->unified, PATH_MAX, "%s", path);
        if (text_list_has(controllers, "cpu"))
            snprintf(cgroups->cpu, PATH_MAX, "%s", path);
        const char *level = strstr(strstr(path, "slurm") ?: "", "/job_");
        if (level && !cgroups->job && !strstr(path, "/user@"))
            cgroups->job = strtoll(level + strlen("/job_"), NULL, 10);
        container_take_cgroup(&cgroups->container, controllers, path, uid);
    }
    return true;
}

bool process_cgroups_read(struct process_cgroups *cgroups, pid_t pid)
{
    return cgroups_read(cgroups, pid, (uid_t)-1);
}

/* In a cgroup namespace our own pod has no name, and so its processes are in none. */
void process_info_separate_pods(void)
{
    struct process_cgroups cgroups;
    (void)cgroups_read(&cgroups, getpid(), 0);
    pods.separate = true;
    pods.own = cgroups.container;
    pods.seen = *pods.own.pod_uid || daemon_is_in_pod() || access(POD_LOGS, F_OK) == 0;
}

bool host_has_pods(void)
{
    return pods.separate && (pods.seen || kubelet_has_cgroups());
}

user_id pod_user(const char *name)
{
    return POD_USER_FIRST + text_hash(name, strlen(name)) % POD_USER_FIRST;
}

static struct process_owner container_owner(const struct container *container, uid_t uid)
{
    struct process_owner owner = {uid, .chose_groups = pods.separate && container->unproved_pod};
    if (!pods.separate || !*container->pod_uid || text_equal(container->pod_uid, pods.own.pod_uid))
        return owner;
    pods.seen = owner.chose_groups = true;
    snprintf(owner.name, sizeof(owner.name), "%u@%s", uid, container->pod_uid);
    owner.user = pod_user(owner.name);
    return owner;
}

/* Under version 1, a process that is exiting shows as being in the root cgroup. So this is asked
 * after its cgroups have been read. */
static bool process_is_running(pid_t pid)
{
    char stat[1024];
    return proc_read(pid, "stat", stat, sizeof(stat)) &&
           !(stat_field(stat, STAT_FLAGS_FIELD) & PF_EXITING);
}

bool process_find_owner(pid_t pid, uid_t uid, struct process_cgroups *cgroups,
                        struct process_owner *owner)
{
    bool readable = cgroups_read(cgroups, pid, uid);
    *owner = container_owner(&cgroups->container, uid);
    return readable && (user_is_in_pod(owner->user) || process_is_running(pid));
}

/* The parent of a job's tasks has the title "slurmstepd: [JOB.STEP]". Only root's is read, and no
 * pod's, since reading a title waits for the process's memory, which its owner could hold up. */
static int64_t job_of_step_daemon(pid_t pid, const char *stat)
{
    char title[64];
    struct process_info daemon = {0};
    if (!strstr(stat, "(slurmstepd)"))
        return 0;
    process_info_read_status(&daemon, pid);
    struct process_cgroups cgroups;
    struct process_owner owner;
    bool roots =
        daemon.known && process_find_owner(pid, daemon.uid, &cgroups, &owner) && owner.user == 0;
    const char *job = roots && proc_read(pid, "cmdline", title, sizeof(title))
                          ? text_after(title, "slurmstepd: [")
                          : NULL;
    return job ? strtoll(job, NULL, 10) : 0;
}

/* Gives the process's parent, or 0. */
static pid_t process_info_read_own(struct process_info *process_info, pid_t pid)
{
    char stat[1024];
    *process_info = (struct process_info){.depth = 1, .pids = {pid}};
    if (!proc_read(pid, "stat", stat, sizeof(stat)))
        return 0;

    const char *name = strchr(stat, '(');
    const char *name_end = strrchr(stat, ')');
    if (name && name_end > name)
        snprintf(process_info->name, sizeof(process_info->name), "%.*s", (int)(name_end - name - 1),
                 name + 1);
    process_info->started = stat_field(stat, STAT_STARTED_FIELD);
    process_info->exiting = stat_field(stat, STAT_FLAGS_FIELD) & PF_EXITING;
    process_info_read_status(process_info, pid);
    struct process_cgroups cgroups;
    struct process_owner owner;
    uid_t uid = process_info->known ? process_info->uid : (uid_t)-1;
    if (!process_find_owner(pid, uid, &cgroups, &owner) && host_has_pods())
        process_info->known = false;
    process_info->user = owner.user;
    process_info->job = cgroups.job;
    process_info->container = cgroups.container;
    return (pid_t)stat_field(stat, STAT_PARENT_FIELD);
}

void process_info_read_alone(struct process_info *process_info, pid_t pid)
{
    (void)process_info_read_own(process_info, pid);
}

void process_info_read(struct process_info *process_info, pid_t pid)
{
    char stat[1024];
    pid_t parent = process_info_read_own(process_info, pid);
    while (parent > 0 && process_info->depth < PROCESS_INFO_DEPTH_MAX) {
        process_info->pids[process_info->depth++] = parent;
        if (!proc_read(parent, "stat", stat, sizeof(stat)))
            break;
        process_info->job = process_info->job ?: job_of_step_daemon(parent, stat);
        parent = (pid_t)stat_field(stat, STAT_PARENT_FIELD);
    }
}

bool process_info_includes(const struct process_info *process_info, pid_t ancestor)
{
    for (size_t i = 0; i < process_info->depth; i++)
        if (ancestor > 0 && process_info->pids[i] == ancestor)
            return true;
    return false;
}

bool process_is_gone(pid_t pid)
{
    return kill(pid, 0) < 0 && errno == ESRCH;
}

int process_info_watch(pid_t pid)
{
    int pidfd = (int)syscall(SYSCALL_PIDFD_OPEN, pid, 0);
    if (pidfd >= 0 || (errno != ENOSYS && errno != EPERM))
        return pidfd < 0 ? -errno : pidfd;
    if (process_is_gone(pid))
        return -ESRCH;

    const struct itimerspec ticks = {.it_value.tv_nsec = 1,
                                     .it_interval.tv_nsec = WATCH_INTERVAL_NS};
    AUTO_CLOSE int timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    return timer < 0 || timerfd_settime(timer, 0, &ticks, NULL) < 0 ? -errno : fd_take(&timer);
}

bool process_info_has_exited(int watch, pid_t pid, int64_t started)
{
    uint64_t ticks;
    bool is_pidfd = read(watch, &ticks, sizeof(ticks)) < 0 && errno != EAGAIN;
    if (is_pidfd || process_is_gone(pid))
        return true;

    /* A process whose first thread has left shows as a zombie too, but has more threads. */
    char stat[1024];
    if (!proc_read(pid, "stat", stat, sizeof(stat)))
        return false;
    bool zombie = text_after(strrchr(stat, ')') ?: "", ") Z");
    return (zombie && stat_field(stat, STAT_THREADS_FIELD) <= 1) ||
           (started && stat_field(stat, STAT_STARTED_FIELD) != started);
}
