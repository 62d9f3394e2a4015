/* The part of run_table.h that continues the runs of a daemon that has ended. */
#include "daemon/log.h"
#include "daemon/sessions/frames.h"
#include "proto/base/text.h"

#define RETURN_WAIT_NS (30 * NS_PER_S)

/* Says whether the process is still there. */
static bool run_resume_watch(struct live_run *run)
{
    pid_t pid = (pid_t)run->header->until_pid;
    struct process_info process;
    int watch = process_info_watch(pid);
    process_info_read_alone(&process, pid);
    if (process.known && process.started != run->header->until_pid_started)
        fd_close(&watch);
    return watch >= 0 && run_watch_process(run, watch) >= 0;
}

/* Short of memory, a process that is left out joins as a new one when it returns. */
static void run_restore_members(struct live_run *run, struct bytes records)
{
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    while (records.size > 0 && codec_parse(&parsed, &records) == 0) {
        struct process_record process;
        struct cursor_record cursor;
        struct member *member;
        if (codec_is(&parsed, &cursor_schema)) {
            if (codec_decode(&parsed, &cursor_schema, &cursor) == 0 &&
                (member = members_find(&run->members, cursor.process)))
                (void)pool_reader_restore(&member->reader, &cursor);
        } else if (codec_decode(&parsed, &process_schema, &process) == 0) {
            member = members_find(&run->members, process.id);
            if (member)
                member->drained = process.left;
            else if (!process.left)
                members_add(&run->members, &process);
            if (process.left)
                members_remove_drained(&run->members);
        }
    }
}

/* The run goes on after a gap, and its processes may return. */
static void run_resume_live(struct live_run *run, struct replay *replay)
{
    struct run_table *run_table = run->run_table;
    run_restore_members(run, buffer_bytes(&replay->processes));
    run->outage.awaited_until = clock_now() + RETURN_WAIT_NS;
    run_table->sweep_asked = true; /* a process that is gone may have left its pool in the socket */
    run->outage.start = run->frames.sampled_until;
    if (!text_equal(run->header->origin, ORIGIN_START))
        run->ending.abandoned_at = replay->progress;
    if (run->header->until_pid && !run_resume_watch(run)) {
        run->ending.abandoned_at = replay->progress;
        run_ask_stop(run, STOP_INTERRUPTED);
    }
}

/* The run is over, and waits only for room for its last frame or its files. */
static void run_resume_closing(struct live_run *run, const struct replay *replay)
{
    const struct state_record *stop = replay->unwritten_stop;
    const char *reason = stop ? stop->reason : NULL;
    run->phase = RUN_CLOSING;
    run->output.ended = replay->stopped;
    run->timeline.stop = stop ? stop->time : replay->progress;
    run->ending.exit_status = stop ? stop->exit_status : (struct maybe_int){0};
    run->ending.reason = text_equal(reason, STOP_REQUESTED)  ? STOP_REQUESTED
                         : text_equal(reason, STOP_FINISHED) ? STOP_FINISHED
                                                             : STOP_INTERRUPTED;
}

/* The last time at which the run is known to have had a daemon. */
static int64_t replay_last_seen(const struct replay *replay)
{
    int64_t touched = replay->touched_unix_ns - clock_unix_offset();
    return replay->recording || touched > clock_now() ? replay->progress
                                                      : MAX(touched, replay->progress);
}

static int run_resume(struct run_table *run_table, struct recovered_run *recovered)
{
    struct replay *replay = &recovered->replay;
    replay->header->next_id = replay->next_id;
    struct live_run *run = run_new(run_table, &recovered->key, replay->header, &recovered->files);
    if (!run)
        return -ENOMEM;

    timeline_add(&run->timeline, replay->state_time, replay->recording);
    run->timeline.unknown_until = replay->state_time;
    run->frames.sampled_until =
        frames_gap_start(MAX(replay->sampled_until, replay->state_time), replay_last_seen(replay));
    run->series_set.resumed_after = MAX(replay->sampled_until, run->header->start);
    if (replay->standby_fd >= 0) {
        run->output.files.standby_fd = fd_take(&replay->standby_fd);
        buffer_append(&run->output.notes, replay->notes.data, replay->notes.size);
        run->frames.sampled_until = MAX(run->frames.sampled_until, replay->progress);
    }
    if (recovered->live)
        run_resume_live(run, replay);
    else
        run_resume_closing(run, replay);

    /* Short of memory, a run with fewer GPUs or no labels is still better than none. */
    (void)selection_from_record(&run->selection, replay->options);
    (void)run_label(run, replay->options->options.labels);
    return 0;
}

void run_table_resume(struct run_table *run_table, struct recovery *recovery)
{
    ARRAY_FOREACH(run, &recovery->runs) {
        if (run_resume(run_table, run) < 0)
            log_line(LOG_ERR, "cannot continue %s@%jd of user %" PRIu64 ": %s", run->key.ref.name,
                     (intmax_t)run->key.ref.run, run->key.uid, strerror(ENOMEM));
        recovered_run_deinit(run);
    }
    ARRAY_FREE(&recovery->runs);
}
