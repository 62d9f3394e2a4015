#include "daemon/service/call.h"

#include "daemon/service/relay.h"
#include "proto/base/text.h"

/* A sampler that hangs in its first readings delays a run by this much, and then leaves a gap. */
#define FIRST_SAMPLES_WAIT_NS (5 * NS_PER_S)

static void call_on_queried(void *context)
{
    struct call *call = context;
    call->caller->account->confinement_checks -= call->query.kind == QUERY_CONFINEMENT;
    run_table_resume(call->run_table, &call->query.recovery);
}

int call_query(struct call *call, enum query_kind kind)
{
    struct account *account = call->caller->account;
    struct query *query = &call->query;
    if (call->queried & 1u << kind)
        return query->errors[kind];

    call->queried |= 1u << kind;
    query->job = (struct disk_job){.done = call_on_queried, .context = call};
    query->key = call->key;
    query->pid = call->caller->pid;
    query->uid = account->uid;
    account->confinement_checks += kind == QUERY_CONFINEMENT;
    query_submit(query, kind, call->run_table, kind == QUERY_CREATE ? call->creating : account);
    return -EINPROGRESS;
}

void call_forget_query(struct call *call, enum query_kind kind)
{
    call->queried &= ~(1u << kind);
}

void call_end_creation(struct call *call)
{
    if (!call->creating)
        return;
    TAKE(call->creating)->creating = false;
    if (call->selection.counter_set)
        call->run_table->counters_pending = false;
    call_forget_query(call, QUERY_CREATE);
}

void call_deinit(struct call *call)
{
    call_end_creation(call);
    query_deinit(&call->query);
    call->run_table->wants_changed |= call->wants_selection;
    member_unmap_pool(call->pool, call->caller->account);
    relay_free(call->relay);
    run_unref(call->run);
    selection_deinit(&call->selection);
    notes_clear(&call->notes);
    notes_clear(&call->unproved);
    notes_clear(&call->warnings);
    call->caller->access.answered = false;
    ARRAY_FOREACH(memory, &call->owned)
        free(*memory);
    ARRAY_FREE(&call->owned);
    buffer_deinit(&call->why);
    fd_close(&call->descriptor_out);
}

void *call_allocate(struct call *call, size_t count, size_t size)
{
    void *memory = calloc(MAX(count, 1), size);
    if (memory && ARRAY_PUSH(&call->owned, memory) == 0)
        return memory;
    free(memory);
    return NULL;
}

const char *call_keep_text(struct call *call, struct buffer *buffer)
{
    if (buffer->size == 0 || buffer->failed || ARRAY_PUSH(&call->owned, buffer->data) < 0)
        buffer_deinit(buffer);
    return (const char *)buffer->data;
}

static int call_report_writing(struct call *call, int outcome)
{
    if (outcome == 0 || outcome == -EINPROGRESS)
        return outcome ?: call_describe_session(call);

    CLEANUP(buffer_deinit) struct buffer cause = {0};
    run_explain_loss(call->run, outcome, &cause);
    return FAIL(&call->why, -ENOSPC, "done, but not yet in the reel of %s@%jd: %s",
                call->run->key.ref.name, (intmax_t)call->run->key.ref.run, buffer_text(&cause));
}

int call_await_frame(struct call *call)
{
    return call_report_writing(call, frames_outcome(call->run, call->frame));
}

int call_await_end(struct call *call)
{
    return call_report_writing(call, frames_end_outcome(call->run));
}

void call_sample(struct call *call)
{
    call->wants_selection = call->run_table->wants_changed = true;
    call->sync = hardware_sync(call->run_table->hardware, false);
    call->deadline = MIN(call->alarm->now + FIRST_SAMPLES_WAIT_NS, call->start_by ?: TIME_NEVER);
}

bool call_is_synced(struct call *call)
{
    return hardware_is_synced(call->run_table->hardware, call->sync) ||
           alarm_due(call->alarm, call->deadline);
}

static int call_describe_live(struct call *call, struct live_run *run, struct run_status *status)
{
    const struct inventory *inventory = &call->run_table->hardware->inventory;
    const char **gpus = call_allocate(call, inventory->gpus.count, sizeof(*gpus));
    if (!gpus)
        return -ENOMEM;
    status->gpus.items = gpus;
    ARRAY_FOREACH(gpu, &inventory->gpus)
        if (selection_has_gpu(&run->selection, (*gpu)->record->id))
            gpus[status->gpus.count++] = (*gpu)->record->id;

    run_collect(run);
    status->state = run_state(run);
    status->locked = run->header->locked;
    status->start_unix_ns = run->header->start_unix_ns;
    status->labels = run->labelled->options.labels;
    status->keep = run->selection.keep;
    ARRAY_FOREACH(member, &run->members)
        status->process_count += !member_is_command(*member) && !(*member)->record.left;
    return 0;
}

int call_describe(struct call *call, const struct stored_run *stored, struct live_run *run,
                  struct run_status *status)
{
    const struct account *owner = accounts_get(&call->run_table->accounts, stored->key.uid);
    char *name = call_allocate(call, strlen(stored->key.ref.name) + 1, 1);
    if (!owner || !name)
        return -ENOMEM;

    *status = (struct run_status){
        .name = memcpy(name, stored->key.ref.name, strlen(stored->key.ref.name) + 1),
        .run = stored->key.ref.run,
        .user = owner->name,
        .state = STATE_STOPPED,
        .size = stored->size,
        .written_unix_ns = stored->written_unix_ns,
    };
    if (run && run->phase != RUN_DONE) {
        struct buffer warning = {0};
        frames_explain_trouble(run, &warning);
        status->size = run->output.size;
        status->warning = call_keep_text(call, &warning);
    }
    return run && run->phase == RUN_LIVE ? call_describe_live(call, run, status) : 0;
}

int call_describe_session(struct call *call)
{
    const struct live_run *run = call->run;
    struct stored_run stored = call->query.found;
    if (run)
        stored = (struct stored_run){run->key, run->output.size, run->output.written_unix_ns};
    return call_describe(call, &stored, call->run, &call->reply.session);
}

bool call_is_from_group(const struct call *call, gid_t wanted)
{
    ARRAY_FOREACH(group, &call->caller->groups)
        if (*group == wanted)
            return true;
    return false;
}

bool call_is_from_admin(const struct call *call)
{
    user_id uid = call->caller->account->uid;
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
        return FAIL(&call->why, -EPERM,
                    "only an administrator may act for another user; leave out --user, or %s",
                    user_is_in_pod(self->uid) ? "ask from the daemon's own pod" : "use sudo");
    if (user_parse(user, &call->key.uid) < 0)
        return FAIL(&call->why, -ENOENT, "no user '%.64s'; give a user's name or number", user);
    struct account *other = accounts_get(&call->run_table->accounts, call->key.uid);
    if (other)
        account_name_pod(other, user);
    return other ? 0 : -ENOMEM;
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
        call->key.uid = (user_id)call->query.owner.value;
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
        run_explain_loss(call->run, call->run->output.error ? call->run->output.error : -EBUSY,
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
