/* The part of run.h that moves a run on with time: when it stops, and how. */
#include <signal.h>

#include "daemon/sessions/frames.h"
#include "daemon/storage/claims.h"
#include "proto/base/text.h"

#define SETTLING_MAX_NS (1500 * NS_PER_MS)
#define SUSPENDED_WAIT_NS (30 * NS_PER_S)

/* How much later than the first a launcher may start a rank. */
#define RANK_LAG_NS (5 * NS_PER_S)

void run_ask_stop(struct live_run *run, const char *reason)
{
    if (!run->stop_reason)
        run->stop_reason = reason;
}

/* A command that vanished may have left its job running, so the run then waits for that too. */
static const char *run_find_stop_reason(const struct live_run *run)
{
    if (run->stop_reason || text_equal(run->header->origin, ORIGIN_START))
        return run->stop_reason;

    bool only_commands_count = run->left_cleanly && text_equal(run->header->origin, ORIGIN_RUN);
    ARRAY_FOREACH(member, &run->members)
        if (!(*member)->record.left && (member_is_command(*member) || !only_commands_count))
            return NULL;
    return run->left_cleanly ? STOP_FINISHED : STOP_INTERRUPTED;
}

bool run_goes_on(const struct live_run *run)
{
    return run->phase == RUN_LIVE && !run_find_stop_reason(run);
}

void run_await_ranks(struct live_run *run, int64_t ranks)
{
    int64_t now = clock_now(), until = run->header->start + RANK_LAG_NS;
    bool awaits =
        run->phase == RUN_LIVE && !run_goes_on(run) && run->commands_joined < ranks && now < until;
    run->ranks_awaited_until = awaits ? until : 0;
    if (awaits) {
        run->abandoned_at = now;
        run->edge_unread = true;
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
    bool abandoned = run->abandoned_at && !text_equal(reason, STOP_REQUESTED);
    run->timeline.stop = abandoned ? run->abandoned_at : clock_now();
    run->stop_reason = reason;
    run->phase = RUN_SETTLING;
    claims_note_stop(&run->run_table->store, &run->key);
    run->sync = hardware_sync(run->run_table->hardware, true);
    run->sync_deadline = abandoned ? 0 : clock_now() + SETTLING_MAX_NS;

    ARRAY_FOREACH(slot, &run->members) {
        struct member *member = *slot;
        if (member->record.left)
            continue;
        run_part_with(run, member, run->timeline.stop);
        member->hushed = true;
        if (member->reader.pool)
            pool_reader_publish(&member->reader, POOL_STOPPED, false, true);
    }
}

static void run_give_up_on_absentees(struct live_run *run, struct alarm *alarm)
{
    /* A job that is suspended returns when it is resumed, however late. */
    if (run->awaited_until - alarm->now < SUSPENDED_WAIT_NS / 2 &&
        claims_is_attended(&run->run_table->store, &run->key))
        run->awaited_until = alarm->now + SUSPENDED_WAIT_NS;

    bool over = alarm_due(alarm, run->awaited_until);
    ARRAY_FOREACH(slot, &run->members) {
        struct member *member = *slot;
        pid_t pid = (pid_t)member->record.pid;
        if (!member->connection && (over || (pid > 0 && kill(pid, 0) < 0 && errno == ESRCH)))
            run_leave(run, member, false, (struct maybe_int){0});
    }
    if (over)
        run->awaited_until = 0;
}

static void run_read_edge(struct live_run *run, struct alarm *alarm)
{
    if (!run->edge_unread || !alarm_due(alarm, run->edge_read_at + RUN_EDGE_SPACING_NS))
        return;
    hardware_sync(run->run_table->hardware, false);
    run->edge_unread = false;
    run->edge_read_at = alarm->now;
    alarm_again(alarm);
}

static void run_step_live(struct live_run *run, struct alarm *alarm)
{
    struct run_table *run_table = run->run_table;
    run_resolve_gpus(run);
    run_read_edge(run, alarm);
    if (run->awaited_until && hardware_batch_is_in(run_table->hardware, run->frame_at, alarm))
        run_give_up_on_absentees(run, alarm);

    const char *reason = run_find_stop_reason(run);
    if (reason && !run->stop_reason && run->ranks_awaited_until &&
        !alarm_due(alarm, run->ranks_awaited_until))
        return;
    if (reason && !run->sweep) {
        run->sweep = run_table->sweeps + 1;
        run_table->sweep_asked = true;
        alarm_again(alarm);
    } else if (reason && run_table->sweeps >= run->sweep) {
        run_stop(run, reason);
    }
}

static bool run_is_synced(const struct live_run *run)
{
    return hardware_is_synced(run->run_table->hardware, run->sync) &&
           (!run->selection.counter_set ||
            hardware_counters_are_synced(run->run_table->hardware, run->sync));
}

void run_step(struct live_run *run, struct alarm *alarm)
{
    if (run->phase == RUN_LIVE)
        run_step_live(run, alarm);
    if (run->phase <= RUN_SETTLING)
        run_note_failed_vendors(run);
    if (run->phase == RUN_SETTLING &&
        (run_is_synced(run) || run->run_table->closing || alarm_due(alarm, run->sync_deadline))) {
        run->phase = RUN_CLOSING;
        run->run_table->wants_changed = true;
        reel_output_flush(&run->output);
    }
    if (run->phase != RUN_DONE)
        frames_step(run, alarm);
}
