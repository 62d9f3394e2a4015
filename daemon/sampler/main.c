/* gpureel-sampler's main thread, which answers the daemon as proto/sampling.h describes. It never
 * calls a vendor's library, so it cannot hang. */
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/timerfd.h>

#include "daemon/sampler/backend.h"
#include "daemon/sampler/host.h"
#include "daemon/sampler/listening.h"
#include "daemon/sampler/watchdog.h"
#include "proto/base/lock.h"
#include "proto/base/text.h"
#include "proto/vendors.h"

/* How long "synced" waits for a GPU that may have hung. */
#define SYNC_TIMEOUT_NS NS_PER_S

/* Each round reads the costly sources too, so a storm of "sync" gets one in this time. */
#define SYNC_SPACING_NS (20 * NS_PER_MS)

struct conversation {
    struct host host;
    bool set_up, ready;

    struct sync_message waiting; /* the requests that have no round yet; an id of 0 for none */
    int64_t waiting_since;
    int64_t running_id; /* what the round under way answers; 0 for none */
    int64_t round_start;
};

static int conversation_set_up(struct conversation *conversation, struct wire *wire)
{
    struct setup_message setup;
    if (!codec_is(&wire->message, &setup_schema) ||
        codec_decode(&wire->message, &setup_schema, &setup) < 0)
        return -EBADMSG;

    struct host *host = &conversation->host;
    conversation->set_up = true;
    if (!text_equal(setup.release, GPUREEL_RELEASE)) {
        struct backend_status status = {.vendor = host->backend->vendor,
                                        .reason = "the sampler is of release " GPUREEL_RELEASE
                                                  " and the daemon is not; restart gpureeld"};
        outbox_post(&host->outbox, &backend_status_schema, &status);
        host->scanned = true;
        return 0;
    }

    AUTO_CLOSE int watchdog = fd_take(&wire->descriptor_in);
    return watchdog_open(watchdog) ?: watchdog_set_aside(setup.set_aside) ?: host_start(host, &setup);
}

static int conversation_sync(struct conversation *conversation, struct parsed *message)
{
    struct sync_message sync;
    int r = codec_decode(message, &sync_schema, &sync);
    if (r < 0)
        return r;

    conversation->waiting.id = sync.id;
    conversation->waiting.settle |= sync.settle;
    conversation->waiting.scan |= sync.scan;
    conversation->waiting_since = clock_now();
    if (sync.scan)
        host_rescan(&conversation->host);
    return 0;
}

/* Gives 0 once all that has arrived is handled. */
static int conversation_receive(struct conversation *conversation)
{
    struct wire *wire = &conversation->host.outbox.wire;
    struct want_message want;
    int r;
    while ((r = wire_receive(wire)) == 0) {
        if (!conversation->set_up)
            r = conversation_set_up(conversation, wire);
        else if (codec_is(&wire->message, &want_schema))
            r = codec_decode(&wire->message, &want_schema, &want)
                    ?: host_want(&conversation->host, &want);
        else if (codec_is(&wire->message, &sync_schema))
            r = conversation_sync(conversation, &wire->message);
        if (r < 0)
            return r;
    }
    return r == -EAGAIN ? 0 : r;
}

/* Ends and starts rounds, one at a time, and gives the time at which to look again. */
static int64_t conversation_advance_sync(struct conversation *conversation, int64_t now)
{
    struct host *host = &conversation->host;
    if (conversation->running_id) {
        if (now < conversation->round_start + SYNC_TIMEOUT_NS && !host_is_synced(host))
            return conversation->round_start + SYNC_TIMEOUT_NS;
        outbox_batch(&host->outbox);
        outbox_post(&host->outbox, &synced_schema,
                    &(struct sync_message){.id = conversation->running_id});
        conversation->running_id = 0;
    }
    if (!conversation->waiting.id || !conversation->ready)
        return TIME_NEVER;
    if (now < conversation->round_start + SYNC_SPACING_NS)
        return conversation->round_start + SYNC_SPACING_NS;
    if (conversation->waiting.scan && now < conversation->waiting_since + SYNC_TIMEOUT_NS &&
        !host_has_rescanned(host))
        return conversation->waiting_since + SYNC_TIMEOUT_NS;

    host_sync(host, conversation->waiting_since, conversation->waiting.settle);
    conversation->running_id = conversation->waiting.id;
    conversation->waiting = (struct sync_message){0};
    conversation->round_start = now;
    return now;
}

static int conversation_turn(struct conversation *conversation)
{
    struct outbox *outbox = &conversation->host.outbox;
    if (!conversation->ready && host_is_ready(&conversation->host)) {
        outbox_post(outbox, &ready_schema, &(struct sync_message){0});
        conversation->ready = true;
    }
    int64_t due = conversation_advance_sync(conversation, clock_now());
    int r = outbox_flush(outbox);
    if (r < 0 && r != -EAGAIN)
        return r;

    struct pollfd polled[] = {{.fd = outbox->wire.fd, .events = r < 0 ? POLLIN | POLLOUT : POLLIN},
                              {.fd = outbox->wake_fd, .events = POLLIN},
                              {.fd = conversation->host.batch_timer, .events = POLLIN}};
    if (poll(polled, COUNT_OF(polled), clock_poll_timeout(due)) < 0)
        return errno == EINTR ? 0 : -errno;
    if (polled[1].revents)
        eventfd_read(outbox->wake_fd, &(eventfd_t){0});
    if (polled[2].revents)
        host_expire_batch(&conversation->host);
    return polled[0].revents & ~POLLOUT ? conversation_receive(conversation) : 0;
}

/* Serves the daemon on `fd`, once in a process. Gives the exit status, having logged any failure.
 * Other threads are still running, or stuck: leave with _exit. */
static int conversation_run(const struct backend *backend, int fd)
{
    /* Static, because the other threads go on using it after this returns. */
    static struct conversation conversation;
    struct host *host = &conversation.host;
    *host = (struct host){
        .backend = backend, .lock = PTHREAD_MUTEX_INITIALIZER, .batch_due = TIME_NEVER};
    lock_init_condition(&host->changed);

    host->batch_timer = timerfd_create(CLOCK_BOOTTIME, TFD_CLOEXEC);
    int r = host->batch_timer < 0 ? -errno : outbox_init(&host->outbox, fd);
    while (r == 0)
        r = conversation_turn(&conversation);
    if (r == -ECONNRESET || r == -EPIPE)
        return EXIT_SUCCESS;

    /* Not through stderr's stream, whose lock a stuck library may hold. */
    dprintf(STDERR_FILENO, "gpureel-sampler %s: %s\n", backend->vendor,
            r == -ESTALE ? "the GPUs have changed, which takes a fresh start" : strerror(-r));
    return r == -ESTALE ? EXIT_SUCCESS : EXIT_FAILURE;
}

#define BACKEND_DECLARATION(vendor, ...) extern const struct backend vendor##_backend;
VENDORS(BACKEND_DECLARATION)
extern const struct backend host_backend;

#define BACKEND_ADDRESS(vendor, ...) &vendor##_backend,
static const struct backend *const backends[] = {&host_backend, VENDORS(BACKEND_ADDRESS)};

static bool input_is_socket(void)
{
    struct stat status;
    return fstat(STDIN_FILENO, &status) == 0 && S_ISSOCK(status.st_mode);
}

/* NULL, having said so, if there is none. */
static const struct backend *backend_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(backends); i++)
        for (const struct backend *backend = backends[i]; backend; backend = backend->counting)
            if (strcmp(name, backend->vendor) == 0)
                return backend;
    fprintf(stderr, "gpureel-sampler: this build has no back end named %s\n", name);
    return NULL;
}

/* The arguments are NAME, with the daemon on stdin, or --listen FOLDER NAME... */
int main(int argc, char **argv)
{
    bool listens = argc > 3 && strcmp(argv[1], "--listen") == 0;
    if (!listens && (argc != 2 || !input_is_socket())) {
        fputs("gpureel-sampler is started by gpureeld. To see the GPUs, run: gpureel gpus\n",
              stderr);
        return 2;
    }
    for (int i = listens ? 3 : 1; i < argc; i++)
        if (!backend_find(argv[i]))
            return 2;

    signal(SIGPIPE, SIG_IGN);
    const char *name = argv[1];
    int fd = listens ? listening_fork(argv[2], argv + 3, (size_t)argc - 3, &name) : STDIN_FILENO;
    _exit(fd < 0 ? EXIT_FAILURE : conversation_run(backend_find(name), fd));
}
