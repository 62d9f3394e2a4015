#include "daemon/sessions/frame_records.h"

#include "daemon/storage/free_space.h"
#include "proto/reel_file.h"

/* Ring slots for one frame: about a millisecond of the event loop, and a few megabytes at worst. */
#define FRAME_BUDGET 131072

/* A checkpoint bounds what damage can cost, and what a restarted daemon must read. It is put off
 * until its size is a small part of what was written since the last one. */
#define CHECKPOINT_SPACING_NS (60 * NS_PER_S)
#define CHECKPOINT_SPACING_BYTES (32 << 20)
#define CHECKPOINT_DILUTION 4

#define OUTAGE_REASON "the daemon was not running"

void run_explain_loss(const struct live_run *run, int error, struct buffer *why)
{
    if (error == OVER_DISK_LIMIT)
        buffer_explain(
            why, "the reels of %s reached their disk limit; remove old runs with `gpureel rm`",
            run->owner->name);
    else if (error == IN_KEPT_ROOM)
        buffer_explain(
            why, "the disk was full but for the room that the service keeps free; make room, for "
                 "instance with `gpureel rm`, or have `keep_free` lowered in gpureeld.conf");
    else if (error == -ENOSPC || error == -EDQUOT)
        buffer_explain(why, "the disk was full (%s); make room, for instance with `gpureel rm`",
                       strerror(-error));
    else
        buffer_explain(why, "the reel could not be written: %s", strerror(-error));
}

void frame_put_options(struct live_run *run, struct buffer *out, int64_t now)
{
    CLEANUP(buffer_deinit) struct buffer ids = {0};
    struct options_record record = {.time = now, .options.labels = run->labelled->options.labels};
    selection_to_record(&run->selection, &record, &ids);
    out->failed |= ids.failed;
    codec_encode(out, &options_record_schema, &record);
    run->frames.options_changed = false;
}

static void frame_put_checkpoint(struct live_run *run, struct buffer *out, int64_t now)
{
    codec_encode(out, &header_schema, run->header);
    codec_encode(out, &clock_schema, &(struct clock_record){now, now + clock_unix_offset()});

    /* After a restart or a loss, what the reel has gained since its last checkpoint is unknown. */
    if (run->frames.checkpoint_due)
        run->frames.revised_at = now - 1;
    codec_encode(out, &revised_schema, &(struct progress_record){run->frames.revised_at});
    run->frames.options_changed = true;
    ARRAY_FOREACH(member, &run->members) {
        (*member)->described = false;
        pool_reader_checkpoint(&(*member)->reader);
    }
}

void frame_put_state(const struct live_run *run, struct buffer *out)
{
    const struct toggle *latest = &run->timeline.latest;
    struct state_record state = {.time = latest->time,
                                 .state = latest->recording ? STATE_RECORDING : STATE_PAUSED};
    codec_encode(out, &state_schema, &state);
}

void frame_put_gaps(struct live_run *run, struct buffer *out, int64_t now)
{
    CLEANUP(buffer_deinit) struct buffer reason = {0};
    struct gap_record gap = {.start = run->outage.start, .reason = OUTAGE_REASON};
    gap.end = run->outage.end ? run->outage.end : now;
    if (run->outage.start)
        codec_encode(out, &gap_schema, &gap);

    if (run->frames.loss_start) {
        run_explain_loss(run, run->frames.loss_error, &reason);
        gap = (struct gap_record){run->frames.loss_start, now, .reason = buffer_text(&reason)};
        codec_encode(out, &gap_schema, &gap);
    }
    run->outage.framed = run->outage.end;
}

/* Captures the pools before it collects pauses and resumes, so that the state is known for the time
 * of every captured event. */
static void run_capture(struct live_run *run)
{
    ARRAY_FOREACH(member, &run->members) {
        int r = member_is_active(*member) ? pool_reader_capture(&(*member)->reader) : 0;
        if (r < 0)
            run_drop_pool(run, *member, r);
    }
    run_collect(run);

    run->timeline.request_pending = false;
    ARRAY_FOREACH(member, &run->members)
        run->timeline.request_pending |=
            member_is_active(*member) && pool_reader_has_request_under_way(&(*member)->reader);
    timeline_update(&run->timeline, clock_now() - RUN_HINDSIGHT_NS);
}

/* Says whether the member's pool was read to its end. The record of a member's leaving comes only
 * after its last events, since a restarted daemon does not wait for a member that has left. */
static bool frame_put_member(struct live_run *run, struct member *member, struct pool_drain *drain)
{
    struct process_record present = member->record;
    present.left = 0;
    if (!member->described)
        codec_encode(drain->out, &process_schema, &present);
    member->described = true;

    /* A count that a process has made up must not overflow everyone's total. */
    int64_t dropped = member->reader.dropped - member->dropped_counted;
    run->run_table->dropped_events += MIN(MAX(dropped, 0), INT32_MAX);
    member->dropped_counted = member->reader.dropped;

    size_t before = drain->out->size;
    int r = pool_reader_drain(&member->reader, drain, member->record.id, member->record.left);
    if (drain->out->data)
        incidents_note_events(run, member,
                              (struct bytes){drain->out->data + before, drain->out->size - before});
    run->frames.describing |= member->reader.names_described < member->reader.names_captured;
    if (r < 0)
        run_drop_pool(run, member, r);
    member->drained = r == 1 && member->record.left;
    if (member->drained)
        codec_encode(drain->out, &process_schema, &member->record);
    return r == 1;
}

static void frame_put_members(struct live_run *run, struct buffer *out, int64_t now)
{
    int64_t budget = account_event_budget(run->owner, run->run_table->config->event_rate, now);
    int64_t most = MIN(rolling_room(run) / (int64_t)sizeof(struct pool_event), FRAME_BUDGET);
    struct pool_drain drain = {
        .out = out,
        .batch = &run->run_table->event_batch,
        .timeline = &run->timeline,
        .run_start = run->header->start,
        .budget = MIN(budget, most),
        .awaited = run->frames.for_reader,
    };
    size_t first = run->frames.first_member;

    run->frames.complete = true;
    run->frames.describing = false;
    for (size_t turn = 0; turn < run->members.count; turn++) {
        size_t index = (first + turn) % run->members.count;
        if (frame_put_member(run, run->members.items[index], &drain) || !run->frames.complete)
            continue;
        run->frames.complete = false;
        run->frames.first_member = index + (turn == 0);
    }
    run->owner->event_credit -= MIN(budget, most) - drain.budget;
    run->frames.rate_limited = !run->frames.complete && budget < most;
}

static void frame_put_series_set(struct live_run *run, struct buffer *out, int64_t now,
                                 bool checkpoint)
{
    struct recorded_series_frame frame = {
        .out = out,
        .samples = &run->run_table->samples_scratch,
        .inventory = &run->run_table->hardware->inventory,
        .selection = &run->selection,
        .timeline = &run->timeline,
        .run_start = run->header->start,
        .now = now,
        .next_id = &run->header->next_id,
        .checkpoint = checkpoint,
        .fresh = run->frames.for_reader || run->phase == RUN_CLOSING,
        .run = run,
    };
    series_set_write(&run->series_set, &frame);
}

/* A "shared" record is written once for each process, and a rolling reel may have dropped it. */
static void frame_put_sharing(const struct live_run *run, struct buffer *out, int64_t now)
{
    ARRAY_FOREACH(recorded, &run->series_set.all) {
        const struct series *series = recorded->series;
        bool outside = recorded->role == RECORDED_SERIES_OUTSIDE;
        if ((outside || recorded->contested) && !series->gpu->record->kind)
            codec_encode(out, &shared_schema,
                         &(struct shared_record){now, series->gpu->record->id,
                                                 !outside || !series->process_info->known});
    }
}

void frame_put_stop(struct live_run *run, struct buffer *out)
{
    struct state_record stop = {run->timeline.stop, STATE_STOPPED, run->ending.reason,
                                run->ending.exit_status};
    codec_encode(out, &state_schema, &stop);
}

/* A routine checkpoint waits for an empty spool, so that it begins a frame of the reel. */
static bool run_needs_checkpoint(struct live_run *run, int64_t now)
{
    if (rolling_wants_checkpoint(run, now)) {
        run->frames.compact_at = 0;
        if (run->output.files.write.files.spool_size == 0)
            return true;
    }
    return run->frames.checkpoint_due ||
           (run->output.files.write.files.spool_size == 0 &&
            run->frames.since_checkpoint > CHECKPOINT_DILUTION * run->frames.checkpoint_size &&
            (now - run->frames.checkpoint_at > CHECKPOINT_SPACING_NS ||
             run->frames.since_checkpoint > CHECKPOINT_SPACING_BYTES));
}

/* A locked run's readings may pass the disk limit, or its owner could hide work by filling their
 * quota. The events of the owner's processes may not. */
static void run_limit_locked(struct live_run *run)
{
    if (run->header->locked && run->phase == RUN_LIVE && run_owner_is_at_disk_limit(run))
        ARRAY_FOREACH(member, &run->members)
            if ((*member)->reader.pool)
                run_drop_pool(run, *member, OVER_DISK_LIMIT);
}

void frame_compose(struct live_run *run)
{
    run_limit_locked(run);
    run_capture(run);
    run->frames.asked = run->output.due || run->frames.final_begun;

    int64_t now = clock_now();
    bool checkpoint = run_needs_checkpoint(run, now);
    bool describing = run->frames.describing;
    struct buffer *out = reel_output_begin(&run->output);
    incidents_watch(run, now);
    if (checkpoint)
        frame_put_checkpoint(run, out, now);
    if (run->frames.options_changed)
        frame_put_options(run, out, now);
    reel_output_add_notes(&run->output);
    if (checkpoint)
        frame_put_state(run, out);
    frame_put_series_set(run, out, now, checkpoint);
    if (checkpoint && keep_rolls(&run->selection.keep))
        frame_put_sharing(run, out, now);
    frame_put_gaps(run, out, now);
    frame_put_members(run, out, now);
    run->output.files.write.last = run->phase == RUN_CLOSING && run->frames.complete;
    if (run->output.files.write.last)
        frame_put_stop(run, out);

    /* A paused run to which nothing happens does not grow. */
    if (out->size > 0 || run->timeline.latest.recording || run->frames.for_reader ||
        run->frames.final_begun) {
        int64_t time = run->timeline.stop ? run->timeline.stop : now;
        codec_encode(out, &progress_schema, &(struct progress_record){time});
    }
    if (run->frames.rate_limited || reel_records_revise(buffer_bytes(out), now))
        run->frames.revised_at = now;
    *(describing ? &run->frames.checkpoint_size : &run->frames.since_checkpoint) +=
        (int64_t)out->size;
    if (checkpoint) {
        run->frames.checkpoint_due = false;
        run->frames.checkpoint_at = now;
        run->frames.checkpoint_size = (int64_t)out->size;
        run->frames.since_checkpoint = 0;
        run->rolling.checkpoint_offset = run->output.size;
    }
    run->frames.for_reader = false;
}
