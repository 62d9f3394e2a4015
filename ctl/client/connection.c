#include "ctl/client/connection.h"

#include <poll.h>
#include <stdio.h>

#include "ctl/cli/message.h"
#include "ctl/client/private_daemon.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/socket_path.h"

/* A daemon says hello at once. Other replies may wait for a vendor library or a disk. */
#define HELLO_PATIENCE_NS (15 * NS_PER_S)
#define REPLY_PATIENCE_NS (120 * NS_PER_S)

#define RETRY_MS 5

struct connection connection_for(const struct invocation *invocation)
{
    struct connection connection = {
        .named = invocation_value(invocation, &option_socket),
        .user = invocation_value(invocation, &option_user),
        .patience_ns = REPLY_PATIENCE_NS,
    };
    wire_init(&connection.wire, -1, REPLY_SIZE_MAX);
    return connection;
}

void connection_close(struct connection *connection)
{
    wire_deinit(&connection->wire);
}

void connection_deinit(struct connection *connection)
{
    connection_close(connection);
    codec_free(TAKE(connection->hello));
    free(TAKE(connection->socket));
    free(TAKE(connection->state_dir));
    buffer_deinit(&connection->problem);
}

static int connection_locate(struct connection *connection)
{
    const char *named = connection->named ? connection->named : getenv("GPUREEL_SOCKET");
    connection->simulate = private_daemon_simulate();
    if (named && *named) {
        connection->socket = socket_path_absolute(named);
    } else if (access(SYSTEM_SOCKET, F_OK) == 0 || errno != ENOENT) {
        connection->socket = strdup(SYSTEM_SOCKET);
    } else if (connection->simulate < 0) {
        return FAIL(&connection->problem, -EUSAGE,
                    "GPUREEL_SIMULATE is '%s'; give a number of GPUs from 0 to %d",
                    getenv("GPUREEL_SIMULATE"), SIMULATED_GPUS_MAX);
    } else if (!(connection->state_dir = private_daemon_state_dir(connection->simulate))) {
        return FAIL(&connection->problem, -ENOENT,
                    "a private daemon needs a folder for its reels; set HOME or XDG_STATE_HOME");
    } else {
        connection->socket = private_daemon_socket(connection->state_dir);
    }
    return connection->socket ? 0 : -ENOMEM;
}

/* Fails only if no reply came, and then closes the connection. */
static int connection_exchange(struct connection *connection, const struct request *request,
                               int64_t deadline, struct reply *reply)
{
    struct wire *wire = &connection->wire;
    fd_close(&wire->descriptor_in);
    int r = wire_queue(wire, &request_schema, request);
    if (r == 0 && wire->out.size > REQUEST_SIZE_MAX)
        r = -E2BIG;
    if (r == 0)
        r = wire_flush_until(wire, deadline);

    /* A daemon that turns a peer away may have said why before it hung up. */
    if (r == 0 || r == -EPIPE)
        r = wire_receive_until(wire, deadline);
    if (r == 0)
        r = codec_decode(&wire->message, &reply_schema, reply);
    if (r == 0 && !text_equal(reply->type, "ok") && !text_equal(reply->type, "error"))
        r = -EBADMSG;
    if (r < 0)
        connection_close(connection);
    return r;
}

static int connection_explain(struct connection *connection, int error)
{
    const char *socket = connection->socket;
    switch (-error) {
    case ENOENT:
    case ECONNREFUSED:
        return FAIL(&connection->problem, -ENOTCONN, "no daemon listens at %s; %s", socket,
                    text_equal(socket, SYSTEM_SOCKET)
                        ? "start it with 'systemctl start gpureeld.socket'"
                        : "start gpureeld there, or correct --socket or GPUREEL_SOCKET");
    case EAGAIN:
    case ETIMEDOUT:
        return FAIL(&connection->problem, -ETIMEDOUT,
                    "the daemon at %s does not answer; it is stopped or overloaded", socket);
    case ECONNRESET:
        return FAIL(&connection->problem, error, "the daemon at %s hung up; its log may say why",
                    socket);
    case EBADMSG:
    case EMSGSIZE:
        return FAIL(&connection->problem, error, "what answers at %s is not a gpureel daemon",
                    socket);
    case E2BIG:
        return FAIL(&connection->problem, -EUSAGE, "the arguments exceed a request's %d KiB",
                    REQUEST_SIZE_MAX >> 10);
    default:
        return FAIL(&connection->problem, error, "cannot reach the daemon at %s: %s", socket,
                    strerror(-error));
    }
}

static int connection_take_refusal(struct connection *connection, const struct reply *reply)
{
    if (text_equal(reply->type, "ok"))
        return 0;
    int error = control_error_number(reply->code);
    return FAIL(&connection->problem, error == -EINVAL ? -EUSAGE : error, "%s",
                reply->message ? reply->message : "the daemon refused, and gave no reason");
}

static int connection_greet(struct connection *connection, int64_t deadline, struct reply *reply)
{
    int fd = wire_connect(connection->socket);
    if (fd < 0)
        return fd;
    wire_init(&connection->wire, fd, REPLY_SIZE_MAX);
    struct request hello = control_hello();
    return connection_exchange(connection, &hello, deadline, reply);
}

/* A private daemon may be absent, starting or leaving, and other tools may be starting one too:
 * keep one candidate going until some daemon has said hello. After that it stays for us. */
static int connection_reach(struct connection *connection, int64_t deadline, struct reply *reply)
{
    CLEANUP(private_daemon_release) struct private_daemon candidate = {0};
    int r;
    while ((r = connection_greet(connection, deadline, reply)) < 0) {
        bool absent = r == -ENOENT || r == -ECONNREFUSED || r == -ECONNRESET || r == -ENOTDIR;
        bool startable = absent && connection->state_dir;
        if (!startable && r != -EAGAIN)
            return connection_explain(connection, r);
        if (clock_now() >= deadline)
            return connection_explain(connection, -ETIMEDOUT);

        buffer_clear(&connection->problem);
        if (startable && (r = private_daemon_tend(&candidate, connection->state_dir,
                                                  connection->simulate, &connection->problem)) < 0)
            return r;
        poll(NULL, 0, RETRY_MS);
    }
    return connection_take_refusal(connection, reply);
}

static int connection_report(const struct connection *connection, int r)
{
    if (r < 0 && r != -ENOMEM && !connection->quiet)
        note("%s", buffer_text(&connection->problem));
    return r;
}

int connection_open(struct connection *connection, int64_t deadline)
{
    if (connection_is_open(connection))
        return 0;

    struct reply reply = {0};
    int r = connection->socket ? 0 : connection_locate(connection);
    if (r == 0)
        r = connection_reach(connection, MIN(deadline, clock_now() + HELLO_PATIENCE_NS), &reply);
    if (r == 0 && !connection->hello && connection->simulate != 0 && reply.simulated_gpus == 0)
        note("GPUREEL_SIMULATE applies only to a private daemon; the one at %s has real GPUs",
             connection->socket);
    if (r == 0) {
        codec_free(connection->hello);
        r = (connection->hello = codec_clone(&reply_schema, &reply)) ? 0 : -ENOMEM;
    }
    if (r < 0)
        connection_close(connection);
    return connection_report(connection, r);
}

int connection_ask_until(struct connection *connection, const struct request *request,
                         int64_t deadline, struct reply *reply)
{
    struct request addressed = *request;
    if (!addressed.user)
        addressed.user = connection->user;

    *reply = (struct reply){0};
    int r = connection_open(connection, deadline);
    if (r < 0)
        return r;
    if ((r = connection_exchange(connection, &addressed, deadline, reply)) < 0) {
        *reply = (struct reply){0};
        return connection_report(connection, connection_explain(connection, r));
    }

    r = connection_report(connection, connection_take_refusal(connection, reply));
    if (!connection->quiet)
        ARRAY_FOREACH(text, &reply->notes)
            note("%s", *text);
    return r;
}

int connection_ask(struct connection *connection, const struct request *request,
                   struct reply *reply)
{
    return connection_ask_until(connection, request, clock_now() + connection->patience_ns, reply);
}
