/* A process's place in one session: its pool, and a connection that is made again whenever it
 * breaks, until the run stops. The caller provides the locking and the waiting. */
#pragma once

#include "libclient/recorder.h"
#include "libclient/target.h"
#include "proto/visibility.h"

/* A reply that says "ok" leads to the next phase. */
enum connection_phase {
    CONNECTION_DOWN,
    CONNECTION_GREETING,
    CONNECTION_OPENING,
    CONNECTION_JOINED,
};

/* One conversation with a daemon: hello, open, any number of wakes, leave. Zeroed, it is down. */
struct daemon_connection {
    enum connection_phase phase;
    int refusal; /* the daemon's answer to the last hello or open, as a negative errno, or 0 */
    const char *path;

    /* A clone of the reply that asks for descriptors, until those have been sent. */
    struct reply *unproved;

    struct descriptor socket; /* blocks, for listener_listen; `wire` borrows it, and never blocks */
    struct wire wire;
};

/* A zeroed membership belongs to no session. */
struct membership {
    struct target *target;
    struct recorder *recorder; /* NULL until it starts */
    struct daemon_connection connection;
    int64_t retry_at;
    int unreachable; /* why the last attempt to connect failed, or 0 */
    bool joined;     /* a daemon has accepted this process, at any time */
    bool ended;      /* for good: the run has stopped, or will never take this process */
};

/* Makes a pool and tries to connect; with no daemon it still succeeds. */
int membership_start(struct membership *membership, int64_t start_by);

/* Tries to connect. It replaces the recorder if the application has closed the memfd. */
void membership_reconnect(struct membership *membership);

/* Takes in what the daemon has sent, and closes a connection that is over. */
void membership_receive(struct membership *membership);

/* Tells the user if this process has never joined, and no attempt is under way. */
void membership_tell_absence(const struct membership *membership);

/* Asks to leave; true if a reply is to be expected, and will end the connection. */
bool membership_leave(struct membership *membership);

void membership_deinit(struct membership *membership);

/* In a forked child: drops the parent's pool and connection, and keeps the target. Unless `intact`,
 * another thread was changing the membership at the fork. */
void membership_inherit(struct membership *membership, bool intact);

/* Sends a request that has only a type; false if it has not gone. */
bool connection_send(struct daemon_connection *connection, const char *type);

/* Ends the conversation, which wakes a listener, but keeps the descriptor. False if the application
 * has taken it away. */
bool connection_hang_up(struct daemon_connection *connection);
