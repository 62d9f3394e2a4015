#include <fnmatch.h>
#include <inttypes.h>

#include "ctl/commands/client/refs.h"
#include "ctl/commands/verbs.h"
#include "ctl/render/json.h"
#include "ctl/render/message.h"
#include "proto/base/text.h"

struct removal {
    const char *path; /* NULL for a run that the daemon holds */
    struct session_ref ref;
    bool simulated;
};

typedef ARRAY_OF(struct removal) removal_array;

static void removals_add(removal_array *removals, const struct removal *added)
{
    ARRAY_FOREACH(removal, removals)
        if (text_equal(removal->path, added->path) && removal->ref.run == added->ref.run &&
            text_equal(removal->ref.name, added->ref.name))
            return;
    ARRAY_PUSH(removals, *added);
}

/* Only the daemon knows whether a reel in its folder is live, and keeps its number from reuse. */
static bool path_is_daemons(const char *path, const struct header_record *header)
{
    char pattern[SESSION_NAME_MAX + 64];
    AUTO_FREE char *real = realpath(path, NULL);
    snprintf(pattern, sizeof(pattern), "*/+([0-9])/%s@%" PRId64 ".reel", header->name, header->run);
    return real && fnmatch(pattern, real, FNM_EXTMATCH) == 0;
}

static int removals_add_path(removal_array *removals, const char *path)
{
    CLEANUP(opened_reels_deinit) opened_reels reels = {0};
    int r = reel_open_path(path, &reels);
    if (r < 0)
        return r;

    CLEANUP(codec_freep) struct header_record *header = reel_read_header(reels.items[0].fd);
    if (!header || !text_equal(header->format, REEL_FORMAT) || !session_name_is_valid(header->name))
        return fail(-EBADMSG, "'%s' is not a reel; nothing was removed", path);
    if (path_is_daemons(path, header))
        return fail(-EPERM, "'%s' belongs to a daemon; remove it as %s@%" PRId64, path,
                    header->name, header->run);

    struct removal removal = {.path = path, .ref.run = header->run, .simulated = header->simulated};
    snprintf(removal.ref.name, sizeof(removal.ref.name), "%s", header->name);
    removals_add(removals, &removal);
    return 0;
}

static int removals_add_runs(removal_array *removals, struct connection *connection,
                             const char *text)
{
    CLEANUP(array_cleanup) run_numbers runs = {0};
    struct removal removal = {0};
    int r = ref_parse(text, &removal.ref);
    r = r ?: ref_expand(connection, &removal.ref, &runs);
    removal.simulated = connection_is_simulated(connection);
    for (size_t i = 0; r == 0 && i < runs.count; i++) {
        removal.ref.run = runs.items[i];
        removals_add(removals, &removal);
    }
    return r;
}

static int removal_apply(const struct removal *removal, struct connection *connection)
{
    if (removal->path)
        return unlink(removal->path) < 0 ? fail(-errno, "cannot remove '%s': %m", removal->path)
                                         : 0;
    struct request request = {.type = "rm", .name = removal->ref.name, .run = removal->ref.run};
    return connection_ask(connection, &request, &(struct reply){0});
}

static void removal_confirm(const struct removal *removal)
{
    const char *simulated = removal->simulated ? " (simulated GPUs)" : "";
    if (removal->path)
        note("removed '%s'%s", removal->path, simulated);
    else
        note("removed %s@%" PRId64 "%s", removal->ref.name, removal->ref.run, simulated);
}

/* A run that cannot be removed, such as a live one, does not stop the removal of the others. */
static int removals_apply(const removal_array *removals, struct connection *connection, bool json)
{
    json_t *removed = json ? json_array() : NULL;
    int failure = 0;
    ARRAY_FOREACH(removal, removals) {
        int r = removal_apply(removal, connection);
        if (r < 0)
            failure = r;
        else if (json)
            json_push(&removed,
                      json_pack("{ss sI so sb}", "name", removal->ref.name, "run",
                                (json_int_t)removal->ref.run, "path", json_text(removal->path),
                                "simulated", removal->simulated));
        else
            removal_confirm(removal);
        if (r < 0 && !removal->path && !connection_is_open(connection))
            break;
    }
    int r = json ? json_print(stdout, removed) : 0;
    return failure ?: r;
}

/* Every REF is resolved first: a mistyped one removes nothing, and NAME given twice is one run. */
static int rm_run(const struct invocation *invocation)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    CLEANUP(array_cleanup) removal_array removals = {0};
    ARRAY_FOREACH(text, &invocation->operands) {
        int r = ref_is_path(*text) ? removals_add_path(&removals, *text)
                                   : removals_add_runs(&removals, &connection, *text);
        if (r < 0)
            return r;
    }
    return removals_apply(&removals, &connection, invocation_has(invocation, &option_json));
}

const struct verb verb_rm = {
    .name = "rm",
    .operands = "REF...",
    .summary = "Remove stopped runs",
    .example = "gpureel rm train@2 night@all",
    .run = rm_run,
};
