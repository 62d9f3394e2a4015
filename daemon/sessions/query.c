#include "daemon/sessions/query.h"

#include <fcntl.h>
#include <stdio.h>

#include "daemon/confinement.h"
#include "daemon/log.h"
#include "daemon/sessions/run_table.h"
#include "daemon/storage/claims.h"
#include "daemon/storage/incident_file.h"
#include "proto/base/text.h"
#include "proto/reel_file.h"
#include "proto/wire.h"

static int query_users(struct query *query, const struct store *store)
{
    query->users.count = 0;
    return store_list_users(store, &query->users);
}

static bool query_try_owner(struct query *query, const struct store *store, user_id uid)
{
    struct stored_run stored = {.key = {uid, query->key.ref}};
    query->owner = (struct maybe_int){.set = store_find(store, &stored) == 0, .value = uid};
    return query->owner.set;
}

static int query_owner(struct query *query, const struct store *store)
{
    if (query_try_owner(query, store, query->key.uid))
        return 0;
    (void)query_users(query, store);
    ARRAY_FOREACH(uid, &query->users)
        if (query_try_owner(query, store, *uid))
            break;
    return 0;
}

static int query_find(struct query *query, const struct store *store)
{
    query->found = (struct stored_run){.key = query->key};
    int r = store_find(store, &query->found);
    if (r != -ENOENT)
        return r;

    const struct session_ref *ref = &query->key.ref;
    CLEANUP(array_cleanup) stored_run_array runs = {0};
    struct nearest name = {.word = ref->name};
    int64_t run = 0;
    (void)store_list(store, query->key.uid, &runs);
    ARRAY_FOREACH(stored, &runs) {
        const struct session_ref *other = &stored->key.ref;
        nearest_offer(&name, other->name);
        if (strcmp(other->name, ref->name) == 0 &&
            (!run || llabs(other->run - ref->run) <= llabs(run - ref->run)))
            run = other->run;
    }
    query->nearest.run = run;
    snprintf(query->nearest.name, sizeof(query->nearest.name), "%s", name.best ?: "");
    if (query->any_owner)
        query_owner(query, store);
    return r;
}

static void query_clear_incidents(struct query *query)
{
    ARRAY_FOREACH(listed, &query->incidents)
        codec_free(listed->incident);
    ARRAY_FREE(&query->incidents);
}

static int query_incidents(struct query *query, const struct store *store)
{
    query_clear_incidents(query);
    ARRAY_FOREACH(run, &query->runs) {
        struct listed_incident listed = {run->key, incident_file_read(store, run)};
        if (listed.incident && ARRAY_PUSH(&query->incidents, listed) < 0) {
            codec_free(listed.incident);
            return -ENOMEM;
        }
    }
    return 0;
}

struct incident query_find_incident(const struct query *query, const struct run_key *key)
{
    const struct listed_incident *found =
        query->incidents.count ? bsearch(key, query->incidents.items, query->incidents.count,
                                         sizeof(*found), run_key_compare)
                               : NULL;
    return found ? *found->incident : (struct incident){0};
}

static int query_list(struct query *query, const struct store *store)
{
    query->runs.count = 0;
    return store_list(store, query->key.uid, &query->runs) ?: query_incidents(query, store);
}

static int query_all(struct query *query, const struct store *store)
{
    int r = query_users(query, store);
    query->runs.count = 0;
    ARRAY_FOREACH(uid, &query->users)
        r = r ?: store_list(store, *uid, &query->runs);
    return r ?: query_incidents(query, store);
}

static int query_history(struct query *query, const struct store *store)
{
    query->fd = host_history_open(&query->history, store, &query->found);
    return MIN(query->fd, 0);
}

static int query_create(struct query *query, const struct store *store)
{
    query->found = (struct stored_run){.key = query->key};
    query->profiles = query->profiles ?: profiles_load(store, query->uid, &query->profiles_damaged);
    return store_create(store, &query->found.key, &query->creation, &query->files);
}

static int query_calibrate(struct query *query, const struct store *store)
{
    return query->profile ? profiles_keep(store, query->key.uid, query->profile)
                          : profiles_forget(store, query->key.uid);
}

static int query_open(struct query *query, const struct store *store)
{
    query->fd = query->held ? run_files_open(query->held, store)
                            : store_open_reel(store, &query->key, O_RDONLY);
    return MIN(query->fd, 0);
}

/* A reel that cannot be read just now counts as locked. A reel without any header does not. */
static int query_locked(struct query *query, const struct store *store)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    AUTO_CLOSE int fd = store_open_reel(store, &query->key, O_RDONLY);
    struct header_record header;
    reel_reader_init(&reader, fd, 0);

    int r;
    while ((r = reel_reader_next(&reader)) > 0 && !codec_is(&reader.record, &header_schema))
        continue;
    query->locked =
        r < 0 ||
        (r > 0 && (codec_decode(&reader.record, &header_schema, &header) < 0 || header.locked));
    return 0;
}

static int query_remove(struct query *query, const struct store *store)
{
    query->found = (struct stored_run){.key = query->key};
    return store_find(store, &query->found) ?: store_remove(store, &query->found.key);
}

static int query_listen(struct query *query, const struct store *store)
{
    AUTO_FREE char *own =
        store_is_private(store) ? private_folder_socket(store->path, &store->id) : NULL;
    log_line(LOG_WARNING, "%s was removed or replaced, and is in use again", store->path);
    if (query->listen(query->job.context, own) && own)
        claims_announce_daemon(store);
    return 0;
}

/* Finds another daemon's claim on the key's run. A bare name means its live run, or else its latest
 * reel. */
static bool query_find_claim(const struct query *query, const struct store *store,
                             struct claim *claim)
{
    struct stored_run latest = {.key = query->key};
    return claims_find_foreign(store, &query->key, claim) ||
           (store_find(store, &latest) == 0 && claims_find_foreign(store, &latest.key, claim));
}

static int query_stop(struct query *query, const struct store *store)
{
    struct claim claim;
    if (query_find_claim(query, store, &claim))
        (void)replay_foreign_run(&query->recovery, store, &claim);
    return 0;
}

static int query_return(struct query *query, const struct store *store)
{
    struct claim claim;
    if (query->key.ref.run && claims_find_foreign(store, &query->key, &claim) && !claim.ending) {
        if (!query->any_gpus && !daemon_id_covers(&store->id, &claim.owner))
            return -EAGAIN;
        if (replay_foreign_run(&query->recovery, store, &claim) < 0)
            return -EBUSY;
    }
    replay_abandoned_runs(&query->recovery, store);
    return 0;
}

static void query_clear_foreign(struct query *query)
{
    ARRAY_FOREACH(run, &query->foreign)
        fd_close(&run->socket);
    ARRAY_FREE(&query->foreign);
}

static int query_add_foreign(struct query *query, const struct store *store,
                             const struct claim *claim)
{
    struct foreign_run run = {.claim = *claim, .stored.key = claim_key(claim), .socket = -ENOMEM};
    AUTO_FREE char *path = private_folder_socket(store->path, &claim->owner);
    bool first = true;
    ARRAY_FOREACH(other, &query->foreign)
        first &= !daemon_id_equal(&other->claim.owner, &claim->owner);
    run.has_reel = store_find(store, &run.stored) == 0;

    int r = ARRAY_PUSH(&query->foreign, run);
    if (r == 0 && first && path)
        query->foreign.items[query->foreign.count - 1].socket = wire_connect(path);
    return r;
}

static int query_claim(struct query *query, const struct store *store)
{
    struct claim claim;
    query_clear_foreign(query);
    replay_abandoned_runs(&query->recovery, store);
    return query_find_claim(query, store, &claim) ? query_add_foreign(query, store, &claim) : 0;
}

static int query_claims(struct query *query, const struct store *store)
{
    CLEANUP(array_cleanup) claim_array claims = {0};
    replay_abandoned_runs(&query->recovery, store);
    int r = private_folder_list_claims(store->path, &claims);
    ARRAY_FOREACH(claim, &claims)
        if (r == 0 && !daemon_id_equal(&claim->owner, &store->id))
            r = query_add_foreign(query, store, claim);
    return r;
}

static void query_perform(struct disk_job *job, const struct store *store)
{
    static int (*const kinds[QUERY_KINDS])(struct query * query, const struct store *store) = {
        [QUERY_OWNER] = query_owner,     [QUERY_FIND] = query_find,
        [QUERY_LIST] = query_list,       [QUERY_ALL] = query_all,
        [QUERY_USERS] = query_users,     [QUERY_CREATE] = query_create,
        [QUERY_OPEN] = query_open,       [QUERY_LOCKED] = query_locked,
        [QUERY_REMOVE] = query_remove,   [QUERY_STOP] = query_stop,
        [QUERY_RETURN] = query_return,   [QUERY_CLAIM] = query_claim,
        [QUERY_CLAIMS] = query_claims,   [QUERY_LISTEN] = query_listen,
        [QUERY_HISTORY] = query_history, [QUERY_CALIBRATE] = query_calibrate,
    };
    struct query *query = (struct query *)job;
    if (query->kind == QUERY_CONFINEMENT)
        query->unconfined = process_has_plain_cgroups(query->pid, query->uid);
    else
        query->errors[query->kind] = kinds[query->kind](query, store);
}

/* Creation and confinement each have a queue of their own for each user, so that a user's flood of
 * other requests cannot keep a session from starting. */
void query_submit(struct query *query, enum query_kind kind, struct run_table *run_table,
                  const struct account *account)
{
    const void *queue = run_table_queue(run_table, account);
    if (!account)
        queue = query;
    else if (kind == QUERY_CREATE)
        queue = &account->creating;
    else if (kind == QUERY_CONFINEMENT)
        queue = &account->confinement_checks;
    else if (query->held)
        queue = &run_table->write_scratch;

    query->kind = kind;
    query->recovery.boot = run_table->boot;
    query->job.needs_no_store = kind == QUERY_CONFINEMENT;
    disk_submit(&run_table->disk, &query->job, queue, query_perform);
}

void query_deinit(struct query *query)
{
    ARRAY_FREE(&query->runs);
    ARRAY_FREE(&query->users);
    query_clear_incidents(query);
    reel_files_close(&query->files);
    codec_free(TAKE(query->profiles));
    fd_close(&query->fd);
    query_clear_foreign(query);
}
