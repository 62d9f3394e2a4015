/* Watches the process group that `run` was started in, to which shells and launchers address the
 * job's signals. A process cannot tell whether a signal was sent to it or to its group, and cannot
 * act on SIGKILL or SIGSTOP. So two small processes do that:
 *
 * - The probe stays in the group, and so receives what the group does.
 * - The watcher is the probe's parent, in a session of its own. It sees the probe stopped,
 *   continued or killed, and does the same to a command that has a group of its own. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct group_watch {
    pid_t watcher;
    int watcher_socket, probe_socket;
};

/* Call it with all signals blocked. Both processes close what they inherit once they are in place.
 * With `relays`, SIGKILL and SIGSTOP are passed on to the group that `command` may come to lead. */
int group_watch_start(struct group_watch *watch, pid_t command, bool relays);
void group_watch_stop(struct group_watch *watch);

/* Whether the signal that this process has just received from `sender` went to its whole group.
 * Ask once for each signal. If that cannot be told, the answer is no. */
bool group_watch_confirm(const struct group_watch *watch, int number, pid_t sender);

/* Has the watcher send SIGCONT to this process as soon as the command is no longer stopped. The
 * next group_watch_confirm cancels that. */
void group_watch_await_command(const struct group_watch *watch);
