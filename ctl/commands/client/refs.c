#include "ctl/commands/client/refs.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>

#include "ctl/render/message.h"
#include "proto/base/text.h"

#define BAD_NAME "bad session name '%s': " SESSION_NAME_RULE

bool ref_is_path(const char *text)
{
    return strchr(text, '/') || text_equal(strrchr(text, '.'), ".reel");
}

int name_check(const char *text)
{
    return session_name_is_valid(text) ? 0 : fail_usage(BAD_NAME, text);
}

int ref_parse(const char *text, struct session_ref *ref)
{
    int r = session_ref_parse(text, ref);
    if (r == -ERANGE)
        return fail_usage("bad run in '%s': after the @ comes a number from 1 up, or 'all'", text);
    return r < 0 ? fail_usage(BAD_NAME, text) : 0;
}

int ref_parse_one(const char *text, struct session_ref *ref)
{
    int r = ref_parse(text, ref);
    if (r == 0 && ref->run == RUN_ALL)
        return fail_usage("this verb takes one run, not '%s': give NAME or NAME@RUN", text);
    return r;
}

int ref_expand(struct connection *connection, const struct session_ref *ref, run_numbers *runs)
{
    /* The reply for one run names the owner, or has the daemon's error for an unknown name. */
    struct reply reply;
    struct request request = {.type = "reel", .name = ref->name, .run = MAX(ref->run, RUN_LATEST)};
    int r = connection_ask(connection, &request, &reply);
    if (r == 0 && ref->run != RUN_ALL)
        ARRAY_PUSH(runs, reply.session.run);
    if (r < 0 || ref->run != RUN_ALL)
        return r;

    AUTO_FREE char *owner = strdup(reply.session.user ?: "");
    r = connection_ask(connection, &(struct request){.type = "list"}, &reply);
    ARRAY_FOREACH(run, &reply.runs)
        if (text_equal(run->name, ref->name) && text_equal(run->user, owner))
            ARRAY_PUSH(runs, run->run);
    return r;
}

/* Appends the reel whose descriptor came with the latest reply. */
static int reel_take(struct connection *connection, const char *name, int64_t run,
                     const char *shortfall, opened_reels *reels)
{
    AUTO_FREE char *label = text_format("%s@%" PRId64, name, run);
    if (connection->wire.descriptor_in < 0)
        return fail(-EBADF, "the daemon sent no reel for %s", label);
    opened_reels_add(reels, &connection->wire.descriptor_in, label, shortfall);
    return 0;
}

int reel_open(struct connection *connection, const char *name, int64_t run, opened_reels *reels)
{
    struct reply reply;
    struct request request = {.type = "reel", .name = name, .run = run};
    int r = connection_ask(connection, &request, &reply);
    if (r < 0)
        return r;

    const char *shortfall = reply.session.warning;
    if (!shortfall && text_equal(reply.session.state, STATE_STOPPED))
        shortfall = "it was cut short, or the daemon could not finish it";
    return reel_take(connection, name, reply.session.run, shortfall, reels);
}

/* Each boot has a run, and the daemon gives the latest first. */
int history_open(struct connection *connection, int64_t since_unix_ns, opened_reels *reels)
{
    struct request request = {.type = "history", .since_unix_ns = since_unix_ns};
    do {
        struct reply reply;
        int r = connection_ask(connection, &request, &reply);
        if (r == -ENOENT && reels->count > 0)
            return 0;
        if (r < 0)
            return connection->quiet ? fail(r, "%s", buffer_text(&connection->problem)) : r;

        if ((r = reel_take(connection, HOST_SESSION, reply.session.run, NULL, reels)) < 0)
            return r;
        request.run = reply.session.run - 1;
        connection->quiet = true;
    } while (request.run > 0);
    return 0;
}

static int ref_open(struct connection *connection, const char *text, opened_reels *reels)
{
    if (ref_is_path(text))
        return reels_open_path(text, reels);

    struct session_ref ref;
    CLEANUP(array_cleanup) run_numbers runs = {0};
    int r = ref_parse(text, &ref);
    if (r < 0 || ref.run != RUN_ALL)
        return r ?: reel_open(connection, ref.name, ref.run, reels);
    r = ref_expand(connection, &ref, &runs);
    for (size_t i = 0; r == 0 && i < runs.count; i++)
        r = reel_open(connection, ref.name, runs.items[i], reels);
    return r;
}

int refs_open(struct connection *connection, const char *const *refs, size_t count,
              opened_reels *reels)
{
    /* A name can have more runs than the usual soft limit allows descriptors. */
    struct rlimit limit;
    if (getrlimit(RLIMIT_NOFILE, &limit) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){limit.rlim_max, limit.rlim_max});

    int r = 0;
    for (size_t i = 0; r == 0 && i < count; i++)
        r = ref_open(connection, refs[i], reels);
    for (size_t i = 0; r == 0 && i < count; i++)
        if (ref_is_path(refs[i]))
            reels_add_unread(refs[i], 0, reels);
    return r;
}
