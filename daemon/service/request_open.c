/* "open": beginning a run, or joining one. */
#include <stdio.h>
#include <systemd/sd-id128.h>

#include "daemon/hardware/gpu_choice.h"
#include "daemon/service/counter_access.h"
#include "daemon/service/labels.h"
#include "daemon/service/omissions.h"
#include "daemon/service/requests.h"
#include "daemon/sessions/usage.h"
#include "proto/base/text.h"

/* How long a process may have been recording on its own before we get to its request. */
#define BACKDATING_MAX_NS (600 * NS_PER_S)

#define SUFFIX_ROOM 8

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

static int open_check_until_pid(struct call *call)
{
    int64_t pid = call->request.until_pid;
    struct process_info caller;
    process_info_read_alone(&caller, call->caller->pid);
    if (call->caller->pid == 0 || caller.nested)
        return FAIL(&call->why, -EINVAL,
                    "--until-pid cannot be used from another PID namespace; use `gpureel run`, or "
                    "`gpureel stop` when the process ends");

    AUTO_CLOSE int watch = pid > 0 && pid <= INT32_MAX ? process_info_watch((pid_t)pid) : -ESRCH;
    if (watch < 0)
        return FAIL(&call->why, -EINVAL,
                    "cannot watch process %jd: %s; give the pid of a running process",
                    (intmax_t)pid, strerror(-watch));
    return 0;
}

static int open_check_limits(struct call *call)
{
    const struct config *config = call->run_table->config;
    struct account *owner = accounts_get(&call->run_table->accounts, call->key.uid);
    if (!owner)
        return -ENOMEM;
    if (!usage_is_counted(call->run_table, owner, call->recount))
        return -EINPROGRESS;

    /* Runs that wait for a full disk must not keep jobs from starting. */
    if (owner->sessions >= config->sessions && run_table_drop_unwritten(call->run_table, owner))
        return -EINPROGRESS;
    if (owner->sessions >= config->sessions)
        return FAIL(&call->why, -EDQUOT,
                    "%s has %jd live sessions, which is the limit; stop one, or have `sessions` "
                    "raised in gpureeld.conf",
                    owner->name, (intmax_t)owner->sessions);

    /* An administrator may have deleted files by hand. */
    if ((owner->disk >= config->disk || owner->runs >= config->runs) && !call->recount &&
        (call->recount = usage_recount(call->run_table, owner)))
        return -EINPROGRESS;
    if (owner->disk >= config->disk)
        return FAIL(
            &call->why, -EDQUOT,
            "the reels of %s take %jd MiB, which is the limit; remove old runs with `gpureel "
            "rm`, or have `disk` raised in gpureeld.conf",
            owner->name, (intmax_t)owner->disk >> 20);
    if (owner->runs >= config->runs)
        return FAIL(
            &call->why, -EDQUOT,
            "%s has %jd stored runs, which is the limit; remove old ones with `gpureel rm`, "
            "or have `runs` raised in gpureeld.conf",
            owner->name, (intmax_t)owner->runs);
    return 0;
}

/* The session has a fixed name, and is root's or the daemon's own user's, so that a "history"
 * request can find it. */
static int open_check_whole_host(struct call *call)
{
    const struct request *request = &call->request;
    if (!call_is_from_admin(call))
        return FAIL(&call->why, -EPERM, "only an administrator may record the whole host");
    if (!text_equal(request->name, HOST_SESSION) || !text_equal(request->origin, ORIGIN_START) ||
        request->unique || !keep_rolls(&request->options.keep) ||
        (call->key.uid != 0 && call->key.uid != geteuid()))
        return FAIL(&call->why, -EINVAL,
                    "the whole host's session is root's, is named '" HOST_SESSION "' and rolls, as "
                    "in `sudo gpureel start " HOST_SESSION " --whole-host --keep 1d`");
    return 0;
}

/* Refuses a new run that its owner's limits or the request's own values rule out. Gives
 * -EINPROGRESS until that can be told. */
static int open_check_new_run(struct call *call)
{
    struct labels labels = {0};
    if (call->request.locked && !call_is_from_admin(call))
        return FAIL(&call->why, -EPERM,
                    "only an administrator may lock a session, since only one could stop it");

    /* An owner must not be able to keep a locked session away by using up their limits. */
    int r = call->request.locked ? 0 : open_check_limits(call);
    r = r ?: labels_apply(&labels, call->request.options.labels, &call->why);
    r = r ?: counter_access_check(call, &call->selection, NULL);
    return r == 0 && call->request.until_pid ? open_check_until_pid(call) : r;
}

static struct header_record open_header(struct call *call, const struct account *owner)
{
    const struct request *request = &call->request;
    int64_t now = clock_now();
    int64_t start = now;
    if (call->start_by)
        start = MAX(MIN(now, call->start_by), MAX(now - BACKDATING_MAX_NS, 1));

    struct process_info until = {0};
    if (request->until_pid)
        process_info_read_alone(&until, (pid_t)request->until_pid);

    return (struct header_record){
        .format = REEL_FORMAT,
        .version = REEL_VERSION,
        .release = GPUREEL_RELEASE,
        .name = call->key.ref.name,
        .run = call->key.ref.run,
        .user = owner->name,
        .host = call->run_table->host,
        .boot = call->run_table->boot,
        .start = start,
        .start_unix_ns = start + clock_unix_offset(),
        .simulated = call->run_table->simulated > 0,
        .origin = request->origin,
        .locked = request->locked,
        .whole_host = request->whole_host,
        .started_paused = request->paused,
        .until_pid = request->until_pid,
        .until_pid_started = until.started,
        .until_pid_foreign =
            request->until_pid && until.user != owner->uid && !call_is_from_admin(call),
        .command = request->command,
        .next_id = 1,
        .profiles =
            call->query.profiles ? call->query.profiles->profiles : (sensor_profile_list){0},
    };
}

static void open_try_next_name(struct call *call)
{
    snprintf(call->key.ref.name, sizeof(call->key.ref.name), "%.*s-%u",
             SESSION_NAME_MAX - SUFFIX_ROOM, call->request.name, (2 + call->suffix++) % 1000000);
}

/* Only the state folder tells for certain whether a name is live at another private daemon. A
 * joiner comes here when it cannot use that daemon, and then gets a run of its own. */
static int open_create_reel(struct call *call, struct account *owner)
{
    struct run_table *run_table = call->run_table;
    if (!call->creating) {
        call->creating = owner;
        owner->creating = true;
        run_table->counters_pending |= call->selection.counter_set != NULL;
        call->query.creation =
            (struct store_creation){run_table_last_number(run_table, &call->key),
                                    run_table->config->keep_free, !call->request.join};
    }
    int r = call_query(call, QUERY_CREATE);
    if (r == -EINPROGRESS)
        return r;

    /* Calls earlier in this pass may have been waiting for this creation, so they need another
     * pass. */
    call_end_creation(call);
    alarm_again(call->alarm);
    if (r == 0)
        call->key = call->query.found.key;
    if (r != -EEXIST || !call->request.unique)
        return r;
    open_try_next_name(call);
    return -EINPROGRESS;
}

#define DAMAGED_PROFILES                                                                           \
    "the stored sensor profiles cannot be read, and are not used; run `gpureel calibrate` again, " \
    "or `gpureel calibrate --forget`, as root if they are root's"

/* Begins the name's next run as `call->run`. Gives -EINPROGRESS while the reel is made, with
 * `call->creating` set, and also if another name has to be tried. */
static int open_create_run(struct call *call)
{
    struct run_table *run_table = call->run_table;
    sd_id128_t id;
    char id_text[SD_ID128_STRING_MAX];
    struct labels labels = {0};
    struct account *owner = accounts_get(&run_table->accounts, call->key.uid);
    int r = owner ? sd_id128_randomize(&id) : -ENOMEM;
    if (r == 0 && (r = open_create_reel(call, owner)) == -EINPROGRESS)
        return r;
    if (r == -EEXIST)
        return FAIL(&call->why, r,
                    "'%s' is live in another of your jobs or shells; use --join to share it, or "
                    "choose another name, or end it with `gpureel stop %s`",
                    call->key.ref.name, call->key.ref.name);
    if (r < 0)
        return FAIL(&call->why, r,
                    "cannot make a reel for '%s': %s; check the daemon's state folder",
                    call->key.ref.name, strerror(-r));

    struct header_record header = open_header(call, owner);
    header.id = sd_id128_to_string(id, id_text);
    struct live_run *run = run_new(run_table, &call->key, &header, &call->query.files);
    if (!run)
        return -ENOMEM; /* the next daemon removes the empty reel */

    run->owner->runs++;
    if (run_names_no_process(run))
        process_info_read(&run->processes.starter, call->caller->pid);
    call->run = run_ref(run);
    run_select(run, &call->selection);
    run_toggle(run, !call->request.paused, header.start);
    ARRAY_FOREACH(warning, &call->warnings)
        run_warn(run, *warning);
    if (call->query.profiles_damaged) {
        run_warn(run, DAMAGED_PROFILES);
        notes_add(&call->notes, DAMAGED_PROFILES);
    }
    if (labels_apply(&labels, call->request.options.labels, &call->why) == 0)
        r = run_label(run, labels_list(&labels));

    /* A process that has exited since it was checked ends the run at once, as it would have. */
    int watch = header.until_pid ? process_info_watch((pid_t)header.until_pid) : 0;
    if (r < 0 || watch < 0 || (header.until_pid && run_watch_process(run, watch) < 0))
        run_ask_stop(run, r < 0 ? STOP_INTERRUPTED : STOP_FINISHED);
    return MIN(r, 0);
}

static int open_map_pool(struct call *call)
{
    AUTO_CLOSE int fd = fd_take(call->descriptor_in);
    if (!call->request.pool.version && fd < 0)
        return 0;

    if (!call_is_from_library(call))
        return FAIL(&call->why, -EINVAL, "only an open with the origin 'library' may bring a pool");
    return member_map_pool(fd, &call->request.pool, call->caller->account,
                           call->run_table->config->mapped_memory, &call->pool, &call->why);
}

/* Makes the caller a member of `call->run`, with the call's pool. */
static int open_enter(struct call *call)
{
    struct caller *caller = call->caller;
    struct process_info process;
    process_info_read_alone(&process, caller->pid);

    /* An application without a pool still needs a token, or it would pass for a command. */
    struct process_record record = {.pid = caller->pid,
                                    .name = process.name,
                                    .joined = clock_now(),
                                    .rank = call->request.rank,
                                    .world_size = call->request.world_size};
    if (call_is_from_library(call))
        record.token = call->pool ? call->request.pool.token : -(int64_t)caller->pid - 1;

    struct member *member = run_join(call->run, &record, caller->connection);
    if (!member)
        return -ENOMEM;
    call->run->series_set.generation = 0; /* the host's sampler may have the process already */
    caller->run = run_ref(call->run);
    caller->member = member->record.id;
    caller->application = !member_is_command(member);

    if (call->pool) {
        member_attach(member, TAKE(call->pool), &call->request.pool, caller->clock_offset,
                      caller->account);
        run_collect(call->run);
    }
    run_publish(call->run);
    return 0;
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
    if (r == 0 && request->whole_host)
        r = open_check_whole_host(call);
    return r < 0 ? r : open_map_pool(call);
}

/* An administrator's locked session takes its name from an unlocked run, which stops. Were that two
 * requests, the owner could take the name again between them. */
static bool open_displaces(const struct call *call, const struct live_run *run)
{
    return run && call->request.locked && !call->request.run && !run->header->locked &&
           call_is_from_admin(call);
}

/* Finds the run to join, or none if the request is to begin one. Another peer can begin or stop a
 * run while this call waits, so each step looks again. */
static int open_find(struct call *call, struct live_run **found)
{
    const struct request *request = &call->request;
    while (request->unique && !request->join && !request->run &&
           run_table_find(call->run_table, &call->key))
        open_try_next_name(call);

    struct live_run *run = run_table_find(call->run_table, &call->key);
    if (open_displaces(call, run))
        return 0;
    if (request->run && (!run || run->phase != RUN_LIVE)) {
        int r = call_find_live_run(call);
        return r < 0 ? r : -ESHUTDOWN;
    }
    if (run && request->whole_host && !run->header->whole_host)
        return FAIL(
            &call->why, -EEXIST,
            "'%s' is live, and does not record the whole host; end it with `gpureel stop %s`",
            request->name, request->name);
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
        (run->selection.counter_set && counter_access_refusal(call)))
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
                : open_check_new_run(call);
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
        r = owner && owner->creating ? -EINPROGRESS : open_check_new_run(call);
        struct live_run *holder = run_table_find(call->run_table, &call->key);
        if (r == 0 && open_displaces(call, holder))
            run_stop(holder, STOP_REQUESTED);
    }
    if (r == 0 && !run)
        r = open_create_run(call);
    if (r == 0 && !text_equal(call->request.origin, ORIGIN_START))
        r = open_enter(call);
    if (r == 0) {
        omissions_note_traces(call);
        call->frame = frames_request(call->run);
    }
    if (r < 0)
        return r;

    /* From here on the run, not the call, keeps its counters wanted. */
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
        (!call_is_synced(call) || !call_counters_are_settled(call, &call->selection)))
        return -EINPROGRESS;
    call->step = STEP_COMMIT;
    return open_commit(call, run);
}
