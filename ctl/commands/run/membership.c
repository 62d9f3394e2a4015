#include "ctl/commands/run/membership.h"

#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "ctl/render/message.h"
#include "proto/base/clock.h"

/* The command's signals and its end go unnoticed while we wait for a private daemon to start. */
#define RESTART_TIMEOUT_NS (100 * NS_PER_MS)

#define RETRY_MIN_NS (20 * NS_PER_MS)
#define RETRY_MAX_NS (2 * NS_PER_S)

int membership_init(struct run_membership *membership, struct connection *connection,
                    const struct reply *opened)
{
    struct session_ref *ref = &membership->ref;
    *membership = (struct run_membership){.connection = connection, .ref.run = opened->session.run};
    if (!session_name_is_valid(opened->session.name))
        return fail(-EBADMSG, "the daemon at %s named no session", connection->socket);
    snprintf(ref->name, sizeof(ref->name), "%s", opened->session.name);
    snprintf(membership->label, sizeof(membership->label), "%s@%" PRId64, ref->name, ref->run);
    setenv("GPUREEL_SESSION", membership->label, 1);
    setenv("GPUREEL_SOCKET", connection->socket, 1);
    return 0;
}

static int membership_disconnect(struct run_membership *membership, int error)
{
    struct connection *connection = membership->connection;
    connection_close(connection);
    membership->unanswered = 0;
    return FAIL(&connection->problem, error, "the daemon at %s %s", connection->socket,
                error == -ETIMEDOUT ? "does not answer; it is stopped or overloaded"
                                    : "has gone; its log may say why");
}

/* Our few small requests always fit the socket's buffer. */
static int membership_send(struct run_membership *membership, struct request request)
{
    struct wire *wire = &membership->connection->wire;
    request.user = membership->connection->user;
    int r = wire_queue(wire, &request_schema, &request) ?: wire_flush(wire);
    return r < 0 ? membership_disconnect(membership, r) : 0;
}

/* Gives -EAGAIN if no reply has come yet, and a refusal's own errno. */
static int membership_receive(struct run_membership *membership, struct reply *reply)
{
    struct connection *connection = membership->connection;
    int r = wire_receive(&connection->wire)
                ?: codec_decode(&connection->wire.message, &reply_schema, reply);
    if (r < 0)
        return r == -EAGAIN ? r : membership_disconnect(membership, r);
    return connection_take_refusal(connection, reply);
}

static int membership_rejoin(struct run_membership *membership, int64_t deadline)
{
    struct connection *connection = membership->connection;
    int r = connection_dial(connection);
    if (r == 0) {
        membership->unanswered++;
        r = membership_send(membership, control_hello());
    } else {
        /* This starts a private daemon, and says why another cannot be reached. */
        connection->quiet = true;
        r = connection_open(connection, deadline);
        connection->quiet = false;
    }
    if (r < 0)
        return r;

    membership->unanswered++;
    return membership_send(membership, (struct request){.type = "open",
                                                        .origin = ORIGIN_RUN,
                                                        .name = membership->ref.name,
                                                        .run = membership->ref.run,
                                                        .join = true});
}

/* Takes the next reply that membership_rejoin has asked for, as membership_receive does. */
static int membership_receive_rejoin(struct run_membership *membership)
{
    int r = membership_receive(membership, &(struct reply){0});
    if (r == 0) {
        membership->unanswered--;
    } else if (r != -EAGAIN) {
        membership->ended = r == -ESHUTDOWN || r == -ENOENT;
        membership->unanswered = 0;
        connection_close(membership->connection);
    }
    return r;
}

void membership_await_command(struct run_membership *membership, struct command *command)
{
    struct connection *connection = membership->connection;
    int64_t retry_at = 0, retry_ns = RETRY_MIN_NS;

    /* Nothing is printed: the terminal is the command's, and the reel's gap tells of an outage. */
    while (command_dispatch(command)) {
        bool away = !connection_is_open(connection) && !membership->ended;
        if (away && clock_now() >= retry_at) {
            membership_rejoin(membership, clock_now() + RESTART_TIMEOUT_NS);
            retry_at = clock_now() + retry_ns;
            retry_ns = MIN(2 * retry_ns, RETRY_MAX_NS);
            continue;
        }

        struct pollfd watched[] = {
            {.fd = command->events, .events = POLLIN},
            {.fd = connection->wire.fd, .events = POLLIN},
        };
        int64_t wake_at = away ? retry_at : connection_watch(connection);
        wake_at = MIN(wake_at, command_next_check(command));
        if (poll(watched, COUNT_OF(watched), clock_poll_timeout(wake_at)) <= 0 ||
            !watched[1].revents)
            continue;
        if (membership->unanswered == 0)
            connection_close(connection);
        while (membership->unanswered > 0 && membership_receive_rejoin(membership) == 0)
            if (membership->unanswered == 0)
                retry_ns = RETRY_MIN_NS;
    }
}

void membership_send_leave(struct run_membership *membership, int exit_status, int64_t deadline)
{
    struct request leave = {
        .type = "leave", .exit_status = {true, exit_status}, .ranks = membership->ranks};
    membership->exit_status = exit_status;
    if (membership->ended ||
        (connection_is_open(membership->connection) && membership_send(membership, leave) == 0))
        return;
    if (membership_rejoin(membership, deadline) == 0)
        membership_send(membership, leave);
}

static int membership_receive_leave(struct run_membership *membership, int64_t deadline,
                                    struct reply *reply)
{
    struct connection *connection = membership->connection;
    while (!membership->ended) {
        if (!connection_is_open(connection))
            return -ECONNRESET;
        bool rejoining = membership->unanswered > 0;
        int r = rejoining ? membership_receive_rejoin(membership)
                          : membership_receive(membership, reply);
        if (r != -EAGAIN && !rejoining)
            return r;
        if (r != -EAGAIN)
            continue;
        if (clock_now() >= deadline)
            return membership_disconnect(membership, -ETIMEDOUT);
        int64_t watch_at = connection_watch(connection);
        poll(&(struct pollfd){.fd = connection->wire.fd, .events = POLLIN}, 1,
             clock_poll_timeout(MIN(watch_at, deadline)));
    }
    return 0;
}

int membership_await_leave(struct run_membership *membership, struct reply *reply)
{
    int64_t deadline = clock_now() + membership->connection->timeout_ns;
    *reply = (struct reply){0};
    int r = membership_receive_leave(membership, deadline, reply);
    if (r != -ECONNRESET)
        return r;
    membership_send_leave(membership, membership->exit_status, deadline);
    return membership_receive_leave(membership, deadline, reply);
}
