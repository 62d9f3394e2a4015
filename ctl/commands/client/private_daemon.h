/* Starts this job's own daemon, detached from the caller's terminal, session and descriptors, and
 * ends it if it falls silent. */
#pragma once

#include <sys/types.h>

#include "proto/private_folder.h"

/* A daemon that this process starts. If several tools start one at once, a lock lets one stay. */
struct private_daemon {
    pid_t parent; /* our child and the daemon's parent, which exits as the daemon does */
    off_t log_start;
};

/* Starts a daemon, unless the last one started still runs. Never waits. If that one failed, or none
 * can start, appends why to `problem`. SIGCHLD must not be ignored. */
int private_daemon_ensure(struct private_daemon *daemon, const char *state_dir,
                          const struct daemon_id *id, int simulate, struct buffer *problem);

/* Lets the daemon run on, as no descendant of this process. */
void private_daemon_release(struct private_daemon *daemon);

/* Says hello to a daemon now and then, on a connection of its own. */
struct private_probe {
    int fd; /* of the hello that awaits its answer, or -1 */
    int64_t next_at;

    /* Silence is counted in probes, not in time, since this process may be suspended too. */
    unsigned misses;
    unsigned idle_misses; /* the latest probes in a row at which the daemon had not run at all */
    uint64_t status_hash; /* of its context switches at the last probe */
};

/* Never waits. Call it again at `probe->next_at`. It kills the daemon at `socket`, to which the
 * caller is `connected`, after three seconds of silence, or a minute if it is at work. A process
 * outside our own cgroups is left alone. */
void private_daemon_probe(struct private_probe *probe, const char *socket, int connected);
