/* Listing, reading and removing runs. */
#include "daemon/service/requests.h"
#include "daemon/sessions/usage.h"

#define SYNC_WAIT_NS (1500 * NS_PER_MS)

/* A process that writes faster than we read would otherwise keep a reader waiting for ever. */
#define CATCH_UP_WAIT_NS (3 * NS_PER_S)

/* Whoever sees "stopped" may go on to copy the reel, so it should be complete by then. */
static bool call_awaits_endings(struct call *call, bool of_everyone)
{
    ARRAY_FOREACH(slot, &call->run_table->runs) {
        const struct live_run *run = *slot;
        if ((of_everyone || run->key.uid == call->key.uid) && !run_goes_on(run) &&
            (run->phase != RUN_DONE || rolling_is_busy(run)) && !run_is_stalled(run))
            return !alarm_due(call->alarm, call->began + CATCH_UP_WAIT_NS);
    }
    return false;
}

int request_list(struct call *call)
{
    stored_run_array *stored = &call->query.runs;
    int r = call_resolve_user(call);
    if (r < 0)
        return r;

    bool of_everyone = !call->request.user && call_is_from_admin(call);
    enum query_kind kind = of_everyone ? QUERY_ALL : QUERY_LIST;
    if (call_awaits_endings(call, of_everyone)) {
        call_forget_query(call, kind);
        return -EINPROGRESS;
    }
    usage_apply_settings(call->run_table, call->caller->account);
    if ((r = call_query(call, kind)) == -EINPROGRESS)
        return r;
    if (r < 0 || (r = run_table_list_unstored(call->run_table, of_everyone ? NULL : &call->key.uid,
                                              stored)) < 0)
        return FAIL(&call->why, r, "cannot list the reels: %s", strerror(-r));

    struct run_status *runs = call_allocate(call, stored->count, sizeof(*runs));
    if (!runs)
        return -ENOMEM;
    call->reply.runs.items = runs;
    ARRAY_FOREACH(run, stored) {
        struct run_status *status = &runs[call->reply.runs.count++];
        r = r ?: call_describe(call, run, run_table_find(call->run_table, &run->key), status);
        status->incident = query_find_incident(&call->query, &run->key);
    }
    return r;
}

/* A stalled run's reel may be in no folder, and only the run's own queue may look at its files. */
static int call_open_reel(struct call *call)
{
    if (call->run && run_is_stalled(call->run))
        call->query.held = &call->run->output.files;
    int r = call_query(call, QUERY_OPEN);
    if (r < 0 && r != -EINPROGRESS)
        return FAIL(&call->why, r, "cannot open the reel of %s@%jd: %s", call->key.ref.name,
                    (intmax_t)call->key.ref.run, strerror(-r));
    if (r == 0)
        call->descriptor_out = fd_take(&call->query.fd);
    return r;
}

/* Finds the run once, however often the handler is asked. */
static int call_find_run_once(struct call *call)
{
    int r = call->step ? 0 : call_find_run(call);
    call->step = r == 0;
    return r;
}

/* Whether the reel has all that happened before the request, or is as near as it can get. */
static bool call_has_caught_up(struct call *call)
{
    struct live_run *run = call->run;
    if (!run || !run_goes_on(run))
        return !run || frames_end_outcome(run) != -EINPROGRESS;

    if (!call->sync) {
        call->sync = hardware_sync(call->run_table->hardware, false);
        call->deadline = call->began + SYNC_WAIT_NS;
    }
    if (!call->frame) {
        if (!call_is_synced(call))
            return false;
        call->frame = frames_request_for_reader(run);
        call->deadline = call->alarm->now + CATCH_UP_WAIT_NS;
    }
    frames_bypass_spool(run); /* events past the rate come with later frames */
    return frames_have_caught_up(run, call->frame) || alarm_due(call->alarm, call->deadline);
}

int request_reel(struct call *call)
{
    int r = call_find_run_once(call);
    if (r < 0)
        return r;

    /* The reel is opened last, since catching up may put a copy in the place of a removed one. */
    if (!call_has_caught_up(call))
        return -EINPROGRESS;
    return call_open_reel(call) ?: call_describe_session(call);
}

static int history_refuse(struct call *call, int error)
{
    if (error == -ESRCH)
        return FAIL(&call->why, -ENOENT,
                    "the whole host is not recorded; name a session that `gpureel list` shows, or "
                    "have an administrator run %s",
                    daemon_is_in_pod() ? "`gpureel start " HOST_SESSION
                                         " --whole-host --keep 1d,2GB` in the daemon's pod"
                                       : "`systemctl enable --now gpureel-host` on the host");
    if (error == -ENOENT)
        return FAIL(&call->why, error, "%s in that time; choose an earlier --from",
                    call->query.history.viewer.set ? "no process of this user's was seen on a GPU"
                                                   : "the whole host was not recorded");
    if (error == -EFBIG)
        return FAIL(&call->why, -EDQUOT, "that time takes over %d MiB; choose a later --from",
                    USER_VIEW_BYTES_MAX >> 20);
    return FAIL(&call->why, error, "cannot read the whole host's reel: %s", strerror(-error));
}

/* The request waits for a regular frame. If any user could ask for extra frames, they could fill
 * the rolling reel, which would then drop its oldest part. */
static bool history_has_caught_up(struct call *call)
{
    ARRAY_FOREACH(run, &call->run_table->runs)
        if (!call->run && (*run)->header->whole_host && (*run)->phase == RUN_LIVE) {
            call->run = run_ref(*run);
            call->frame = (*run)->output.begun + 1;
        }
    if (!call->run)
        return true;
    frames_bypass_spool(call->run);
    return frames_outcome(call->run, call->frame) != -EINPROGRESS ||
           alarm_due(call->alarm, call->began + CATCH_UP_WAIT_NS);
}

/* An administrator gets the reel itself, or with `user` what that user gets. */
int request_history(struct call *call)
{
    const struct request *request = &call->request;
    int r = call_resolve_user(call);
    if (r < 0)
        return r;
    if (!call->queried) {
        if (!request->run && !history_has_caught_up(call))
            return -EINPROGRESS;
        bool limited = request->user || !call_is_from_admin(call);
        call->query.history = (struct host_history){
            request->run, MAX(request->since_unix_ns, 0), {limited, call->key.uid}};
    }
    if ((r = call_query(call, QUERY_HISTORY)) < 0)
        return r == -EINPROGRESS ? r : history_refuse(call, r);
    call->descriptor_out = fd_take(&call->query.fd);
    call->reply.session =
        (struct run_status){.name = HOST_SESSION, .run = call->query.found.key.ref.run};
    return 0;
}

int request_watch(struct call *call)
{
    int r = call_find_run_once(call);
    if (r < 0)
        return r;

    struct live_run *run = call->run;
    bool rolled = run && keep_rolls(&run->selection.keep) && run->output.size < call->request.size;
    if (run && run->phase != RUN_DONE && run->output.size <= call->request.size && !rolled) {
        frames_bypass_spool(run);
        return -EINPROGRESS;
    }
    r = call_describe_session(call);

    /* "stopped" tells a follower that the reel is complete. */
    if (run && run->phase != RUN_DONE)
        call->reply.session.state = run->timeline.latest.recording ? STATE_RECORDING : STATE_PAUSED;
    return r;
}

int request_rm(struct call *call)
{
    int r = call_find_run_once(call);
    if (r < 0)
        return r;

    struct live_run *run = call->run;
    if (run && run_goes_on(run))
        return FAIL(&call->why, -EEXIST, "%s@%jd is still %s; `gpureel stop %s` ends it first",
                    run->key.ref.name, (intmax_t)run->key.ref.run, run_state(run),
                    run->key.ref.name);
    if (run ? frames_end_outcome(run) == -EINPROGRESS
            : !call_is_from_admin(call) && call_query(call, QUERY_LOCKED) < 0)
        return -EINPROGRESS;
    if ((r = call_check_lock(call, run ? run->header->locked : call->query.locked, "remove")) < 0)
        return r;

    /* On a full disk the run that cannot be finished may be the one that has to go. */
    if (run && run->phase != RUN_DONE) {
        frames_discard(run);
        return -EINPROGRESS;
    }
    struct account *owner = accounts_get(&call->run_table->accounts, call->key.uid);
    if ((r = owner ? call_query(call, QUERY_REMOVE) : -ENOMEM) == -EINPROGRESS)
        return r;
    if (r < 0 && !(r == -ENOENT && run))
        return FAIL(&call->why, r, "cannot remove %s@%jd: %s", call->key.ref.name,
                    (intmax_t)call->key.ref.run, strerror(-r));
    if (r == 0)
        usage_note_removal(owner, call->query.found.size);
    return call_describe(call, &call->query.found, NULL, &call->reply.session);
}
