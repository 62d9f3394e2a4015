/* Keeps a command joined to its run, also through restarts of the daemon.
 *
 * Requests are sent without waiting for the replies to earlier ones. So a frozen daemon never holds
 * up the command's signals, and finds the exit status in its socket even after `run` has gone. */
#pragma once

#include "ctl/commands/client/connection.h"
#include "ctl/commands/run/command.h"
#include "proto/session_name.h"

struct run_membership {
    struct connection *connection;
    struct session_ref ref;
    char label[SESSION_NAME_MAX + 32]; /* NAME@RUN */
    int unanswered;                    /* requests of a rejoin: its hello and its open */
    bool ended;                        /* the run stopped while we were away */
    int exit_status;
    int64_t ranks; /* set by the caller: commands that the run should wait for, or 0 */
};

/* Takes over from the reply to "open", and points the environment at that run. */
int membership_init(struct run_membership *membership, struct connection *connection,
                    const struct reply *opened);

/* Returns when the command has ended, whatever becomes of the daemon. */
void membership_await_command(struct run_membership *membership, struct command *command);

/* Sends the exit status. It waits only for a private daemon to start again, until `deadline`. */
void membership_send_leave(struct run_membership *membership, int exit_status, int64_t deadline);

/* Gives 0 once the daemon has all of this command's part in the reel; else connection->problem says
 * why not. `reply` is empty if the run stopped while we were away. */
int membership_await_leave(struct run_membership *membership, struct reply *reply);
