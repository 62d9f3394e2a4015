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

typedef ARRAY_OF(struct removal) target_array;

static void targets_add(target_array *targets, const struct removal *added)
{
    ARRAY_FOREACH(target, targets)
        if (text_equal(target->path, added->path) && target->ref.run == added->ref.run &&
            text_equal(target->ref.name, added->ref.name))
            return;
    ARRAY_PUSH(targets, *added);
}

/* Only the daemon knows whether a reel in its folder is live, and keeps its number from reuse. */
static bool path_is_daemons(const char *path, const struct header_record *header)
{
    char pattern[SESSION_NAME_MAX + 64];
    AUTO_FREE char *real = realpath(path, NULL);
    snprintf(pattern, sizeof(pattern), "*/+([0-9])/%s@%" PRId64 ".reel", header->name, header->run);
    return real && fnmatch(pattern, real, FNM_EXTMATCH) == 0;
}

static int targets_add_path(target_array *targets, const char *path)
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

    struct removal target = {.path = path, .ref.run = header->run, .simulated = header->simulated};
    snprintf(target.ref.name, sizeof(target.ref.name), "%s", header->name);
    targets_add(targets, &target);
    return 0;
}

static int targets_add_runs(target_array *targets, struct connection *connection, const char *text)
{
    CLEANUP(array_cleanup) run_numbers runs = {0};
    struct removal target = {0};
    int r = ref_parse(text, &target.ref);
    r = r ?: ref_expand(connection, &target.ref, &runs);
    target.simulated = connection_is_simulated(connection);
    for (size_t i = 0; r == 0 && i < runs.count; i++) {
        target.ref.run = runs.items[i];
        targets_add(targets, &target);
    }
    return r;
}

static int target_remove(const struct removal *target, struct connection *connection)
{
    if (target->path)
        return unlink(target->path) < 0 ? fail(-errno, "cannot remove '%s': %m", target->path) : 0;
    struct request request = {.type = "rm", .name = target->ref.name, .run = target->ref.run};
    return connection_ask(connection, &request, &(struct reply){0});
}

static void target_note_removed(const struct removal *target)
{
    const char *simulated = target->simulated ? " (simulated GPUs)" : "";
    if (target->path)
        note("removed '%s'%s", target->path, simulated);
    else
        note("removed %s@%" PRId64 "%s", target->ref.name, target->ref.run, simulated);
}

/* A run that cannot be removed, such as a live one, does not stop the removal of the others. */
static int targets_remove(const target_array *targets, struct connection *connection, bool json)
{
    json_t *removed = json ? json_array() : NULL;
    int failure = 0;
    ARRAY_FOREACH(target, targets) {
        int r = target_remove(target, connection);
        if (r < 0)
            failure = r;
        else if (json)
            json_push(&removed, json_pack("{ss sI so sb}", "name", target->ref.name, "run",
                                          (json_int_t)target->ref.run, "path",
                                          json_text(target->path), "simulated", target->simulated));
        else
            target_note_removed(target);
        if (r < 0 && !target->path && !connection_is_open(connection))
            break;
    }
    int r = json ? json_print(stdout, removed) : 0;
    return failure ?: r;
}

/* Every REF is resolved first: a mistyped one removes nothing, and NAME given twice is one run. */
static int rm_run(const struct invocation *invocation)
{
    CLEANUP(connection_deinit) struct connection connection = connection_for(invocation);
    CLEANUP(array_cleanup) target_array targets = {0};
    ARRAY_FOREACH(text, &invocation->operands) {
        int r = ref_is_path(*text) ? targets_add_path(&targets, *text)
                                   : targets_add_runs(&targets, &connection, *text);
        if (r < 0)
            return r;
    }
    return targets_remove(&targets, &connection, invocation_has(invocation, &option_json));
}

const struct verb verb_rm = {
    .name = "rm",
    .operands = "REF...",
    .summary = "Remove stopped runs",
    .example = "gpureel rm train@2 night@all",
    .run = rm_run,
};
