/* Opening a session, and leaving it. */
#include "daemon/hardware/gpu_choice.h"
#include "daemon/service/counting.h"
#include "daemon/service/omissions.h"
#include "daemon/service/opening.h"
#include "daemon/service/requests.h"
#include "proto/base/text.h"

/* How long a run waits for a slow driver before it begins without that driver's GPUs. The library
 * waits 3 s for its answer, and a command must start within 10 s. */
#define LIBRARY_DISCOVERY_WAIT_NS (2 * NS_PER_S)
#define COMMAND_DISCOVERY_WAIT_NS (7 * NS_PER_S)
#define COMMAND_WAIT_NS (8 * NS_PER_S)

enum {
    STEP_CHECK,
    STEP_SELECT,
    STEP_SAMPLE,
    STEP_COMMIT,
    STEP_WRITE,
};

static bool call_is_from_library(const struct call *call)
{
    return text_equal(call->request.origin, ORIGIN_LIBRARY);
}

static int open_check(struct call *call)
{
    const struct request *request = &call->request;
    if (call->caller->run)
        return FAIL(&call->why, -EINVAL, "this connection has a session; leave it first");
    if (!call_is_from_library(call) && !text_equal(request->origin, ORIGIN_RUN) &&
        !text_equal(request->origin, ORIGIN_START))
        return FAIL(&call->why, -EINVAL, "the origin must be library, run or start");
    if (request->start_by &&
        __builtin_add_overflow(request->start_by, call->caller->clock_offset, &call->start_by))
        return FAIL(&call->why, -EINVAL, "start_by is not a time on the peer's boot clock");

    int r = call_resolve_key(call);
    return r < 0 ? r : opening_map_pool(call);
}

/* An administrator's locked session takes its name from an unlocked run, which stops. Were that two
 * requests, the owner could take the name again between them. */
static bool open_displaces(const struct call *call, const struct live_run *run)
{
    return run && call->request.locked && !call->request.run && !run->header->locked &&
           call_is_from_admin(call);
}

/* Finds the run to join, or none if the request is to begin one. Another peer can begin or stop one
 * while this call waits, so it is asked anew at each step. */
static int open_find(struct call *call, struct live_run **found)
{
    const struct request *request = &call->request;
    if (request->unique && !request->join && !request->run)
        opening_pick_free_name(call);

    struct live_run *run = run_table_find(call->run_table, &call->key);
    if (open_displaces(call, run))
        return 0;
    if (request->run && (!run || run->phase != RUN_LIVE)) {
        int r = call_find_live_run(call);
        return r < 0 ? r : -ESHUTDOWN;
    }
    if (run && !request->join && !request->run)
        return FAIL(&call->why, -EEXIST,
                    "'%s' is live (%s); use --join to share it, or choose another name, or end it "
                    "with `gpureel stop %s`",
                    request->name, run_state(run), request->name);
    *found = run;
    return 0;
}

/* Whether a joiner's GPUs are added. A locked session keeps to the ones that it was given, and a
 * child that merely inherited the session does not undo a choice that its parent made. Nor does
 * anyone extend counters who could not have asked for them. */
static bool open_adds_gpus(struct call *call, const struct live_run *run)
{
    if (run->selection.all || (run->header->locked && !call_is_from_admin(call)) ||
        (run->selection.counter_set && counting_refusal(call)))
        return false;
    return !(call->request.run && run->selection.chosen &&
             text_equal(call->request.options.gpus, "visible"));
}

static bool open_is_return(const struct call *call, const struct live_run *run)
{
    ARRAY_FOREACH(member, &run->members)
        if (!(*member)->record.left &&
            (call->pool ? (*member)->record.token == call->request.pool.token
                        : (*member)->record.pid == call->caller->pid))
            return call->request.run;
    return false;
}

static int64_t open_discovery_deadline(const struct call *call)
{
    if (call->caller->access.answered)
        return call->began; /* it waited before it was asked for descriptors */
    return call->began +
           (call_is_from_library(call) ? LIBRARY_DISCOVERY_WAIT_NS : COMMAND_DISCOVERY_WAIT_NS);
}

static int open_select_gpus(struct call *call, const struct live_run *run, bool discovered)
{
    if (!run || open_adds_gpus(call, run))
        return gpu_access_select(call, &call->selection, discovered, run ? &run->selection : NULL);

    /* A mistake in a list that is not used is still a mistake. */
    int r = discovered
                ? gpu_choice_apply(&call->selection, &call->request,
                                   &call->run_table->hardware->inventory, &call->notes, &call->why)
                : 0;
    selection_clear_gpus(&call->selection);
    return r;
}

static int open_select(struct call *call, const struct live_run *run)
{
    struct run_table *run_table = call->run_table;
    int64_t since = run ? 0 : call->began - DISCOVERY_AGE_MAX_NS;
    bool discovered =
        hardware_discovery_for(run_table->hardware, &call->request, since, call->began);
    if (!discovered && !run && !alarm_due(call->alarm, open_discovery_deadline(call)))
        return -EINPROGRESS;

    selection_deinit(&call->selection);
    notes_clear(&call->notes);
    call->selection = (struct selection){.interval_ns = INTERVAL_DEFAULT_NS};
    int r = selection_apply(&call->selection, &call->request.options, &call->why)
                ?: open_select_gpus(call, run, discovered);
    if (r == 0)
        r = run ? selection_set_counters(&call->selection, run->selection.counter_set,
                                         run->selection.counter_interval_ns)
                : opening_check(call);
    if (r < 0)
        return r;
    if (!discovered)
        notes_add(&call->notes,
                  "a GPU driver is still starting; its GPUs are recorded once it has");
    else if (run_table->hardware->inventory.gpus.count == 0)
        notes_add(&call->notes, "no GPU was found, so only the application's own events are "
                                "recorded; `gpureel doctor` says why");

    /* An application that joins is not kept waiting: it may be recording already. */
    if (run && (call_is_from_library(call) || !open_adds_gpus(call, run)))
        return 0;
    call_sample(call);
    call->deadline = discovered ? MIN(call->deadline, call->began + COMMAND_WAIT_NS) : 0;
    call->wants_counters = true;
    return 0;
}

static int open_join(struct call *call, struct live_run *run)
{
    size_t listed = run->selection.gpus.count, leased = run->selection.leases.count;
    call->run = run_ref(run);
    if (!open_adds_gpus(call, run)) {
        selection_deinit(&call->caller->access.withheld);
        return 0;
    }

    int r = selection_add_gpus(&run->selection, &call->selection);
    if (run->selection.gpus.count != listed || run->selection.leases.count != leased ||
        run->selection.all)
        run_note_options(run);
    return r;
}

static int open_commit(struct call *call, struct live_run *run)
{
    const struct account *owner = accounts_get(&call->run_table->accounts, call->key.uid);
    int r = 0;
    if (run) {
        r = open_join(call, run);
    } else if (!call->creating) {
        /* The run that another call is creating may have this name, or reach the owner's limit. */
        r = owner && owner->creating ? -EINPROGRESS : opening_check(call);
        struct live_run *holder = run_table_find(call->run_table, &call->key);
        if (r == 0 && open_displaces(call, holder))
            run_stop(holder, STOP_REQUESTED);
    }
    if (r == 0 && !run)
        r = opening_create_run(call);
    if (r == 0 && !text_equal(call->request.origin, ORIGIN_START))
        r = opening_enter(call);
    if (r == 0) {
        omissions_note_traces(call);
        call->frame = frames_request(call->run);
    }
    if (r < 0)
        return r;

    /* From here on the run speaks for its counters. */
    call->wants_counters = false;
    call->run_table->wants_changed = true;
    call->step = STEP_WRITE;
    return -EINPROGRESS;
}

/* A full disk is no reason to refuse a job: its recording starts when there is room. */
static int call_await_frame_or_warn(struct call *call)
{
    int r = call_await_frame(call);
    if (r != -ENOSPC)
        return r;
    r = call_describe(call, &(struct stored_run){.key = call->run->key}, call->run,
                      &call->reply.session);
    if (call->reply.session.warning)
        notes_add(&call->notes, "nothing is being recorded: %s", call->reply.session.warning);
    return r;
}

int request_open(struct call *call)
{
    struct live_run *run = NULL;
    int r = 0;
    if (call->step == STEP_WRITE)
        return call_await_frame_or_warn(call);
    if (call->creating)
        return open_commit(call, NULL);

    if (call->step == STEP_CHECK && (r = open_check(call)) == 0)
        call->step = STEP_SELECT;
    if (r < 0 || (r = open_find(call, &run)) < 0)
        return r;

    /* What may be selected depends on whether the caller joins. */
    if (call->reply.joined != (run != NULL))
        call->step = STEP_SELECT;
    call->reply.joined = run;
    if (call->step == STEP_SELECT) {
        if (!(run && open_is_return(call, run)) && (r = open_select(call, run)) < 0)
            return r;
        call->step = STEP_SAMPLE;
    }
    if (call->step == STEP_SAMPLE && call->wants_selection &&
        (!call_is_synced(call) || !counting_is_settled(call, &call->selection)))
        return -EINPROGRESS;
    call->step = STEP_COMMIT;
    return open_commit(call, run);
}

/* NULL if it has gone, or if the same process has since come back on another connection. */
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

/* An application may simply exit; a command has an exit status to report. */
void caller_hang_up(struct caller *caller)
{
    struct member *member = caller_member(caller);
    gpu_access_conclude(caller, false);
    if (member)
        run_leave(caller->run, member, !member_is_command(member), (struct maybe_int){0});
    run_unref(TAKE(caller->run));
}
