/* Steering a live run, and leaving it. Each change is in the reel before it is acknowledged. */
#include "daemon/service/requests.h"

static int request_toggle(struct call *call, bool recording)
{
    if (call->frame)
        return call_await_frame(call);

    int r = call_find_live_run(call);
    if (r == 0)
        r = call_check_lock(call, call->run->header->locked, recording ? "resume" : "pause");
    if (r < 0)
        return r;
    run_toggle(call->run, recording, 0);
    call->frame = frames_request(call->run);
    return -EINPROGRESS;
}

int request_pause(struct call *call)
{
    return request_toggle(call, false);
}

int request_resume(struct call *call)
{
    return request_toggle(call, true);
}

int request_mark(struct call *call)
{
    if (call->frame)
        return call_await_frame(call);

    const char *text = call->request.text ? call->request.text : "";
    if (strlen(text) > POOL_TEXT_MAX)
        return FAIL(&call->why, -EDQUOT, "the mark is %zu bytes long; shorten it to at most %d",
                    strlen(text), POOL_TEXT_MAX);
    int r = call_find_live_run(call);
    if (r < 0)
        return r;

    /* A locked run's frames may pass the disk limit, but its owner's marks may not. */
    if (call->run->header->locked && run_owner_is_at_disk_limit(call->run) &&
        !call_is_from_admin(call)) {
        run_explain_loss(call->run, OVER_DISK_LIMIT, &call->why);
        return -EDQUOT;
    }
    run_mark(call->run, text);
    call->frame = frames_request(call->run);
    return -EINPROGRESS;
}

/* Stopping a stopped run succeeds, so that a stop whose reply was lost can be repeated. */
int request_stop(struct call *call)
{
    if (call->run)
        return call_await_end(call);

    int r = call_find_run(call);
    if (r < 0)
        return r;
    if (!call->run)
        return call_describe_session(call);
    if ((r = call_check_lock(call, call->run->header->locked, "stop")) < 0)
        return r;
    run_ask_stop(call->run, STOP_REQUESTED);
    return -EINPROGRESS;
}

/* The caller's member; NULL if that has gone, or its process has come back on another connection.
 */
static struct member *caller_member(const struct caller *caller)
{
    struct member *member =
        caller->run ? members_find(&caller->run->members, caller->member) : NULL;
    return member && member->connection == caller->connection ? member : NULL;
}

int request_leave(struct call *call)
{
    struct caller *caller = call->caller;
    if (call->step++ == 0) {
        if (!caller->run)
            return FAIL(&call->why, -EINVAL, "this connection has no session to leave");
        struct member *member = caller_member(caller);
        gpu_access_conclude(caller, false);
        if (member)
            run_leave(caller->run, member, true, call->request.exit_status);
        if (member && !caller->application)
            run_await_ranks(caller->run, call->request.ranks);
        call->run = TAKE(caller->run);
        call->frame = frames_request(call->run);
    }

    call->reply.outlasted |= run_goes_on(call->run);
    if (!run_goes_on(call->run))
        return call_await_end(call);
    if (!members_find(&call->run->members, caller->member) ||
        frames_has_failed(call->run, call->frame))
        return call_await_frame(call);
    return -EINPROGRESS;
}

void caller_wake(struct caller *caller)
{
    struct member *member = caller_member(caller);
    struct live_run *run = caller->run;
    if (!member || !member_is_active(member))
        return;

    run_collect(run);
    frames_request_for_member(run, member);
}

/* An application may simply exit, and its pool tells how; a command has an exit status to report.
 */
void caller_hang_up(struct caller *caller)
{
    struct member *member = caller_member(caller);
    gpu_access_conclude(caller, false);
    if (member && !member->record.left)
        member_note_exit(member);
    if (member)
        run_leave(caller->run, member, !member_is_command(member), (struct maybe_int){0});
    run_unref(TAKE(caller->run));
}
