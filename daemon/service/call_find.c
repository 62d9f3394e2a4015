/* The part of call.h that tells who is asking, and about which run. */
#include "daemon/service/call.h"

#include "proto/base/text.h"

bool call_is_from_group(const struct call *call, gid_t wanted)
{
    ARRAY_FOREACH(group, &call->caller->groups)
        if (*group == wanted)
            return true;
    return false;
}

bool call_is_from_admin(const struct call *call)
{
    uid_t uid = call->caller->account->uid;
    return uid == 0 || uid == geteuid() ||
           call_is_from_group(call, call->run_table->config->admin_group);
}

bool call_sees_everyone(const struct call *call)
{
    return call_is_from_admin(call) ||
           call_is_from_group(call, call->run_table->config->observer_group);
}

int call_resolve_user(struct call *call)
{
    const struct account *self = call->caller->account;
    const char *user = call->request.user;
    call->key.uid = self->uid;
    if (!user || text_equal(user, self->name) ||
        (text_is_number(user) && strtoull(user, NULL, 10) == self->uid))
        return 0;

    if (!call_is_from_admin(call))
        return FAIL(
            &call->why, -EPERM,
            "only an administrator may act for another user; leave out --user, or use sudo");
    if (user_parse(user, &call->key.uid) < 0)
        return FAIL(&call->why, -ENOENT, "no user '%.64s'; give a user's name or number", user);
    return 0;
}

int call_resolve_key(struct call *call)
{
    const struct request *request = &call->request;
    if (!session_name_is_valid(request->name))
        return FAIL(&call->why, -EINVAL, "'%.200s' cannot name a session: " SESSION_NAME_RULE,
                    request->name ? request->name : "");
    if (request->run < 0)
        return FAIL(&call->why, -EINVAL, "runs count from 1; leave the number out for the latest");

    memcpy(call->key.ref.name, request->name, strlen(request->name) + 1);
    call->key.ref.run = request->run;
    int r = call_resolve_user(call);

    /* All runs in a private daemon's folder are one person's, whose uid is 0 in some containers. */
    bool may_begin = text_equal(request->type, "open") && !request->run;
    if (r < 0 || !call->run_table->is_private || !call_is_from_admin(call) || request->user ||
        may_begin || run_table_find(call->run_table, &call->key))
        return r;
    if ((r = call_query(call, QUERY_OWNER)) == 0 && call->query.owner.set)
        call->key.uid = (uid_t)call->query.owner.value;
    return r;
}

/* The message tells nothing of sessions that the caller may not list. */
static int call_refuse_unknown(struct call *call)
{
    const struct session_ref *ref = &call->key.ref;
    const struct query *query = &call->query;
    int64_t run = query->nearest.run;
    if (run)
        return FAIL(&call->why, -ENOENT, "no run %s@%jd; the nearest is %s@%jd", ref->name,
                    (intmax_t)ref->run, ref->name, (intmax_t)run);
    if (query->any_owner && query->owner.set)
        return FAIL(&call->why, -ENOENT,
                    "'%s' is another user's session; name its owner with --user", ref->name);
    if (*query->nearest.name)
        return FAIL(&call->why, -ENOENT,
                    "no session '%s'; did you mean '%s'? `gpureel list` shows them all", ref->name,
                    query->nearest.name);
    return FAIL(&call->why, -ENOENT,
                "no session '%s', nor any other; begin one with `gpureel run` or `gpureel start`",
                ref->name);
}

/* A run in the table needs no disk, so a pause or a mark takes effect at once. */
int call_find_run(struct call *call)
{
    int r = call_resolve_key(call);
    if (r < 0)
        return r;

    const struct run_key *found = &call->query.found.key;
    struct live_run *run = run_table_find(call->run_table, &call->key);
    call->query.any_owner = call_is_from_admin(call) && !call->request.user;
    if (!run && (r = call_query(call, QUERY_FIND)) == -EINPROGRESS)
        return r;

    /* The name's latest run may have stopped, and still be waiting for its files. */
    struct live_run *newest =
        run || call->key.ref.run ? NULL : run_table_find_newest(call->run_table, &call->key);
    if (newest && (r < 0 || newest->key.ref.run >= found->ref.run))
        run = newest;
    if (r == -ENOENT && !run)
        return call_refuse_unknown(call);
    if (r < 0 && !run)
        return FAIL(&call->why, r, "cannot look up '%s': %s", call->key.ref.name, strerror(-r));

    call->key = run ? run->key : *found;
    run = run_table_find(call->run_table, &call->key);
    call->run = run ? run_ref(run) : NULL;
    return 0;
}

int call_find_live_run(struct call *call)
{
    int r = call_find_run(call);
    if (r < 0)
        return r;
    if (!call->run || call->run->phase != RUN_LIVE)
        return FAIL(
            &call->why, -ESHUTDOWN,
            "%s@%jd has stopped, and a stop is final; `gpureel start %s` begins its next run",
            call->key.ref.name, (intmax_t)call->key.ref.run, call->key.ref.name);
    if (!reel_output_has_room(&call->run->output)) {
        frames_explain_loss(call->run, call->run->output.error ? call->run->output.error : -EBUSY,
                            &call->why);
        return -EDQUOT;
    }
    return 0;
}

int call_check_lock(struct call *call, bool locked, const char *change)
{
    if (!locked || call_is_from_admin(call))
        return 0;
    return FAIL(&call->why, -EPERM, "'%s' is locked, so only an administrator can %s it",
                call->key.ref.name, change);
}
