#include "libclient/session.h"

#include <stdio.h>

#include "libclient/binding.h"
#include "libclient/guard.h"
#include "libclient/join_failure.h"
#include "libclient/listener.h"
#include "libclient/membership.h"
#include "libclient/tracing.h"
#include "proto/base/lock.h"

#define START_WITHIN_NS (2 * NS_PER_S)
#define TIMEOUT_NS (3 * NS_PER_S)
#define EXIT_TIMEOUT_NS (200 * NS_PER_MS) /* for the answer to a first attempt to join */
#define POLL_NS (10 * NS_PER_MS)          /* for replies, when no listener could be started */

/* No lock is taken for a fork: it could deadlock with the application's own fork handlers. */
static struct {
    pthread_mutex_t open_lock; /* held through an open or a close; taken before `lock` */
    pthread_mutex_t lock;      /* for all below; never held while waiting */
    pthread_cond_t changed;
    struct membership membership;
    size_t opens;
    int64_t open_deadline; /* no open waits beyond this */
    size_t threads;
    pthread_t listener;
    bool has_listener;
    bool proving; /* some thread is opening devices for the daemon */
    _Atomic bool ended;
} session = {
    .open_lock = PTHREAD_MUTEX_INITIALIZER,
    .lock = PTHREAD_MUTEX_INITIALIZER,
};

/* Its priority puts it before the library's other constructors. */
__attribute__((constructor(101))) static void session_init(void)
{
    lock_init_condition(&session.changed);
}

/* A value of the gate that matches no thread's recorder, so the next call asks session_recorder. */
#define UNDECIDED (&session)

_Alignas(POOL_CACHE_LINE) const void *_Atomic session_gate = UNDECIDED;

static bool session_is_live(void)
{
    return session.membership.recorder && !session.membership.ended;
}

static void session_publish(void)
{
    session.ended = session.opens > 0 && session.membership.ended;
    session_gate = session_is_live() ? session.membership.recorder : NULL;
    pthread_cond_broadcast(&session.changed);
}

static bool session_listener_is_self(void)
{
    return session.has_listener && pthread_equal(session.listener, pthread_self());
}

/* Opening a device can take seconds, so the lock is let go meanwhile. */
static void session_prove(void)
{
    struct daemon_connection *connection = &session.membership.connection;
    CLEANUP(codec_freep) struct reply *asked = TAKE(connection->unproved);
    CLEANUP(device_proof_close) struct device_proof proof = {0};
    bool on_listener = session.has_listener;
    if (!asked)
        return;

    session.proving = true;
    pthread_mutex_unlock(&session.lock);
    device_proof_open(&proof, asked->prove);
    pthread_mutex_lock(&session.lock);
    if (on_listener && !session_listener_is_self())
        return;
    session.proving = false;
    if (connection->phase == CONNECTION_JOINED && descriptor_is_ours(&connection->socket))
        (void)device_proof_send(&proof, &connection->wire, 0);
    pthread_cond_broadcast(&session.changed);
}

/* Not inlined, for the same reason as session_retry. */
__attribute__((noinline)) static void session_receive(void)
{
    membership_receive(&session.membership);
    session_publish();
    session_prove();
}

static void session_listen(void)
{
    const struct descriptor *socket = &session.membership.connection.socket;
    if (descriptor_is_ours(socket)) {
        int fd = socket->fd;
        pthread_mutex_unlock(&session.lock);
        listener_listen(fd);
        pthread_mutex_lock(&session.lock);
    }
    if (session_listener_is_self())
        session_receive();
}

/* Not inlined, so that its variables stay out of the frames that cancelling the listener unwinds.
 * AddressSanitizer would leave their red zones behind. */
__attribute__((noinline)) static void session_retry(void)
{
    if (clock_now() < session.membership.retry_at) {
        lock_wait(&session.changed, &session.lock, session.membership.retry_at);
    } else {
        membership_reconnect(&session.membership);
        session_publish();
    }
}

static void *session_run_listener(void *unused)
{
    guard_enter();
    pthread_setname_np(pthread_self(), "gpureel");
    pthread_mutex_lock(&session.lock);
    while (session_listener_is_self()) {
        if (session.membership.connection.phase != CONNECTION_DOWN)
            session_listen();
        else if (session_is_live())
            session_retry();
        else
            break;
    }
    pthread_mutex_unlock(&session.lock);
    return unused;
}

static void session_start_listener(void)
{
    if (!session.has_listener && session.threads > 0 && session_is_live())
        session.has_listener = background_thread_start(&session.listener, session_run_listener);
}

/* Releases the lock while it waits for the listener to end. */
static void session_stop_listener(bool interrupt)
{
    if (!session.has_listener)
        return;
    pthread_t listener = session.listener;
    session.has_listener = false;
    if (session.proving) {
        session.proving = false;
        pthread_detach(listener);
        return;
    }
    pthread_cond_broadcast(&session.changed);
    pthread_mutex_unlock(&session.lock);
    listener_join(listener, interrupt);
    pthread_mutex_lock(&session.lock);
}

/* Waits for the connection to go down, or with `until_joined` for the daemon to accept it. */
static void session_await(bool until_joined, int64_t deadline)
{
    const struct daemon_connection *connection = &session.membership.connection;
    while (connection->phase != CONNECTION_DOWN &&
           !(until_joined && connection->phase == CONNECTION_JOINED && !session.proving)) {
        int64_t now = clock_now();
        if (now >= deadline)
            return;
        lock_wait(&session.changed, &session.lock, session.has_listener ? deadline : now + POLL_NS);
        if (!session.has_listener && connection->phase != CONNECTION_DOWN)
            session_receive();
    }
}

static int session_start(int64_t start_within)
{
    int64_t now = clock_now();
    int r =
        session.membership.ended ? 0 : membership_start(&session.membership, now + start_within);
    session.open_deadline = now + TIMEOUT_NS;
    session_publish();
    session_start_listener();
    return r;
}

static void session_finish(void)
{
    struct membership *membership = &session.membership;
    session.opens = 0;
    bool reply_due = membership_leave(membership);
    session_publish();
    if (reply_due)
        session_await(false, clock_now() + TIMEOUT_NS);

    session_stop_listener(!connection_hang_up(&membership->connection));
    membership_deinit(membership);
}

static int session_open_first(struct target *target)
{
    session.membership.target = target;
    session.opens = 1;
    int r = session_start(START_WITHIN_NS);
    if (r == 0) {
        session_await(true, session.open_deadline);
        r = session.membership.connection.refusal;
    }

    /* A run that someone else stopped is no error for the application. */
    if (r == 0 || r == -ESHUTDOWN || r == -ENOENT)
        return 0;
    session_finish();
    return r;
}

static int session_open_again(const char *name)
{
    if (name && strcmp(name, session.membership.target->ref.name) != 0)
        return -EBUSY;

    int r = session.membership.recorder ? 0 : session_start(START_WITHIN_NS);
    if (r < 0)
        return r;
    session.opens++;
    session_await(true, session.open_deadline);
    return 0;
}

static int imposed_target_create(struct target **target)
{
    int r = target_create(target, NULL, NULL);
    if (r < 0)
        join_failure_tell_local(r);
    return r;
}

int session_open(const char *name, const struct gpureel_options *options)
{
    CLEANUP(target_destroyp) struct target *target = NULL;
    int r = target_create(&target, name, options);
    if (r < 0) {
        /* The user is told if GPUREEL_SESSION is at fault, rather than the caller's arguments. */
        if (target_is_imposed())
            (void)imposed_target_create(&target);
        return r;
    }

    LOCKED(&session.open_lock);
    pthread_mutex_lock(&session.lock);
    r = session.opens == 0 ? session_open_first(TAKE(target))
                           : session_open_again(name ? target->ref.name : NULL);
    pthread_mutex_unlock(&session.lock);
    return r;
}

void session_close(void)
{
    LOCKED(&session.open_lock);
    pthread_mutex_lock(&session.lock);
    if (session.opens == 1)
        session_finish();
    else if (session.opens > 1)
        session.opens--;
    pthread_mutex_unlock(&session.lock);
}

static void session_decide(void)
{
    if (session.opens == 0 && target_is_imposed() &&
        imposed_target_create(&session.membership.target) == 0)
        session.opens = 1;

    if (session.opens > 0)
        session_start(0);
    else
        session_publish();
}

struct recorder *session_recorder(void)
{
    LOCKED(&session.lock);
    if (session_gate == UNDECIDED)
        session_decide();
    struct recorder *recorder = session_is_live() ? session.membership.recorder : NULL;
    if (recorder)
        recorder_hold(recorder);
    return recorder;
}

bool session_has_ended(void)
{
    return session.ended;
}

void gpureel_tracing_session(char *text, size_t size)
{
    GUARD(guard);
    *text = '\0';
    if (!guard.entered)
        return;
    LOCKED(&session.lock);
    const struct target *target = session.membership.target;
    if (session.opens > 0 && target->joined_socket)
        snprintf(text, size, "%s@%jd", target->ref.name, (intmax_t)target->ref.run);
    else if (session.opens > 0)
        snprintf(text, size, "%s", target->ref.name);
}

void gpureel_tracing_tell_absence(void)
{
    GUARD(guard);
    if (!guard.entered)
        return;
    LOCKED(&session.lock);
    membership_tell_absence(&session.membership);
}

/* The lock may be held for ever, in a child that was made without fork handlers. */
static bool session_lock_at_exit(void)
{
    return lock_take_within(&session.lock, EXIT_TIMEOUT_NS);
}

static void session_note_exit(int status, void *unused)
{
    (void)unused;
    GUARD(guard);
    if (!guard.entered || !session_lock_at_exit())
        return;
    if (session_is_live())
        session.membership.recorder->pool->exit = POOL_EXITED | (status & POOL_EXIT_STATUS);
    pthread_mutex_unlock(&session.lock);
}

__attribute__((constructor)) static void session_watch_exit(void)
{
    (void)on_exit(session_note_exit, NULL);
}

__attribute__((destructor)) static void session_exit(void)
{
    GUARD(guard);
    if (!guard.entered || !session_lock_at_exit())
        return;
    if (session_is_live() && !session.membership.joined) {
        session_await(true, clock_now() + EXIT_TIMEOUT_NS);
        membership_tell_absence(&session.membership);
    }
    pthread_mutex_unlock(&session.lock);
}

void session_wake(void)
{
    LOCKED(&session.lock);
    if (session_is_live())
        connection_send(&session.membership.connection, "wake");
}

void session_add_thread(void)
{
    LOCKED(&session.lock);
    session.threads++;
    session_start_listener();
}

void session_remove_thread(void)
{
    /* The connection stays: threads that never called the library may still be at work. */
    LOCKED(&session.lock);
    if (--session.threads == 0)
        session_stop_listener(session.membership.connection.phase != CONNECTION_DOWN);
}

void session_inherit(void)
{
    bool intact = pthread_mutex_trylock(&session.lock) == 0;
    if (intact)
        pthread_mutex_unlock(&session.lock);
    pthread_mutex_init(&session.open_lock, NULL);
    pthread_mutex_init(&session.lock, NULL);
    lock_init_condition(&session.changed);
    session.threads = 0;
    session.has_listener = session.proving = false;

    membership_inherit(&session.membership, intact);
    if (session.opens == 0 || !session.membership.target) {
        /* The parent had no session, or was just opening or closing one. */
        session.opens = 0;
        session.membership = (struct membership){0};
    }
    if (session.opens > 0 || session_gate)
        session_gate = UNDECIDED;
}
