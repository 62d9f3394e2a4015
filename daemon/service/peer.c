#include "daemon/service/peer.h"

#include <fcntl.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include "daemon/service/omissions.h"
#include "daemon/service/peer_owner.h"
#include "daemon/service/requests.h"
#include "proto/base/text.h"

#define REQUESTS_PER_TURN 32
#define STALL_MAX_NS (10 * NS_PER_S)
#define HEAD_START_NS NS_PER_S
#define BUFFERED_MAX (REPLY_SIZE_MAX + (16 << 20)) /* for one user */
/* A request this small may wait, whatever its user's others hold. */
#define ORDINARY_REQUEST_MAX (8 << 10)

/* Descriptors in flight count against a limit that the replies to all users share. */
#define DESCRIPTORS_UNREAD_MAX 2
#define RECHECK_NS NS_PER_S

static int peer_on_socket(sd_event_source *source, int fd __attribute__((unused)), uint32_t events,
                          void *argument)
{
    struct peer *peer = argument;
    peer->ready = true;
    if (!(events & (EPOLLHUP | EPOLLERR)))
        return 0;

    /* The hang-up would be reported again and again, and no read can block any more. */
    peer->hung_up = true;
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

static int caller_identify(struct caller *caller, struct run_table *run_table, int fd)
{
    struct ucred credentials;
    socklen_t size = sizeof(credentials);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &credentials, &size) < 0)
        return -errno;
    caller->pid = credentials.pid;

    size = 0;
    (void)getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, NULL, &size);
    if (ARRAY_RESERVE(&caller->groups, size / sizeof(gid_t) + 1) < 0)
        return -ENOMEM;
    if (size > 0 && getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, caller->groups.items, &size) == 0)
        caller->groups.count = size / sizeof(gid_t);
    caller->groups.items[caller->groups.count++] = credentials.gid;

    struct process_owner owner;
    bool placed = peer_find_owner(fd, credentials.pid, credentials.uid, &owner);
    if (owner.chose_groups)
        caller->groups.count = 0;
    caller->account = accounts_get(&run_table->accounts, owner.user);
    if (!caller->account)
        return -ENOMEM;
    account_name_pod(caller->account, owner.name);
    caller->account->connections++;
    return placed ? 0 : -ESRCH;
}

static void peer_send_error(struct peer *peer, int error, const char *message)
{
    struct reply reply = {.type = "error", .code = control_error_code(error), .message = message};
    if (peer->call && error == -EPERM)
        reply.prove = peer->call->reply.prove;
    if (wire_queue(&peer->wire, &reply_schema, &reply) == 0)
        (void)wire_flush(&peer->wire);
}

static void peer_close(struct peer *peer, int error, const char *complaint)
{
    if (complaint) {
        account_complain(peer->caller.account, complaint);
        if (peer->wire.out.size == 0)
            peer_send_error(peer, error, complaint);
    }
    peer->closed = true;
}

int peer_new(struct peer **made, struct run_table *run_table, int fd, uint64_t connection)
{
    struct peer *peer = calloc(1, sizeof(*peer));
    if (!peer) {
        close(fd);
        return -ENOMEM;
    }
    *peer = (struct peer){.run_table = run_table, .caller.connection = connection, .ready = true};
    wire_init(&peer->wire, fd, REQUEST_SIZE_MAX);
    peer->wire.message.values_max = REQUEST_VALUES_MAX;

    int r = caller_identify(&peer->caller, run_table, fd);
    if (r == -ESRCH)
        peer_close(peer, -EPERM,
                   "cannot tell which pod the caller is in: it has ended, or the daemon does not "
                   "see its process; a daemon in a pod needs hostPID");
    if (r == 0 && peer->caller.account->connections > run_table->config->connections) {
        r = -EDQUOT;
        const char *reason = "too many connections to the daemon; close some, or have "
                             "`connections` raised in gpureeld.conf";
        omissions_note_turned_away(run_table, &peer->caller, reason);
        peer_close(peer, r, reason);
    }
    if (r == 0)
        r = sd_event_add_io(run_table->event, &peer->source, fd, EPOLLIN, peer_on_socket, peer);
    if (r < 0) {
        peer_free(peer);
        return r;
    }
    *made = peer;
    return 0;
}

static void peer_end_call(struct peer *peer)
{
    if (peer->call)
        call_deinit(peer->call);
    free(TAKE(peer->call));
    parsed_deinit(&peer->wire.message);
}

void peer_free(struct peer *peer)
{
    peer_end_call(peer);
    if (peer->closed)
        caller_hang_up(&peer->caller);
    run_unref(peer->caller.run);
    monitor_free(peer->caller.monitor, peer->run_table);
    peer->run_table->wants_changed |= peer->caller.access.asked;
    gpu_access_deinit(&peer->caller.access);
    ARRAY_FREE(&peer->caller.groups);
    sd_event_source_disable_unref(peer->source);

    int64_t began = clock_now();
    interrupter_set(&peer->run_table->interrupter, true);
    wire_deinit(&peer->wire);
    interrupter_set(&peer->run_table->interrupter, false);
    if (peer->caller.account) {
        peer->caller.account->connections--;
        peer->caller.account->buffered -= peer->buffered;
        account_charge_time(peer->caller.account, began);
    }
    free(peer);
}

static unsigned peer_count_unread_descriptors(struct peer *peer)
{
    int unread = 0;
    if (peer->descriptors_unread && (ioctl(peer->wire.fd, SIOCOUTQ, &unread) < 0 || unread == 0))
        peer->descriptors_unread = 0;
    return peer->descriptors_unread;
}

static int peer_attach_descriptor(struct peer *peer, int fd)
{
    if (peer_count_unread_descriptors(peer) >= DESCRIPTORS_UNREAD_MAX)
        return FAIL(&peer->call->why, -EDQUOT,
                    "read the earlier replies before asking for more reels");
    peer->descriptors_unread++;
    return wire_attach(&peer->wire, fd);
}

static void peer_reply(struct peer *peer, int outcome)
{
    struct call *call = peer->call;
    if (outcome == 0 && call->descriptor_out >= 0)
        outcome = peer_attach_descriptor(peer, call->descriptor_out);

    call->reply.type = "ok";
    call->reply.notes = notes_list(&call->notes);
    call->reply.prove = notes_list(&call->unproved);
    if (outcome == 0)
        outcome = wire_queue(&peer->wire, &reply_schema, &call->reply);
    if (outcome == -ENOMEM || (outcome < 0 && call->why.size == 0))
        buffer_explain(&call->why, "the daemon could not answer: %s", strerror(-outcome));
    if (outcome < 0) {
        omissions_note_refusal(call);
        peer_send_error(peer, outcome, buffer_text(&call->why));
    }
    peer_end_call(peer);
}

/* Says whether the call is over. */
static bool peer_continue_call(struct peer *peer, struct alarm *alarm)
{
    struct call *call = peer->call;
    call->alarm = alarm;
    int r = call->handle(call);
    if (r != -EINPROGRESS)
        peer_reply(peer, r);
    return r != -EINPROGRESS;
}

/* Receives a request and any descriptor. Only shared memory has seals, and nothing else is safe to
 * hold or to close here. A device's descriptor is examined, and then closed on another thread. */
static int peer_receive(struct peer *peer)
{
    struct wire *wire = &peer->wire;
    struct disposal *disposal = &peer->caller.account->disposal;
    wire->refuses_descriptors = disposal_is_busy(disposal);
    interrupter_set(&peer->run_table->interrupter, true);
    int r = wire_receive(wire);
    interrupter_set(&peer->run_table->interrupter, false);

    if (wire->descriptor_in < 0)
        return r;
    int seals = fcntl(wire->descriptor_in, F_GET_SEALS);
    if (seals >= 0 && (seals & F_SEAL_SHRINK || !peer->caller.access.asked))
        return r;
    if (peer->caller.access.asked)
        gpu_access_take_descriptor(&peer->caller.access, wire->descriptor_in);
    disposal_take(disposal, fd_take(&wire->descriptor_in), wire->fd);
    return peer->caller.access.asked ? r : -ETOOMANYREFS;
}

/* Serves the request if it is one of those that have no reply, and says whether it was. */
static bool caller_notify(struct caller *caller, const char *type)
{
    if (text_equal(type, "wake"))
        caller_wake(caller);
    else if (text_equal(type, "proved"))
        gpu_access_conclude(caller, true);
    else
        return text_equal(type, "prove");
    return true;
}

static int peer_begin_call(struct peer *peer)
{
    struct request request;
    int r = peer_receive(peer);
    if (r < 0 || (r = codec_decode(&peer->wire.message, &request_schema, &request)) < 0)
        return r;

    peer->stalled_since = 0;
    if (caller_notify(&peer->caller, request.type)) {
        peer_end_call(peer);
        return 0;
    }
    if (!(peer->call = malloc(sizeof(*peer->call))))
        return -ENOMEM;
    *peer->call = (struct call){
        .run_table = peer->run_table,
        .caller = &peer->caller,
        .request = request,
        .descriptor_in = &peer->wire.descriptor_in,
        .began = clock_now(),
        .query = QUERY_INIT,
        .descriptor_out = -1,
    };
    if ((r = requests_dispatch(peer->call)) < 0)
        peer_reply(peer, r);
    return 0;
}

static const char *complaint_for(int error)
{
    switch (error) {
    case -ECONNRESET:
        return NULL;
    case -EMSGSIZE:
        return "a request was longer than 256 KiB, or was not framed as docs/protocol.md says";
    case -EBADMSG:
        return "a request was not a msgpack map of the kind and size that docs/protocol.md says";
    case -ETOOMANYREFS:
        return "a request came with descriptors other than one sealed memfd, or than those asked "
               "for";
    default:
        return strerror(-error);
    }
}

/* A reply to a peer that has gone is dropped; the requests that it left behind are still served,
 * since a short-lived process may have sent its pool and exited. */
static bool peer_flush(struct peer *peer)
{
    int r = wire_flush(&peer->wire);
    if (r < 0 && r != -EAGAIN) {
        buffer_deinit(&peer->wire.out);
        peer->wire.out_sent = 0;
        fd_close(&peer->wire.descriptor_out);
        if (r != -EPIPE && r != -ECONNRESET)
            peer_close(peer, r, strerror(-r));
    }
    return r != -EAGAIN;
}

/* Says whether another turn may follow at once. */
static bool peer_take_turn(struct peer *peer, struct alarm *alarm)
{
    if (peer->call && !peer_continue_call(peer, alarm))
        return false;
    peer->ready = false;
    if (!peer_flush(peer) || peer->closed)
        return false;

    int r = peer_begin_call(peer);
    if (r < 0 && r != -EAGAIN)
        peer_close(peer, r == -EMSGSIZE ? -EDQUOT : -EINVAL, complaint_for(r));
    return r >= 0;
}

/* A process that is joining gets a head start: it may have exited already, and its run be about to
 * end. */
static bool peer_is_throttled(const struct peer *peer, struct alarm *alarm)
{
    bool arriving =
        !peer->caller.greeted || peer->wire.descriptor_in >= 0 || (peer->call && peer->call->pool);
    return !alarm_due(alarm,
                      peer->caller.account->throttled_until - (arriving ? HEAD_START_NS : 0));
}

/* Gives false if its user has had their share of our time for now. */
static bool peer_serve(struct peer *peer, struct alarm *alarm)
{
    for (int turn = 0; turn < REQUESTS_PER_TURN; turn++) {
        if (peer_is_throttled(peer, alarm)) {
            peer->ready = true;
            return false;
        }
        int64_t began = clock_now();
        bool more = peer_take_turn(peer, alarm);
        account_charge_time(peer->caller.account, began);
        if (!more)
            return true;
    }
    peer->ready = true;
    alarm_again(alarm);
    return true;
}

static void peer_enforce_limits(struct peer *peer, bool served, struct alarm *alarm)
{
    const struct wire *wire = &peer->wire;
    struct account *account = peer->caller.account;
    bool unread = wire->out.size > 0;
    bool unfinished = !peer->call && (wire->in.size > wire->in_parsed || !peer->caller.greeted);

    int64_t buffered =
        unread || unfinished || peer->call ? (int64_t)(wire->in.capacity + wire->out.size) : 0;
    bool grew = buffered > peer->buffered;
    account->buffered += buffered - peer->buffered;
    peer->buffered = buffered;
    if (grew && account->buffered > BUFFERED_MAX &&
        (unread || unfinished || buffered > ORDINARY_REQUEST_MAX))
        peer_close(peer, -EDQUOT, "too much is waiting in unfinished requests and unread replies");

    if (!served || (!unread && !unfinished))
        peer->stalled_since = 0;
    else if (!peer->stalled_since)
        peer->stalled_since = alarm->now;

    uint32_t events = unread ? EPOLLOUT : peer->call ? 0 : EPOLLIN;
    if (!peer->hung_up)
        sd_event_source_set_io_events(peer->source, served ? events : 0);
}

/* Most peers are applications, which stay connected and seldom send anything. */
static void peer_free_empty_buffers(struct peer *peer)
{
    if (!peer->call && peer->wire.in.size == 0)
        buffer_deinit(&peer->wire.in);
    if (peer->wire.out.size == 0)
        buffer_deinit(&peer->wire.out);
}

static void peer_exchange(struct peer *peer, struct alarm *alarm)
{
    /* The daemon itself may have been held up, so an overdue peer is read once more before it is
     * closed. */
    bool overdue = peer->stalled_since && alarm->now >= peer->stalled_since + STALL_MAX_NS;
    if (peer->ready || peer->call || overdue) {
        peer_enforce_limits(peer, peer_serve(peer, alarm), alarm);
        peer_free_empty_buffers(peer);
    }
    if (peer->closed)
        return;

    /* A "watch" only waits to tell the peer something, so it ends when the peer hangs up. */
    const struct live_run *run = peer->caller.run;
    if (peer->stalled_since && alarm_due(alarm, peer->stalled_since + STALL_MAX_NS))
        peer_close(peer, -EINVAL, "a connection stalled for 10 s in a request or a reply");
    else if (peer->call ? peer->hung_up && text_equal(peer->call->request.type, "watch")
                        : run && run->phase == RUN_DONE && peer->caller.application)
        peer_close(peer, 0, NULL);
}

static bool peer_is_querying(const struct peer *peer)
{
    return peer->call && peer->call->query.job.busy;
}

bool peer_is_over(const struct peer *peer)
{
    return peer->closed && !peer_is_querying(peer);
}

bool peer_may_be_joining(const struct peer *peer)
{
    return peer->run_table->is_private && peer_is_querying(peer) &&
           text_equal(peer->call->request.type, "open");
}

/* Closing our end would not take back the descriptors that a peer has left unread. So such a peer
 * counts as one of its user's connections until it closes its own end. */
void peer_step(struct peer *peer, struct alarm *alarm)
{
    if (peer->recheck_at)
        peer->closed = alarm_due(alarm, peer->recheck_at);
    else if (!peer->closed && !peer_is_querying(peer))
        peer_exchange(peer, alarm);
    if (!peer_is_over(peer) || peer_count_unread_descriptors(peer) == 0)
        return;

    peer_end_call(peer);
    caller_hang_up(&peer->caller);
    monitor_free(TAKE(peer->caller.monitor), peer->run_table);
    shutdown(peer->wire.fd, SHUT_RDWR);
    peer->closed = false;
    peer->recheck_at = alarm->now + RECHECK_NS;
    (void)alarm_due(alarm, peer->recheck_at);
}
