/* Listing, reading and removing runs. */
#include <fcntl.h>

#include "daemon/service/requests.h"
#include "proto/reel_file.h"

#define SYNC_WAIT_NS (1500 * NS_PER_MS)

/* A process that writes faster than we read would otherwise keep a reader waiting for ever. */
#define CATCH_UP_WAIT_NS (3 * NS_PER_S)

/* Whoever sees "stopped" may go on to copy the reel, so it should be complete by then. */
static bool call_awaits_endings(struct call *call, bool of_everyone)
{
    ARRAY_FOREACH(slot, &call->run_table->runs) {
        const struct live_run *run = *slot;
        if ((of_everyone || run->key.uid == call->key.uid) && !run_goes_on(run) &&
            run->phase != RUN_DONE && !run_is_stalled(run))
            return !alarm_due(call->alarm, call->began + CATCH_UP_WAIT_NS);
    }
    return false;
}

/* Adds the runs that have no reel in the state folder just now. */
static int call_list_runs_without_files(struct call *call, bool of_everyone,
                                        stored_run_array *stored)
{
    size_t count = stored->count;
    ARRAY_FOREACH(run, &call->run_table->runs) {
        struct stored_run wanted = {.key = (*run)->key,
                                    .written_unix_ns = (*run)->header->start_unix_ns};
        if ((!of_everyone && wanted.key.uid != call->key.uid) || (*run)->phase == RUN_DONE ||
            (count > 0 &&
             bsearch(&wanted, stored->items, count, sizeof(wanted), stored_run_compare)))
            continue;
        if (ARRAY_PUSH(stored, wanted) < 0)
            return -ENOMEM;
    }
    if (stored->count > count)
        ARRAY_SORT(stored, stored_run_compare);
    return 0;
}

int request_list(struct call *call)
{
    CLEANUP(array_cleanup) uid_array users = {0};
    CLEANUP(array_cleanup) stored_run_array stored = {0};
    int r = call_resolve_user(call);
    if (r < 0)
        return r;

    bool of_everyone = !call->request.user && call_is_from_admin(call);
    if (call_awaits_endings(call, of_everyone))
        return -EINPROGRESS;
    run_table_refresh(call->run_table);
    if (of_everyone)
        r = store_list_users(&call->run_table->store, &users);
    else
        r = ARRAY_PUSH(&users, call->key.uid);
    ARRAY_FOREACH(uid, &users)
        if (r == 0)
            r = store_list(&call->run_table->store, *uid, &stored);
    if (r < 0 || (r = call_list_runs_without_files(call, of_everyone, &stored)) < 0)
        return FAIL(&call->why, r, "cannot list the reels: %s", strerror(-r));

    struct run_status *runs = call_allocate(call, stored.count, sizeof(*runs));
    if (!runs)
        return -ENOMEM;
    call->reply.runs.items = runs;
    ARRAY_FOREACH(run, &stored)
        if (r == 0)
            r = call_describe(call, run, run_table_find(call->run_table, &run->key),
                              &runs[call->reply.runs.count++]);
    return r;
}

static int call_open_reel(struct call *call)
{
    int fd = call->run && call->run->phase != RUN_DONE
                 ? placement_open_reel(call->run)
                 : store_open_reel(&call->run_table->store, &call->key, O_RDONLY);
    if (fd < 0)
        return FAIL(&call->why, fd, "cannot open the reel of %s@%jd: %s", call->key.ref.name,
                    (intmax_t)call->key.ref.run, strerror(-fd));
    call->descriptor_out = fd;
    return 0;
}

/* Whether the reel has all that happened before the request, or is as near as it can get. */
static bool call_has_caught_up(struct call *call)
{
    struct live_run *run = call->run;
    if (!run || !run_goes_on(run))
        return !run || call_await_end(call) != -EINPROGRESS;

    if (!call->frame) {
        if (!call_is_synced(call))
            return false;
        run->fresh = true;
        call->frame = reel_output_flush(&run->output);
        call->deadline = call->alarm->now + CATCH_UP_WAIT_NS;
    }
    run->compact_at = 0; /* events past the rate come with later frames */
    int r = reel_output_outcome(&run->output, call->frame);
    return run->complete >= call->frame || (r < 0 && r != -EINPROGRESS) ||
           alarm_due(call->alarm, call->deadline);
}

int request_reel(struct call *call)
{
    if (call->step++ == 0) {
        struct stored_run stored;
        int r = call_find_run(call, &stored);
        if (r < 0)
            return r;
        if (call->run) {
            call->sync = hardware_sync(call->run_table->hardware, false);
            call->deadline = call->began + SYNC_WAIT_NS;
        }
    }

    /* The reel is opened last, since catching up may put a copy in the place of a removed one. */
    if (!call_has_caught_up(call))
        return -EINPROGRESS;
    return call_open_reel(call) ?: call_describe_session(call);
}

int request_watch(struct call *call)
{
    struct stored_run stored;
    int r = call->step++ == 0 ? call_find_run(call, &stored) : 0;
    if (r < 0)
        return r;

    struct live_run *run = call->run;
    if (run && run->phase != RUN_DONE && run->output.job.files.size <= call->request.size) {
        run->compact_at = 0;
        return -EINPROGRESS;
    }
    r = call_describe_session(call);

    /* "stopped" tells a follower that the reel is complete. */
    if (run && run->phase != RUN_DONE)
        call->reply.session.state = run->timeline.latest.recording ? STATE_RECORDING : STATE_PAUSED;
    return r;
}

/* A reel that cannot be read just now may be locked. One that has lost every header is not. */
static bool reel_is_locked(struct call *call)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    AUTO_CLOSE int fd = store_open_reel(&call->run_table->store, &call->key, O_RDONLY);
    struct header_record header;
    reel_reader_init(&reader, fd, 0);

    int r;
    while ((r = reel_reader_next(&reader)) > 0)
        if (codec_is(&reader.record, &header_schema))
            return codec_decode(&reader.record, &header_schema, &header) < 0 || header.locked;
    return r < 0;
}

int request_rm(struct call *call)
{
    struct stored_run stored;
    int r = call->step++ == 0 ? call_find_run(call, &stored) : 0;
    if (r < 0)
        return r;

    struct live_run *run = call->run;
    if (run && run_goes_on(run))
        return FAIL(&call->why, -EEXIST, "%s@%jd is still %s; `gpureel stop %s` ends it first",
                    run->key.ref.name, (intmax_t)run->key.ref.run, run_state(run),
                    run->key.ref.name);
    if (run && call_await_end(call) == -EINPROGRESS)
        return -EINPROGRESS;
    if ((r = call_check_lock(call, run ? run->header->locked : reel_is_locked(call), "remove")) < 0)
        return r;

    /* On a full disk the run that cannot be finished may be the one that has to go. */
    if (run && run->phase != RUN_DONE)
        run_finish(run);
    stored = (struct stored_run){.key = call->key};
    r = store_find(&call->run_table->store, &stored) ?: run_table_remove(call->run_table, &stored);
    if (r < 0 && !(r == -ENOENT && run))
        return FAIL(&call->why, r, "cannot remove %s@%jd: %s", call->key.ref.name,
                    (intmax_t)call->key.ref.run, strerror(-r));
    return call_describe(call, &stored, NULL, &call->reply.session);
}
