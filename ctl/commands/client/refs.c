#include "ctl/commands/client/refs.h"

#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "ctl/commands/client/spool.h"
#include "ctl/commands/client/unread_reels.h"
#include "ctl/render/message.h"
#include "proto/base/text.h"

#define BAD_NAME "bad session name '%s': " SESSION_NAME_RULE

/* Of live reels together. More is hours of recording, to which a few seconds add little. */
#define COPIED_MAX (64 << 20)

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
    /* One run tells whose name this is, or brings the daemon's words for an unknown one. */
    struct reply reply;
    struct request request = {.type = "reel", .name = ref->name, .run = MAX(ref->run, RUN_LATEST)};
    int r = connection_ask(connection, &request, &reply);
    if (r < 0 || ref->run != RUN_ALL)
        return r < 0 ? r : ARRAY_PUSH(runs, reply.session.run);

    AUTO_FREE char *owner = strdup(reply.session.user ? reply.session.user : "");
    r = owner ? connection_ask(connection, &(struct request){.type = "list"}, &reply) : -ENOMEM;
    if (r < 0)
        return r;

    ARRAY_FOREACH(run, &reply.runs)
        if (r == 0 && text_equal(run->name, ref->name) && text_equal(run->user, owner))
            r = ARRAY_PUSH(runs, run->run);
    return r;
}

static int opened_reels_add(opened_reels *reels, int *fd, const char *label, int64_t copied,
                            const struct buffer *shortfall)
{
    AUTO_FREE char *copy = strdup(label);
    AUTO_FREE char *cause = shortfall->size ? strdup(buffer_text(shortfall)) : NULL;
    if (!copy || shortfall->failed || (shortfall->size && !cause) ||
        ARRAY_RESERVE(reels, reels->count + 1) < 0)
        return -ENOMEM;
    reels->items[reels->count++] =
        (struct opened_reel){TAKE(copy), fd_take(fd), copied, TAKE(cause)};
    return 0;
}

int reel_open(struct connection *connection, const char *name, int64_t run, opened_reels *reels)
{
    struct reply reply;
    struct request request = {.type = "reel", .name = name, .run = run};
    int r = connection_ask(connection, &request, &reply);
    if (r < 0)
        return r;

    char label[SESSION_NAME_MAX + 32];
    snprintf(label, sizeof(label), "%s@%" PRId64, name, reply.session.run);
    if (connection->wire.descriptor_in < 0)
        return fail(-EBADF, "the daemon sent no reel for %s", label);

    CLEANUP(buffer_deinit) struct buffer shortfall = {0};
    if (reply.session.warning)
        buffer_printf(&shortfall, "%s", reply.session.warning);
    else if (text_equal(reply.session.state, STATE_STOPPED))
        buffer_printf(&shortfall, "it was cut short, or the daemon could not finish it");
    return opened_reels_add(reels, &connection->wire.descriptor_in, label, 0, &shortfall);
}

int reel_open_path(const char *path, opened_reels *reels)
{
    struct stat status;
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0)
        return fail(-errno, "cannot open '%s': %m", path);
    if (!S_ISREG(status.st_mode))
        return fail(-EBADF, "'%s' is %s; give the path of a .reel file", path,
                    S_ISDIR(status.st_mode) ? "a folder" : "not a regular file");

    int64_t room = COPIED_MAX;
    ARRAY_FOREACH(reel, reels)
        room -= reel->copied;
    const char *unread = NULL;
    int64_t copied = spool_attach(path, &fd, room, &unread);
    CLEANUP(buffer_deinit) struct buffer shortfall = {0};
    if (unread)
        buffer_printf(&shortfall,
                      "it was cut short, or its run was live and %s, so that up to 20 s are "
                      "missing; `gpureel export NAME -o FILE.reel` copies all of a live run",
                      unread);
    return copied < 0 ? (int)copied : opened_reels_add(reels, &fd, path, copied, &shortfall);
}

static int entry_is_reel(const struct dirent *entry)
{
    return entry->d_name[0] != '.' && text_equal(strrchr(entry->d_name, '.'), ".reel");
}

/* A folder stands for the reels that lie directly in it. */
static int path_open_all(const char *path, opened_reels *reels)
{
    AUTO_FREE struct dirent **entries = NULL;
    int count = scandir(path, &entries, entry_is_reel, alphasort), r = 0;
    if (count < 0 && errno != EACCES)
        return reel_open_path(path, reels);
    if (count <= 0)
        return count < 0 ? fail(-errno, "cannot open '%s': %m", path)
                         : fail(-ENOENT, "'%s' is a folder with no .reel file in it", path);

    for (int i = 0; i < count; i++) {
        CLEANUP(buffer_deinit) struct buffer file = {0};
        buffer_printf(&file, "%s/%s", path, entries[i]->d_name);
        r = r ?: file.failed ? -ENOMEM : reel_open_path(buffer_text(&file), reels);
        free(entries[i]);
    }
    return r;
}

static int ref_open(struct connection *connection, const char *text, opened_reels *reels)
{
    if (ref_is_path(text))
        return path_open_all(text, reels);

    struct session_ref ref;
    CLEANUP(array_cleanup) run_numbers runs = {0};
    int r = ref_parse(text, &ref);
    if (r == 0)
        r = ref.run == RUN_ALL ? ref_expand(connection, &ref, &runs) : ARRAY_PUSH(&runs, ref.run);
    for (size_t i = 0; r == 0 && i < runs.count; i++)
        r = reel_open(connection, ref.name, runs.items[i], reels);
    return r;
}

/* A file that a REF names is read, wherever it lies. */
static bool reels_have_file(const opened_reels *reels, const char *path)
{
    struct stat file, other;
    if (stat(path, &file) < 0)
        return false;
    ARRAY_FOREACH(reel, reels)
        if (stat(reel->label, &other) == 0 && other.st_dev == file.st_dev &&
            other.st_ino == file.st_ino)
            return true;
    return false;
}

static int reels_add_unread(void *reels, const char *path, const char *remedy)
{
    CLEANUP(buffer_deinit) struct buffer warning = {0};
    buffer_printf(&warning,
                  "'%s' may hold a reel of this job, and was not read; %s, or move it away", path,
                  remedy);
    return reels_have_file(reels, path) ? 0
                                        : opened_reels_add(reels, &(int){-1}, path, 0, &warning);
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
        r = ref_is_path(refs[i]) ? unread_reels_find(refs[i], reels_add_unread, reels) : 0;
    return r;
}

void opened_reels_deinit(opened_reels *reels)
{
    ARRAY_FOREACH(reel, reels) {
        free(reel->label);
        free(reel->shortfall);
        fd_close(&reel->fd);
    }
    ARRAY_FREE(reels);
}
