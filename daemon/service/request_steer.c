/* Steering a live run from outside. Each change is in the reel before it is acknowledged. */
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

    /* A locked run's frames pass the limit, and its owner's marks must not go along. */
    if (call->run->header->locked && run_owner_is_at_disk_limit(call->run) &&
        !call_is_from_admin(call)) {
        frames_explain_loss(call->run, OVER_DISK_LIMIT, &call->why);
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
