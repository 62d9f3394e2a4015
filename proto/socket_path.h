/* Where a daemon listens. The control tool and the library must agree on this, or an application
 * would not find the private daemon that `gpureel start` began. */
#pragma once

#define SYSTEM_SOCKET "/run/gpureel/control.sock"
#define SYSTEM_STATE_DIR "/var/lib/gpureel"

#define SIMULATED_GPUS_MAX 64

/* A path that holds after a change of folder. The caller frees it; NULL if there is no memory. */
char *socket_path_absolute(const char *path);

/* GPUREEL_SIMULATE as a number: 0 if unset or empty, -EINVAL if not 0 to SIMULATED_GPUS_MAX. */
int private_daemon_simulate(void);

/* The private daemons' state folder, $XDG_STATE_HOME/gpureel/HOST or HOST+simN. Their sockets are
 * there too, and not under XDG_RUNTIME_DIR or /tmp, which differ between one user's shells, jobs
 * and containers. The caller frees it. NULL if there is no home or no memory. Nothing is created.
 */
char *private_daemon_state_dir(int simulate);
