#include "ctl/commands/run/process.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "proto/base/cleanup.h"
#include "proto/base/clock.h"
#include "proto/base/sysfs.h"
#include "proto/base/text.h"

/* Fields of /proc/PID/stat, numbered as in proc(5). */
#define STAT_STATE 3
#define STAT_PARENT 4
#define STAT_STARTED 22

/* The second field is the name, which may hold spaces and ")". */
static const char *stat_field(const char *stat, int field)
{
    const char *at = strrchr(stat, ')');
    for (int i = 2; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? at + 1 : "";
}

struct process_status process_status_read(pid_t pid)
{
    char folder[32], stat[1024];
    snprintf(folder, sizeof(folder), "/proc/%d", pid);
    if (sysfs_read_text(folder, "stat", stat, sizeof(stat)) < 0)
        return (struct process_status){0};

    char state = *stat_field(stat, STAT_STATE);
    int64_t ticks = strtoll(stat_field(stat, STAT_STARTED), NULL, 10) + 1;
    return (struct process_status){
        .alive = state != 'Z' && state != 'X',
        .stopped = state == 'T' || state == 't',
        .parent = (pid_t)strtol(stat_field(stat, STAT_PARENT), NULL, 10),
        .started_unix_ns = ticks * (NS_PER_S / sysconf(_SC_CLK_TCK)) + clock_unix_offset(),
    };
}

bool process_has_stopped_child(pid_t pid)
{
    char folder[64], children[4096];
    snprintf(folder, sizeof(folder), "/proc/%d/task/%d", pid, pid);
    if (sysfs_read_text(folder, "children", children, sizeof(children)) < 0)
        return false;

    char *rest = children;
    for (long child; (child = strtol(rest, &rest, 10)) > 0;)
        if (process_status_read((pid_t)child).stopped)
            return true;
    return false;
}

bool process_has_variable(pid_t pid, const char *name)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/environ", pid);
    CLEANUP(fclosep) FILE *file = fopen(path, "re");
    AUTO_FREE char *entry = NULL;
    size_t size = 0;
    bool found = false;
    while (file && !found && getdelim(&entry, &size, '\0', file) > 0) {
        const char *rest = text_after(entry, name);
        found = rest && *rest == '=';
    }
    return found;
}
