#include "daemon/confinement.h"

#include <stdio.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <systemd/sd-bus.h>

#include "daemon/process_info.h"
#include "proto/base/cleanup.h"
#include "proto/base/text.h"

#define SYSTEMD "org.freedesktop.systemd1"
#define SYSTEMD_TIMEOUT_US 250000
#define READ_WRITE 06

/* A job is "INODE FOLDER", since a later job's cgroup may get the same name. */
bool process_job(pid_t pid, struct buffer *job)
{
    struct process_cgroups cgroups;
    struct process_info process;
    bool readable = process_cgroups_read(&cgroups, pid);
    process_info_read_alone(&process, pid);
    if (!readable || !process.known || process.exiting) {
        buffer_explain(job, "0 " CGROUPS);
        return pid > 0;
    }

    bool legacy = !text_equal(cgroups.devices, "/");
    char *cgroup = legacy ? cgroups.devices : cgroups.unified;

    /* Slurm gives each step of a job a cgroup below the job's. */
    char *step = strstr(cgroup, "/step_");
    if (step)
        *step = '\0';

    AUTO_FREE char *folder = cgroup_folder(legacy ? "devices" : "", cgroup, strlen(cgroup));
    struct stat status;
    if (folder && stat(folder, &status) == 0) {
        buffer_explain(job, "%ju %s", (uintmax_t)status.st_ino, folder);
        return true;
    }
    if (*process.container.pod_uid)
        buffer_explain(job, JOB_OF_POD "%s", process.container.pod_uid);
    return *process.container.pod_uid;
}

bool job_cgroup_exists(const char *job)
{
    char *folder;
    struct stat status;
    unsigned long long inode = strtoull(job, &folder, 10);
    return *folder == ' ' && stat(folder + 1, &status) == 0 && status.st_ino == inode;
}

/* Whether `cgroup` is that of a running unit, for which systemd has no rule for devices. The owner
 * of a delegated unit, such as Slurm or Docker, may have set rules of its own; but a user's own
 * systemd has no right to. */
static bool unit_allows_devices(sd_bus *bus, const char *cgroup)
{
    const char *unit = basename(cgroup);
    const char *interface = text_equal(strrchr(unit, '.'), ".slice")   ? SYSTEMD ".Slice"
                            : text_equal(strrchr(unit, '.'), ".scope") ? SYSTEMD ".Scope"
                                                                       : SYSTEMD ".Service";
    AUTO_FREE char *path = NULL, *group = NULL, *policy = NULL;
    CLEANUP(sd_bus_message_unrefp) sd_bus_message *rules = NULL;
    int delegated = true;
    if (sd_bus_path_encode("/org/freedesktop/systemd1/unit", unit, &path) < 0 ||
        sd_bus_get_property_string(bus, SYSTEMD, path, interface, "ControlGroup", NULL, &group) <
            0 ||
        sd_bus_get_property_string(bus, SYSTEMD, path, interface, "DevicePolicy", NULL, &policy) <
            0 ||
        sd_bus_get_property(bus, SYSTEMD, path, interface, "DeviceAllow", NULL, &rules, "a(ss)") <
            0 ||
        sd_bus_get_property_trivial(bus, SYSTEMD, path, interface, "Delegate", NULL, 'b',
                                    &delegated) < 0)
        return false;
    return text_equal(group, cgroup) && text_equal(policy, "auto") &&
           sd_bus_message_read(rules, "a(ss)", 0) >= 0 && (!delegated || text_after(unit, "user@"));
}

/* A cgroup's rules cannot be read without privilege, so systemd is asked for each level's. */
static bool cgroup_is_plain(const char *cgroup, const char *ours)
{
    if (text_equal(cgroup, "/") || text_equal(cgroup, ours))
        return true;

    CLEANUP(sd_bus_close_unrefp) sd_bus *bus = NULL;
    if (sd_bus_open_system(&bus) < 0 || sd_bus_set_method_call_timeout(bus, SYSTEMD_TIMEOUT_US) < 0)
        return false;

    for (const char *end = cgroup; *end;) {
        end = strchrnul(end + 1, '/');
        AUTO_FREE char *level = strndup(cgroup, (size_t)(end - cgroup));
        if (!level || !unit_allows_devices(bus, level))
            return false;
        if (text_after(basename(level), "user@"))
            break; /* systemd does not know the units below a user's own systemd */
    }
    return true;
}

bool process_has_plain_cgroups(pid_t pid, user_id user)
{
    struct process_cgroups theirs, ours;
    (void)process_cgroups_read(&ours, getpid());
    bool plain = process_cgroups_read(&theirs, pid) &&
                 cgroup_is_plain(theirs.devices, ours.devices) &&
                 cgroup_is_plain(theirs.unified, ours.unified);

    /* Under version 1, a process that is exiting shows as being in the root cgroup. */
    struct process_info process;
    process_info_read_alone(&process, pid);
    return plain && process.known && process.uid == user && !process.exiting;
}

/* Lists what is mounted at `path` and at the folders above it, except for the root. */
static bool mounts_list(pid_t pid, const char *path, struct buffer *list)
{
    char name[64];
    snprintf(name, sizeof(name), "/proc/%d/mountinfo", pid);
    CLEANUP(fclosep) FILE *file = fopen(name, "re");
    AUTO_FREE char *line = NULL;
    size_t size = 0;
    while (file && getline(&line, &size, file) > 0) {
        char device[32], root[256], point[64];
        if (sscanf(line, "%*s %*s %31s %255s %63s", device, root, point) != 3)
            return false;
        const char *rest = text_after(path, point);
        if (rest && (*rest == '/' || !*rest))
            buffer_printf(list, "%s %s %s\n", device, root, point);
    }
    return file && !ferror(file) && !list->failed;
}

static bool mode_allows(const char *path, uid_t uid, const gid_t *groups, size_t group_count)
{
    struct stat status;
    if (stat(path, &status) < 0 || getxattr(path, "system.posix_acl_access", NULL, 0) >= 0)
        return false;

    int shift = 0;
    for (size_t i = 0; i < group_count; i++)
        shift = groups[i] == status.st_gid ? 3 : shift;
    shift = uid == status.st_uid ? 6 : shift;
    return (status.st_mode >> shift & READ_WRITE) == READ_WRITE;
}

bool process_reaches_device(pid_t pid, uid_t uid, const gid_t *groups, size_t group_count,
                            const char *path)
{
    CLEANUP(buffer_deinit) struct buffer theirs = {0}, ours = {0};
    return mode_allows(path, uid, groups, group_count) && mounts_list(pid, path, &theirs) &&
           mounts_list(getpid(), path, &ours) &&
           text_equal(buffer_text(&theirs), buffer_text(&ours));
}
