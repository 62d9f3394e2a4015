/* The part of run.h that moves a run on with time: when it stops, and how. */
#include "daemon/sessions/frames.h"
#include "proto/base/text.h"

#define SETTLING_MAX_NS (1500 * NS_PER_MS)

/* How long a stop waits for a process that may be joining, while its cgroups are checked. */
#define JOINER_WAIT_NS (2 * NS_PER_S)

/* How much later than the first a launcher may start a rank. */
#define RANK_LAG_NS (5 * NS_PER_S)

void run_ask_stop(struct live_run *run, const char *reason)
{
    if (!run->ending.reason)
        run->ending.reason = reason;
}

/* A command that vanished may have left its job running, so the run then waits for that too. */
static const char *run_find_stop_reason(const struct live_run *run)
{
    if (run->ending.reason || text_equal(run->header->origin, ORIGIN_START))
        return run->ending.reason;

    bool only_commands_count =
        run->ending.left_cleanly && text_equal(run->header->origin, ORIGIN_RUN);
    ARRAY_FOREACH(member, &run->members)
        if (!(*member)->record.left && (member_is_command(*member) || !only_commands_count))
            return NULL;
    return run->ending.left_cleanly ? STOP_FINISHED : STOP_INTERRUPTED;
}

bool run_goes_on(const struct live_run *run)
{
    return run->phase == RUN_LIVE && !run_find_stop_reason(run);
}

void run_await_ranks(struct live_run *run, int64_t ranks)
{
    int64_t now = clock_now(), until = run->header->start + RANK_LAG_NS;
    bool awaits = run->phase == RUN_LIVE && !run_goes_on(run) &&
                  run->processes.commands_joined < ranks && now < until;
    run->ending.ranks_awaited_until = awaits ? until : 0;
    if (awaits) {
        run->ending.abandoned_at = now;
        run->sampling.edge_unread = true;
    }
}

bool run_holds_counters(const struct live_run *run)
{
    return run->selection.counter_set && run->phase <= RUN_SETTLING;
}

void run_stop(struct live_run *run, const char *reason)
{
    run_collect(run);
    run_resolve_gpus(run);
    bool abandoned = run->ending.abandoned_at && !text_equal(reason, STOP_REQUESTED);
    run->timeline.stop = abandoned ? run->ending.abandoned_at : clock_now();
    run->ending.reason = reason;
    run->phase = RUN_SETTLING;
    if (run->run_table->is_private)
        frames_request(run); /* its job frees the name for other daemons */
    run->ending.sync = hardware_sync(run->run_table->hardware, true);
    run->ending.deadline = abandoned ? 0 : clock_now() + SETTLING_MAX_NS;

    ARRAY_FOREACH(slot, &run->members) {
        struct member *member = *slot;
        if (member->record.left)
            continue;
        run_end_member(run, member, run->timeline.stop);
        member->ignored = true;
        if (member->reader.pool)
            pool_reader_publish(&member->reader, POOL_STOPPED, false, true);
    }
}

static void run_drop_unreturned_members(struct live_run *run)
{
    /* The wait is over once a frame's job from after its end has found no suspended job. */
    bool over =
        !reel_output_is_busy(&run->output) && run->frames.submitted_at >= run->outage.awaited_until;
    ARRAY_FOREACH(slot, &run->members) {
        struct member *member = *slot;
        pid_t pid = (pid_t)member->record.pid;
        if (!member->connection && (over || (pid > 0 && process_is_gone(pid))))
            run_leave(run, member, false, (struct maybe_int){0});
    }
    if (over)
        run->outage.awaited_until = 0;
}

static void run_read_edge(struct live_run *run, struct alarm *alarm)
{
    if (!run->sampling.edge_unread ||
        !alarm_due(alarm, run->sampling.edge_read_at + RUN_EDGE_SPACING_NS))
        return;
    hardware_sync(run->run_table->hardware, false);
    run->sampling.edge_unread = false;
    run->sampling.edge_read_at = alarm->now;
    alarm_again(alarm);
}

static void run_step_live(struct live_run *run, struct alarm *alarm)
{
    struct run_table *run_table = run->run_table;
    run_resolve_gpus(run);
    run_read_edge(run, alarm);
    if (run->outage.awaited_until &&
        hardware_batch_is_in(run_table->hardware, run->frames.next_at, alarm))
        run_drop_unreturned_members(run);

    const char *reason = run_find_stop_reason(run);
    if (reason && !run->ending.reason && run->ending.ranks_awaited_until &&
        !alarm_due(alarm, run->ending.ranks_awaited_until))
        return;
    if (reason && !run->ending.sweep) {
        run->ending.sweep = run_table->sweeps + 1;
        run->ending.deadline = alarm->now + JOINER_WAIT_NS;
        run_table->sweep_asked = true;
        alarm_again(alarm);
    } else if (reason && run_table->sweeps >= run->ending.sweep &&
               (run->owner->confinement_checks == 0 || alarm_due(alarm, run->ending.deadline))) {
        run_stop(run, reason);
    }
}

static bool run_is_synced(const struct live_run *run)
{
    return hardware_is_synced(run->run_table->hardware, run->ending.sync) &&
           hardware_host_is_synced(run->run_table->hardware, run->ending.sync) &&
           (!run->selection.counter_set || counter_set_is_light(run->selection.counter_set) ||
            hardware_counters_are_synced(run->run_table->hardware, run->ending.sync));
}

void run_step(struct live_run *run, struct alarm *alarm)
{
    if (run->phase == RUN_LIVE)
        run_step_live(run, alarm);
    if (run->phase <= RUN_SETTLING)
        run_note_failed_vendors(run);
    if (run->phase == RUN_SETTLING &&
        (run_is_synced(run) || run->run_table->closing || alarm_due(alarm, run->ending.deadline))) {
        run->phase = RUN_CLOSING;
        run->run_table->wants_changed = true;
        reel_output_flush(&run->output);
    }
    rolling_step(run, alarm);
    if (run->phase != RUN_DONE)
        frames_step(run, alarm);
}
