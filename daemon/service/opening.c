#include "daemon/service/opening.h"

#include <stdio.h>
#include <systemd/sd-id128.h>

#include "daemon/service/counting.h"
#include "daemon/service/labels.h"
#include "daemon/sessions/usage.h"
#include "proto/base/text.h"

/* How long a process may have been recording on its own before we get to its request. */
#define BACKDATING_MAX_NS (600 * NS_PER_S)

#define SUFFIX_ROOM 8

static int opening_check_until_pid(struct call *call)
{
    int64_t pid = call->request.until_pid;
    struct process_info caller;
    process_info_read(&caller, call->caller->pid);
    if (call->caller->pid == 0 || caller.nested)
        return FAIL(&call->why, -EINVAL,
                    "--until-pid cannot be used from another PID namespace; use `gpureel run`, or "
                    "`gpureel stop` when the process ends");

    AUTO_CLOSE int pidfd =
        pid > 0 && pid <= INT32_MAX ? process_info_open_pidfd((pid_t)pid) : -ESRCH;
    if (pidfd < 0)
        return FAIL(&call->why, -EINVAL,
                    "cannot watch process %jd: %s; give the pid of a running process",
                    (intmax_t)pid, strerror(-pidfd));
    return 0;
}

static int opening_check_limits(struct call *call)
{
    const struct config *config = call->run_table->config;
    struct account *owner = accounts_get(&call->run_table->accounts, call->key.uid);
    if (!owner)
        return -ENOMEM;
    if (!usage_is_counted(call->run_table, owner, call->count))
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
    if ((owner->disk >= config->disk || owner->runs >= config->runs) && !call->count &&
        (call->count = usage_recount(call->run_table, owner)))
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

int opening_check(struct call *call)
{
    struct labels labels = {0};
    if (call->request.locked && !call_is_from_admin(call))
        return FAIL(&call->why, -EPERM,
                    "only an administrator may lock a session, since only one could stop it");

    /* An owner must not be able to keep a locked session away by using up their limits. */
    int r = call->request.locked ? 0 : opening_check_limits(call);
    r = r ?: labels_apply(&labels, call->request.options.labels, &call->why);
    r = r ?: counting_check(call, &call->selection, NULL);
    return r == 0 && call->request.until_pid ? opening_check_until_pid(call) : r;
}

static struct header_record opening_header(struct call *call, const struct account *owner)
{
    const struct request *request = &call->request;
    int64_t now = clock_now();
    int64_t start = now;
    if (call->start_by)
        start = MAX(MIN(now, call->start_by), MAX(now - BACKDATING_MAX_NS, 1));

    struct process_info until = {0};
    if (request->until_pid)
        process_info_read(&until, (pid_t)request->until_pid);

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
        .started_paused = request->paused,
        .until_pid = request->until_pid,
        .until_pid_started = until.started,
        .until_pid_foreign =
            request->until_pid && until.uid != owner->uid && !call_is_from_admin(call),
        .command = request->command,
        .next_id = 1,
    };
}

static void opening_try_next_name(struct call *call)
{
    snprintf(call->key.ref.name, sizeof(call->key.ref.name), "%.*s-%u",
             SESSION_NAME_MAX - SUFFIX_ROOM, call->request.name, (2 + call->suffix++) % 1000000);
}

void opening_pick_free_name(struct call *call)
{
    while (run_table_find(call->run_table, &call->key))
        opening_try_next_name(call);
}

/* Only the store can tell for certain that a name is not live at another private daemon. A joiner
 * comes to us when it cannot use that daemon, and then gets a run of its own. */
static int opening_create_reel(struct call *call, struct account *owner)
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

    /* Calls that were stepped before this one in the pass may have been waiting for it. */
    call_end_creation(call);
    alarm_again(call->alarm);
    if (r == 0)
        call->key = call->query.found.key;
    if (r != -EEXIST || !call->request.unique)
        return r;
    opening_try_next_name(call);
    return -EINPROGRESS;
}

int opening_create_run(struct call *call)
{
    struct run_table *run_table = call->run_table;
    sd_id128_t id;
    char id_text[SD_ID128_STRING_MAX];
    struct labels labels = {0};
    struct account *owner = accounts_get(&run_table->accounts, call->key.uid);
    int r = owner ? sd_id128_randomize(&id) : -ENOMEM;
    if (r == 0 && (r = opening_create_reel(call, owner)) == -EINPROGRESS)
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

    struct header_record header = opening_header(call, owner);
    header.id = sd_id128_to_string(id, id_text);
    struct live_run *run = run_new(run_table, &call->key, &header, &call->query.files);
    if (!run)
        return -ENOMEM; /* the next daemon removes the empty reel */

    run->owner->runs++;
    process_info_read(&run->processes.starter, call->caller->pid);
    call->run = run_ref(run);
    run_select(run, &call->selection);
    run_toggle(run, !call->request.paused, header.start);
    ARRAY_FOREACH(warning, &call->warnings)
        run_warn(run, *warning);
    if (labels_apply(&labels, call->request.options.labels, &call->why) == 0)
        r = run_label(run, labels_list(&labels));

    /* A process that has exited since it was checked ends the run at once, as it would have. */
    int pidfd = header.until_pid ? process_info_open_pidfd((pid_t)header.until_pid) : 0;
    if (r < 0 || pidfd < 0 || (header.until_pid && run_watch_process(run, pidfd) < 0))
        run_ask_stop(run, r < 0 ? STOP_INTERRUPTED : STOP_FINISHED);
    return MIN(r, 0);
}

int opening_map_pool(struct call *call)
{
    const struct account *payer = call->caller->account;
    AUTO_CLOSE int fd = fd_take(call->descriptor_in);
    if (!call->request.pool.version && fd < 0)
        return 0;

    if (!text_equal(call->request.origin, ORIGIN_LIBRARY))
        return FAIL(&call->why, -EINVAL, "only an open with the origin 'library' may bring a pool");
    if (payer->mapped + (int64_t)POOL_BYTES > call->run_table->config->mapped_memory)
        return FAIL(&call->why, -EDQUOT,
                    "the processes of %s share %jd MiB with the daemon, which is the limit; have "
                    "`mapped_memory` raised in gpureeld.conf",
                    payer->name, (intmax_t)payer->mapped >> 20);
    int r = pool_map(fd, &call->request.pool, &call->pool, &call->why);
    if (r == 0)
        call->caller->account->mapped += (int64_t)POOL_BYTES;
    return r;
}

int opening_enter(struct call *call)
{
    struct caller *caller = call->caller;
    struct process_info process;
    process_info_read(&process, caller->pid);

    /* An application without a pool still needs a token, or it would pass for a command. */
    struct process_record record = {
        .pid = caller->pid, .name = process.name, .joined = clock_now()};
    if (text_equal(call->request.origin, ORIGIN_LIBRARY))
        record.token = call->pool ? call->request.pool.token : -(int64_t)caller->pid - 1;

    struct member *member = run_join(call->run, &record, caller->connection);
    if (!member)
        return -ENOMEM;
    caller->run = run_ref(call->run);
    caller->member = member->record.id;
    caller->application = !member_is_command(member);

    if (call->pool) {
        member_attach(member, call->pool, &call->request.pool, caller->clock_offset,
                      caller->account);
        call->pool = NULL;
        caller->account->mapped -= (int64_t)POOL_BYTES;
        run_collect(call->run);
    }
    run_publish(call->run);
    return 0;
}
