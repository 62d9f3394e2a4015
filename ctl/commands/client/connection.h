/* The control tool's connection to a daemon: the one that was named, the system's, or the user's
 * own.
 *
 *     CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
 *     struct reply reply;
 *     int r = connection_ask(&connection, &(struct request){.type = "gpus"}, &reply);
 */
#pragma once

#include "ctl/commands/cli/invocation.h"
#include "ctl/commands/client/private_daemon.h"
#include "proto/control.h"
#include "proto/wire.h"

struct connection {
    const char *named;  /* --socket, or NULL */
    const char *user;   /* --user, or NULL; sent with every request */
    int64_t timeout_ns; /* for a reply to connection_ask */
    bool quiet;         /* leave failures unprinted, in `problem` */

    /* From the first attempt to connect. */
    char *socket;    /* absolute */
    char *state_dir; /* of a private daemon; else NULL */
    int simulate;    /* the simulated GPUs of a private daemon */

    /* With a private daemon. */
    struct daemon_id own;      /* of this job's daemon */
    struct daemon_id peer;     /* of the daemon at `socket` */
    struct session_ref shared; /* the run to follow to another job's daemon; no name if none */
    int reel_lock, spool_lock; /* see connection_lock_reel */
    struct private_probe probe;

    struct reply *hello; /* the daemon's; NULL until it has answered */
    struct wire wire;    /* `fd` is -1 while not connected */
    struct buffer problem;
};

/* Connects to nothing yet. */
struct connection connection_for(const struct invocation *invocation);
void connection_deinit(struct connection *connection);

/* Connects and says hello, unless that is done. Starts a private daemon if need be. */
int connection_open(struct connection *connection, int64_t deadline);

/* Sends a request, connecting first if need be, and prints the reply's notes. `reply` lasts until
 * the next request, and a descriptor that came with it waits in `wire.descriptor_in` as long. An
 * error reply gives control_error_number's errno, but -EUSAGE for "invalid". After any other
 * failure the connection is closed, and the next request makes a new one. */
int connection_ask(struct connection *connection, const struct request *request,
                   struct reply *reply);

/* The same with a deadline of the caller's for the reply, which may be TIME_NEVER. */
int connection_ask_until(struct connection *connection, const struct request *request,
                         int64_t deadline, struct reply *reply);

/* Connects to whichever daemon has this connection's run now, without a hello and without
 * starting one. Gives wire_connect's errors. */
int connection_dial(struct connection *connection);

/* Whoever waits on `wire.fd` calls this, and again at the time that it gives. It kills this job's
 * private daemon if that stays silent, which then shows as a hang-up. It never waits. */
int64_t connection_watch(struct connection *connection);

/* Sends the descriptors of GPUs' device files that `reply` asks for. connection_ask does so by
 * itself. */
int connection_prove(struct connection *connection, const struct reply *reply, int64_t deadline);

/* For a reply that the caller has read from `wire`: gives 0, or the errno of an error reply, whose
 * message it puts in `problem`. */
int connection_take_refusal(struct connection *connection, const struct reply *reply);

void connection_close(struct connection *connection);

static inline bool connection_is_open(const struct connection *connection)
{
    return connection->wire.fd >= 0;
}

/* How to simulate GPUs. GPUREEL_SIMULATE reaches only a private daemon. */
const char *connection_simulation_advice(bool is_private);

static inline bool connection_is_simulated(const struct connection *connection)
{
    return connection->hello && connection->hello->simulated_gpus > 0;
}
