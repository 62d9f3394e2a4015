#include <poll.h>
#include <sys/stat.h>

#include "ctl/commands/client/refs.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/follow/updates.h"
#include "ctl/render/message.h"
#include "proto/base/text.h"

/* How long a daemon may stay away, and how often it is looked for. */
#define ABSENCE_MAX_NS (300 * NS_PER_S)
#define RETRY_MS 100

struct follower {
    struct connection connection;
    struct tail tail;
    const char *label;
    int64_t size; /* of the reel, before it was last read */
};

static void follower_deinit(struct follower *follower)
{
    tail_deinit(&follower->tail);
    connection_deinit(&follower->connection);
}

static int output_flush(void)
{
    return fflush(stdout) != 0 ? -errno : ferror(stdout) ? -EIO : 0;
}

static int follower_update(struct follower *follower)
{
    struct stat status;
    int r = fstat(follower->tail.run.fd, &status) < 0 ? -errno : tail_update(&follower->tail);
    if (r < 0 || (r = output_flush()) < 0)
        return fail(r, "cannot follow %s: %m", follower->label);
    follower->size = status.st_size;
    return 0;
}

/* The daemon replaces a live reel that rolls, or that was removed, with a copy. Only the copy
 * grows, but the old file is first read to its end. */
static void follower_reopen(struct follower *follower, int64_t size)
{
    CLEANUP(opened_reels_deinit) opened_reels reels = {0};
    const struct run *run = &follower->tail.run;
    struct stat old, new;
    if (fstat(run->fd, &old) < 0 || old.st_size == size ||
        (old.st_nlink > 0 && old.st_size > size && old.st_size != follower->size) ||
        reel_open(&follower->connection, run->header->name, run->header->run, &reels) < 0 ||
        fstat(reels.items->fd, &new) < 0 || new.st_ino == old.st_ino)
        return;
    (void)tail_update(&follower->tail);
    if (!tail_switch(&follower->tail, reels.items->fd))
        note("%s has rolled past what was still to be shown, so a part is missing",
             follower->label);
}

/* Gives 1 once the run has stopped, 0 when there is more, or the connection's unprinted failure. */
static int follower_wait(struct follower *follower)
{
    const struct header_record *header = follower->tail.run.header;
    struct request request = {
        .type = "watch", .name = header->name, .run = header->run, .size = follower->size};
    struct reply reply;
    int r = connection_ask_until(&follower->connection, &request, TIME_NEVER, &reply);
    if (r < 0)
        return r;
    bool stopped = text_equal(reply.session.state, STATE_STOPPED);
    follower_reopen(follower, reply.session.size);
    return stopped;
}

static int follower_run(struct follower *follower)
{
    struct connection *connection = &follower->connection;
    int64_t give_up = TIME_NEVER;
    connection->quiet = true;
    int r = follower_update(follower);
    while (r == 0) {
        int waited = follower_wait(follower);
        if ((r = follower_update(follower)) < 0)
            return r;
        if (waited > 0 || (waited < 0 && follower->tail.run.stop)) {
            tail_finish(&follower->tail);
            return output_flush();
        }
        if (waited == 0) {
            give_up = TIME_NEVER;
            continue;
        }

        if (connection_is_open(connection) || clock_now() > give_up)
            return fail(waited, "%s", buffer_text(&connection->problem));
        if (give_up == TIME_NEVER) {
            note("the daemon has gone; waiting for it to come back");
            give_up = clock_now() + ABSENCE_MAX_NS;
        }
        poll(NULL, 0, RETRY_MS);
    }
    return r;
}

static int follow_run(const struct invocation *invocation)
{
    CLEANUP(opened_reels_deinit) opened_reels reels = {0};
    CLEANUP(update_printer_deinit) struct update_printer printer = {.out = stdout};
    CLEANUP(buffer_deinit) struct buffer problem = {0};
    CLEANUP(follower_deinit)
    struct follower follower = {
        .connection = connection_for(invocation),
        .tail.emit =
            invocation_has(invocation, &option_json) ? update_print_json : update_print_text,
        .tail.context = &printer,
    };

    struct session_ref ref;
    int r = ref_parse_one(invocation->operands.items[0], &ref);
    r = r ?: reel_open(&follower.connection, ref.name, ref.run, &reels);
    if (r != 0)
        return r;
    follower.label = reels.items->label;

    /* A run with an empty reel is read from a stand-in, which never grows. */
    struct reply reply;
    struct request status = {.type = "reel", .name = ref.name, .run = ref.run};
    if (reels.items->shortfall && connection_ask(&follower.connection, &status, &reply) == 0 &&
        reply.session.size == 0)
        return fail(-ENOSPC, "%s has nothing to follow yet: %s", follower.label,
                    reels.items->shortfall);
    if ((r = run_open(&follower.tail.run, reels.items->fd, &problem)) < 0)
        return fail(r, "%s: %s", follower.label, buffer_text(&problem));
    return follower_run(&follower);
}

const struct verb verb_follow = {
    .name = "follow",
    .operands = "NAME",
    .summary = "Show a live session's samples, ranges and marks as they come",
    .example = "gpureel follow train\n"
               "gpureel follow --json train | jq 'select(.metric == \"power\")'",
    .run = follow_run,
};
