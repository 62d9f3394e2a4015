/* The daemon as a whole: the event loop, the control socket, signals and the watchdog.
 *
 * Event sources only take note. After each one comes a pass over everything, in which all the work
 * is done and all the freeing happens, so no part is ever called from inside another. */
#pragma once

#include "proto/private_folder.h"

struct settings {
    const char *socket;
    const char *state_dir;
    const char *config; /* NULL for the default file, which need not exist */
    const char *sampler_dir;
    const char *host_name; /* NULL for the kernel's */
    int simulate;
    bool exit_when_idle;
    struct daemon_id private_id; /* empty unless `gpureel` started the daemon for one job */
};

/* Runs until it is told to stop. Gives 0, or a negative errno after logging the cause;
 * -EWOULDBLOCK means that another daemon has the socket or the state folder. */
int manager_run(const struct settings *settings);
