#include "daemon/sampler/conversation.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "daemon/sampler/host.h"
#include "daemon/sampler/watchdog.h"
#include "proto/base/text.h"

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

static int conversation_set_up(struct conversation *talk, struct wire *wire)
{
    struct setup_message setup;
    if (!codec_is(&wire->message, &setup_schema) ||
        codec_decode(&wire->message, &setup_schema, &setup) < 0)
        return -EBADMSG;

    struct host *host = &talk->host;
    talk->set_up = true;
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

static int conversation_want(struct conversation *talk, struct parsed *message)
{
    struct want_message want;
    return codec_decode(message, &want_schema, &want) ?: host_want(&talk->host, &want);
}

static int conversation_sync(struct conversation *talk, struct parsed *message)
{
    struct sync_message sync;
    int r = codec_decode(message, &sync_schema, &sync);
    if (r < 0)
        return r;

    talk->waiting.id = sync.id;
    talk->waiting.settle |= sync.settle;
    talk->waiting.scan |= sync.scan;
    talk->waiting_since = clock_now();
    if (sync.scan)
        host_rescan(&talk->host);
    return 0;
}

/* Gives 0 once all that has arrived is handled. */
static int conversation_receive(struct conversation *talk)
{
    struct wire *wire = &talk->host.outbox.wire;
    int r;
    while ((r = wire_receive(wire)) == 0) {
        if (!talk->set_up)
            r = conversation_set_up(talk, wire);
        else if (codec_is(&wire->message, &want_schema))
            r = conversation_want(talk, &wire->message);
        else if (codec_is(&wire->message, &sync_schema))
            r = conversation_sync(talk, &wire->message);
        if (r < 0)
            return r;
    }
    return r == -EAGAIN ? 0 : r;
}

/* Ends and starts rounds, one at a time, and gives the time at which to look again. */
static int64_t conversation_advance_sync(struct conversation *talk, int64_t now)
{
    struct host *host = &talk->host;
    if (talk->running_id) {
        if (now < talk->round_start + SYNC_TIMEOUT_NS && !host_is_synced(host))
            return talk->round_start + SYNC_TIMEOUT_NS;
        outbox_batch(&host->outbox);
        outbox_post(&host->outbox, &synced_schema, &(struct sync_message){.id = talk->running_id});
        talk->running_id = 0;
    }
    if (!talk->waiting.id || !talk->ready)
        return TIME_NEVER;
    if (now < talk->round_start + SYNC_SPACING_NS)
        return talk->round_start + SYNC_SPACING_NS;
    if (talk->waiting.scan && now < talk->waiting_since + SYNC_TIMEOUT_NS &&
        !host_has_rescanned(host))
        return talk->waiting_since + SYNC_TIMEOUT_NS;

    host_sync(host, talk->waiting_since, talk->waiting.settle);
    talk->running_id = talk->waiting.id;
    talk->waiting = (struct sync_message){0};
    talk->round_start = now;
    return now;
}

/* Queues what is due, and gives the time at which there is more. */
static int64_t conversation_advance(struct conversation *talk)
{
    struct outbox *outbox = &talk->host.outbox;
    int64_t now = clock_now();
    if (!talk->ready && host_is_ready(&talk->host)) {
        outbox_post(outbox, &ready_schema, &(struct sync_message){0});
        talk->ready = true;
    }
    return conversation_advance_sync(talk, now);
}

static int conversation_turn(struct conversation *talk)
{
    struct outbox *outbox = &talk->host.outbox;
    int64_t due = conversation_advance(talk);
    int r = outbox_flush(outbox);
    if (r < 0 && r != -EAGAIN)
        return r;

    struct pollfd polled[] = {{.fd = outbox->wire.fd, .events = r < 0 ? POLLIN | POLLOUT : POLLIN},
                              {.fd = outbox->wake_fd, .events = POLLIN},
                              {.fd = talk->host.batcher.timer_fd, .events = POLLIN}};
    if (poll(polled, COUNT_OF(polled), clock_poll_timeout(due)) < 0)
        return errno == EINTR ? 0 : -errno;
    if (polled[1].revents)
        eventfd_read(outbox->wake_fd, &(eventfd_t){0});
    if (polled[2].revents)
        host_expire_batch(&talk->host);
    return polled[0].revents & ~POLLOUT ? conversation_receive(talk) : 0;
}

int conversation_run(const struct backend *backend, int fd)
{
    /* Static, because the other threads go on using it after this returns. */
    static struct conversation talk = {.host.lock = PTHREAD_MUTEX_INITIALIZER,
                                       .host.changed = PTHREAD_COND_INITIALIZER};
    talk.host.backend = backend;

    int r =
        outbox_init(&talk.host.outbox, fd) ?: batcher_init(&talk.host.batcher, &talk.host.outbox);
    while (r == 0)
        r = conversation_turn(&talk);
    if (r == -ECONNRESET || r == -EPIPE)
        return EXIT_SUCCESS;

    /* Not through stderr's stream, whose lock a stuck library may hold. */
    dprintf(STDERR_FILENO, "gpureel-sampler %s: %s\n", backend->vendor,
            r == -ESTALE ? "the GPUs have changed, which takes a fresh start" : strerror(-r));
    return r == -ESTALE ? EXIT_SUCCESS : EXIT_FAILURE;
}
