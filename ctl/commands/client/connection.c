#include "ctl/commands/client/connection.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <sys/file.h>

#include "ctl/render/message.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/reel_file.h"
#include "proto/socket_path.h"
#include "proto/visibility.h"

/* A daemon answers hello at once. Other replies may wait for a vendor library or a disk. */
#define HELLO_TIMEOUT_NS (15 * NS_PER_S)
#define REPLY_TIMEOUT_NS (120 * NS_PER_S)

/* How long to wait for another job's daemon, and for our own before starting a spare one. */
#define FOREIGN_TIMEOUT_NS (3 * NS_PER_S)
#define SPARE_AFTER_NS (5 * NS_PER_S)

#define RETRY_MS 5
#define JOIN_ATTEMPTS 3
#define LOCK_ATTEMPTS 20

struct connection connection_for(const struct invocation *invocation)
{
    struct connection connection = {
        .named = invocation_value(invocation, &option_socket),
        .user = invocation_value(invocation, &option_user),
        .timeout_ns = REPLY_TIMEOUT_NS,
        .reel_lock = -1,
        .spool_lock = -1,
        .probe.fd = -1,
    };
    wire_init(&connection.wire, -1, REPLY_SIZE_MAX);
    return connection;
}

void connection_close(struct connection *connection)
{
    wire_deinit(&connection->wire);
    fd_close(&connection->probe.fd);
}

void connection_deinit(struct connection *connection)
{
    connection_close(connection);
    fd_close(&connection->reel_lock);
    fd_close(&connection->spool_lock);
    codec_free(TAKE(connection->hello));
    free(TAKE(connection->socket));
    free(TAKE(connection->state_dir));
    buffer_deinit(&connection->problem);
}

/* Each `spare` number gives the job a different daemon. */
static void connection_identify(struct connection *connection, unsigned spare)
{
    CLEANUP(visibility_deinit) struct visibility visibility = {0};
    visibility_gather(&visibility);
    connection->own =
        daemon_id_make((text_list){visibility.devices.items, visibility.devices.count}, spare);
}

/* Chooses the daemon's socket. A job can inherit GPUREEL_SOCKET from another job's `run`, so a
 * private daemon's socket in that variable only means: use a private daemon. */
static int connection_locate(struct connection *connection)
{
    if (connection->socket)
        return 0;

    const char *named = connection->named ?: getenv("GPUREEL_SOCKET");
    connection->simulate = private_daemon_simulate();
    AUTO_FREE char *state_dir = private_daemon_state_dir(connection->simulate);
    bool inherited =
        named && !connection->named && state_dir && private_folder_has_socket(state_dir, named);
    if (named && *named && !inherited) {
        connection->socket = socket_path_absolute(named);
    } else if (!inherited && (access(SYSTEM_SOCKET, F_OK) == 0 || errno != ENOENT)) {
        connection->socket = strdup(SYSTEM_SOCKET);
    } else if (connection->simulate < 0) {
        return FAIL(&connection->problem, -EUSAGE,
                    "GPUREEL_SIMULATE is '%s'; give a number of GPUs from 0 to %d",
                    getenv("GPUREEL_SIMULATE"), SIMULATED_GPUS_MAX);
    } else if (!(connection->state_dir = TAKE(state_dir))) {
        return FAIL(&connection->problem, -ENOENT,
                    "a private daemon needs a folder for its reels; set HOME or XDG_STATE_HOME");
    } else {
        connection->socket = private_folder_socket(connection->state_dir, &connection->peer);
        connection_identify(connection, 0);
    }
    return 0;
}

int connection_dial(struct connection *connection)
{
    if (connection->state_dir) {
        if (!*connection->shared.name ||
            !private_folder_find_owner(connection->state_dir, &connection->shared, &connection->own,
                                       &connection->peer))
            connection->peer = connection->own;
        free(connection->socket);
        connection->socket = private_folder_socket(connection->state_dir, &connection->peer);
    }

    int fd = wire_connect(connection->socket);
    if (fd >= 0)
        wire_init(&connection->wire, fd, REPLY_SIZE_MAX);
    return MIN(fd, 0);
}

int64_t connection_watch(struct connection *connection)
{
    if (!connection_is_open(connection) || !connection->state_dir ||
        !daemon_id_equal(&connection->peer, &connection->own))
        return TIME_NEVER;
    private_daemon_probe(&connection->probe, connection->socket, connection->wire.fd);
    return connection->probe.next_at;
}

static int connection_receive(struct connection *connection, int64_t deadline)
{
    int r;
    do {
        int64_t watch_at = connection_watch(connection);
        r = wire_receive_until(&connection->wire, MIN(watch_at, deadline));
    } while (r == -ETIMEDOUT && clock_now() < deadline);
    return r;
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
    r = r ?: wire_flush_until(wire, deadline);

    /* A daemon that turns a peer away may have said why before it hung up. */
    if (r == 0 || r == -EPIPE)
        r = connection_receive(connection, deadline);
    r = r ?: codec_decode(&wire->message, &reply_schema, reply);
    if (r == 0 && !text_equal(reply->type, "ok") && !text_equal(reply->type, "error"))
        r = -EBADMSG;
    if (r < 0)
        connection_close(connection);
    return r;
}

/* False in a pod or a container, even if its host has systemd. */
static bool systemd_is_running(void)
{
    return access("/run/systemd/system", F_OK) == 0;
}

const char *connection_simulation_advice(bool is_private)
{
    if (is_private)
        return "GPUREEL_SIMULATE=2 simulates two";
    return systemd_is_running()
               ? "the daemon's option --simulate 2 simulates two; for the service, "
                 "add it with 'systemctl edit gpureeld'"
               : "the daemon's option --simulate 2 simulates two";
}

static const char *socket_start_advice(const char *socket)
{
    if (!text_equal(socket, SYSTEM_SOCKET))
        return "start gpureeld there, or correct --socket or GPUREEL_SOCKET";
    return systemd_is_running()
               ? "start it with 'systemctl start gpureeld.socket'"
               : "start gpureeld on the host; in Kubernetes, check this node's pod "
                 "of the gpureel DaemonSet";
}

static int connection_explain(struct connection *connection, int error)
{
    const char *socket = connection->socket;
    switch (-error) {
    case ENOENT:
    case ECONNREFUSED:
        return FAIL(&connection->problem, -ENOTCONN, "no daemon listens at %s; %s", socket,
                    socket_start_advice(socket));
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

int connection_take_refusal(struct connection *connection, const struct reply *reply)
{
    if (text_equal(reply->type, "ok"))
        return 0;
    int error = control_error_number(reply->code);
    return FAIL(&connection->problem, error == -EINVAL ? -EUSAGE : error, "%s",
                reply->message ?: "the daemon refused, and gave no reason");
}

static int connection_greet(struct connection *connection, int64_t deadline, struct reply *reply)
{
    struct request hello = control_hello();
    return connection_dial(connection) ?: connection_exchange(connection, &hello, deadline, reply);
}

/* A private daemon may be absent, starting or leaving, and other tools may be starting one too:
 * so this keeps starting one until some daemon answers hello, after which it does not exit. If a
 * silent daemon cannot be killed, as when it is stuck in the kernel, a spare takes its place. */
static int connection_reach(struct connection *connection, int64_t deadline, struct reply *reply)
{
    CLEANUP(private_daemon_release) struct private_daemon candidate = {0};
    int64_t spare_at = connection->state_dir ? clock_now() + SPARE_AFTER_NS : TIME_NEVER;
    unsigned spares = 0;
    int r;
    while ((r = connection_greet(connection, MIN(deadline, spare_at), reply)) < 0) {
        bool absent = r == -ENOENT || r == -ECONNREFUSED || r == -ECONNRESET || r == -ENOTDIR;
        bool startable = absent && connection->state_dir;
        if (!startable && r != -EAGAIN && r != -ETIMEDOUT)
            return connection_explain(connection, r);
        if (clock_now() >= deadline)
            return connection_explain(connection, -ETIMEDOUT);

        buffer_clear(&connection->problem);
        if (clock_now() >= spare_at) {
            private_daemon_release(&candidate);
            spare_at = clock_now() + SPARE_AFTER_NS;
            connection_identify(connection, ++spares);
        } else if (startable &&
                   (r = private_daemon_ensure(&candidate, connection->state_dir, &connection->own,
                                              connection->simulate, &connection->problem)) < 0) {
            return r;
        }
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

static int connection_establish(struct connection *connection, int64_t deadline)
{
    if (connection_is_open(connection))
        return 0;

    struct reply reply = {0};
    int r = connection_locate(connection);
    r = r ?: connection_reach(connection, MIN(deadline, clock_now() + HELLO_TIMEOUT_NS), &reply);
    if (r == 0 && !connection->hello && connection->simulate != 0 && reply.simulated_gpus == 0)
        note("GPUREEL_SIMULATE applies only to a private daemon; the one at %s has real GPUs",
             connection->socket);
    if (r == 0) {
        codec_free(connection->hello);
        connection->hello = codec_clone(&reply_schema, &reply);
    } else {
        connection_close(connection);
    }
    return r;
}

int connection_open(struct connection *connection, int64_t deadline)
{
    return connection_report(connection, connection_establish(connection, deadline));
}

int connection_prove(struct connection *connection, const struct reply *reply, int64_t deadline)
{
    CLEANUP(device_proof_close) struct device_proof proof = {0};
    device_proof_open(&proof, reply->prove);
    return device_proof_send(&proof, &connection->wire, deadline);
}

static int connection_request(struct connection *connection, const struct request *request,
                              int64_t deadline, struct reply *reply)
{
    *reply = (struct reply){0};
    int r = connection_establish(connection, deadline);
    if (r < 0)
        return r;

    struct request proving = *request;
    proving.proves = true;
    r = connection_exchange(connection, &proving, deadline, reply);
    if (r == 0 && reply->prove.count > 0)
        r = connection_prove(connection, reply, deadline)
                ?: connection_exchange(connection, &proving, deadline, reply);
    if (r < 0) {
        connection_close(connection);
        *reply = (struct reply){0};
        return connection_explain(connection, r);
    }
    return connection_take_refusal(connection, reply);
}

/* Gives -EAGAIN if no other job's daemon has the run, and -EHOSTUNREACH if the one that has it
 * cannot record this job. */
static int connection_join_foreign(struct connection *connection, const struct request *request,
                                   int64_t deadline, struct reply *reply)
{
    struct session_ref ref = {.run = request->run};
    struct daemon_id owner;
    snprintf(ref.name, sizeof(ref.name), "%s", request->name);
    if (!private_folder_find_owner(connection->state_dir, &ref, &connection->own, &owner) ||
        daemon_id_equal(&owner, &connection->own))
        return -EAGAIN;
    if (!daemon_id_covers(&owner, &connection->own))
        return -EHOSTUNREACH;

    connection_close(connection);
    connection->shared = ref;
    int r = connection_establish(connection, clock_now() + FOREIGN_TIMEOUT_NS)
                ?: connection_request(connection, request, deadline, reply);
    if (r == 0 || (connection_is_open(connection) && r != -EPERM))
        return r;
    connection_close(connection);
    connection->shared = (struct session_ref){0};
    return -EHOSTUNREACH;
}

/* Joins the run at whichever daemon has it. If none has, it asks this job's daemon for a new run,
 * which is refused if another job has just begun one. As a last resort, two runs of the name are
 * live. */
static int connection_join(struct connection *connection, struct request request, int64_t deadline,
                           struct reply *reply)
{
    int r = -EEXIST;
    for (int attempt = 0; attempt < JOIN_ATTEMPTS && r == -EEXIST; attempt++) {
        struct request sole = request;
        sole.join = request.run != RUN_LATEST;
        if ((r = connection_join_foreign(connection, &request, deadline, reply)) == -EAGAIN)
            r = connection_request(connection, &sole, deadline, reply);
    }
    if (r != -EEXIST && r != -EHOSTUNREACH)
        return r;

    request.run = RUN_LATEST;
    r = connection_request(connection, &request, deadline, reply);
    if (r == 0 && !reply->joined && !connection->quiet)
        note("'%s' is live in another job, whose daemon cannot open this job's GPUs or does not "
             "answer; this job has a run of its own, and '%s@all' reports both",
             request.name, request.name);
    return r;
}

static void file_share_lock(int *fd, const char *path)
{
    fd_close(fd);
    *fd = open(path, O_RDONLY | O_CLOEXEC);
    for (int attempt = 0;
         attempt < LOCK_ATTEMPTS && flock(*fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
         attempt++)
        poll(NULL, 0, RETRY_MS);
}

/* A shared lock on the reel tells other daemons that the run's job is alive, also while its own
 * daemon is dead. They test that by taking the lock for an instant. A rolling reel is
 * replaced again and again, so its spool is locked too. */
static void connection_lock_reel(struct connection *connection, const struct run_status *run)
{
    snprintf(connection->shared.name, sizeof(connection->shared.name), "%s", run->name ?: "");
    connection->shared.run = run->run;
    AUTO_FREE char *path = text_format("%s/%u/%s@%" PRId64 ".reel", connection->state_dir,
                                       geteuid(), connection->shared.name, run->run);
    AUTO_FREE char *spool = text_format("%s" REEL_SPOOL_SUFFIX, path);
    file_share_lock(&connection->reel_lock, path);
    file_share_lock(&connection->spool_lock, spool);
}

int connection_ask_until(struct connection *connection, const struct request *request,
                         int64_t deadline, struct reply *reply)
{
    struct request addressed = *request;
    if (!addressed.user)
        addressed.user = connection->user;

    *reply = (struct reply){0};
    int r = connection_locate(connection);
    bool opens = connection->state_dir && text_equal(request->type, "open");
    if (r == 0)
        r = opens && request->join ? connection_join(connection, addressed, deadline, reply)
                                   : connection_request(connection, &addressed, deadline, reply);
    if (r == 0 && opens)
        connection_lock_reel(connection, &reply->session);

    connection_report(connection, r);
    if (!connection->quiet)
        ARRAY_FOREACH(text, &reply->notes)
            note("%s", *text);
    return r;
}

int connection_ask(struct connection *connection, const struct request *request,
                   struct reply *reply)
{
    return connection_ask_until(connection, request, clock_now() + connection->timeout_ns, reply);
}
