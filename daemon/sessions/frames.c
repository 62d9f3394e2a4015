#include "daemon/sessions/frames.h"

#include "daemon/log.h"
#include "daemon/storage/free_space.h"
#include "proto/base/text.h"

/* Ring slots for one frame: about a millisecond of the event loop, and a few megabytes at worst. */
#define FRAME_BUDGET 131072

/* A checkpoint bounds what damage can cost, and what a restarted daemon must read. It waits until
 * it is a small part of what was written since the last. */
#define CHECKPOINT_SPACING_NS (60 * NS_PER_S)
#define CHECKPOINT_SPACING_BYTES (32 << 20)
#define CHECKPOINT_DILUTION 4

/* How long frames wait in the spool. A young run's wait only as long as it has lasted. */
#define COMPACT_SPACING_NS (20 * NS_PER_S)

/* While a run is stalled: how often its state is saved unasked, and the most notes that go along.
 */
#define STANDBY_SPACING_NS (2 * NS_PER_S)
#define STANDBY_NOTES_MAX (64 << 10)

/* A paused run writes nothing, so its spool is touched this often. That tells a restarted daemon
 * until when its predecessor ran. */
#define TOUCH_SPACING_NS (900 * NS_PER_MS)

/* How far the samples in a reel can be behind its frames, if there are any to be had. */
#define SAMPLE_LAG_MAX_NS NS_PER_S

#define OUTAGE_REASON "the daemon was not running"

int64_t frames_gap_start(int64_t sampled_until, int64_t written_until)
{
    return written_until - sampled_until > SAMPLE_LAG_MAX_NS ? written_until : sampled_until;
}

void frames_explain_loss(const struct live_run *run, int error, struct buffer *why)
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

void frames_explain_trouble(const struct live_run *run, struct buffer *why)
{
    int error = run->output.error ?: run->placement.error ?: run->output.in_kept_room ? IN_KEPT_ROOM : 0;
    if (error)
        frames_explain_loss(run, error, why);
    if (run->placement.error && run->output.job.files.size > 0)
        buffer_explain(why, "%s; its files were removed, so keep a copy with `gpureel export`",
                       buffer_text(why));
}

static void frame_put_options(struct live_run *run, struct buffer *out, int64_t now)
{
    CLEANUP(buffer_deinit) struct buffer ids = {0};
    struct options_record record = {.time = now, .options.labels = run->labelled->options.labels};
    selection_to_record(&run->selection, &record, &ids);
    out->failed |= ids.failed;
    codec_encode(out, &options_record_schema, &record);
    run->options_changed = false;
}

static void frame_put_checkpoint(struct live_run *run, struct buffer *out, int64_t now)
{
    codec_encode(out, &header_schema, run->header);
    codec_encode(out, &clock_schema, &(struct clock_record){now, now + clock_unix_offset()});
    run->options_changed = true;
    ARRAY_FOREACH(member, &run->members) {
        (*member)->described = false;
        pool_reader_checkpoint(&(*member)->reader);
    }
}

static void frame_put_state(const struct live_run *run, struct buffer *out)
{
    const struct toggle *latest = &run->timeline.latest;
    struct state_record state = {.time = latest->time,
                                 .state = latest->recording ? STATE_RECORDING : STATE_PAUSED};
    codec_encode(out, &state_schema, &state);
}

static void frame_put_gaps(struct live_run *run, struct buffer *out, int64_t now)
{
    CLEANUP(buffer_deinit) struct buffer reason = {0};
    struct gap_record gap = {.start = run->outage_start, .reason = OUTAGE_REASON};
    gap.end = run->outage_end ? run->outage_end : now;
    if (run->outage_start)
        codec_encode(out, &gap_schema, &gap);

    if (run->loss_start) {
        frames_explain_loss(run, run->loss_error, &reason);
        gap = (struct gap_record){run->loss_start, now, .reason = buffer_text(&reason)};
        codec_encode(out, &gap_schema, &gap);
    }
    run->outage_framed = run->outage_end;
}

/* Pools first and requests second: then the state is known for the time of every captured event. */
static void run_capture(struct live_run *run)
{
    ARRAY_FOREACH(member, &run->members) {
        int r = member_is_active(*member) ? pool_reader_capture(&(*member)->reader) : 0;
        if (r < 0)
            run_expel(run, *member, r);
    }
    run_collect(run);

    run->timeline.unsettled = false;
    ARRAY_FOREACH(member, &run->members)
        run->timeline.unsettled |=
            member_is_active(*member) && pool_reader_has_request_under_way(&(*member)->reader);
    timeline_settle(&run->timeline, clock_now() - RUN_HINDSIGHT_NS);
}

/* The record that says it has left comes with the last of its events, and not before: a restarted
 * daemon takes it for gone. */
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

    int r = pool_reader_drain(&member->reader, drain, member->record.id, member->record.left);
    if (r < 0)
        run_expel(run, member, r);
    member->drained = r == 1 && member->record.left;
    if (member->drained)
        codec_encode(drain->out, &process_schema, &member->record);
    return r == 1;
}

static void frame_put_members(struct live_run *run, struct buffer *out, int64_t now)
{
    int64_t budget = account_event_budget(run->owner, run->run_table->config->event_rate, now);
    struct pool_drain drain = {
        .out = out,
        .scratch = &run->run_table->pool_scratch,
        .timeline = &run->timeline,
        .run_start = run->header->start,
        .budget = MIN(budget, FRAME_BUDGET),
        .awaited = run->fresh,
    };
    size_t first = run->first_member;

    run->frame_complete = true;
    for (size_t turn = 0; turn < run->members.count; turn++) {
        size_t index = (first + turn) % run->members.count;
        if (frame_put_member(run, run->members.items[index], &drain) || !run->frame_complete)
            continue;
        run->frame_complete = false;
        run->first_member = index + (turn == 0);
    }
    run->owner->event_credit -= MIN(budget, FRAME_BUDGET) - drain.budget;
    run->rationed = !run->frame_complete && budget < FRAME_BUDGET;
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
        .fresh = run->fresh || run->phase == RUN_CLOSING,
        .place = run_place,
        .context = run,
    };
    series_set_write(&run->series_set, &frame);
}

static void frame_put_stop(struct live_run *run, struct buffer *out)
{
    struct state_record stop = {run->timeline.stop, STATE_STOPPED, run->stop_reason,
                                run->exit_status};
    codec_encode(out, &state_schema, &stop);
}

/* Saves what a restarted daemon would need, and cannot find in the reel. */
static void run_save_state(struct live_run *run)
{
    CLEANUP(buffer_deinit) struct buffer out = {0};
    int64_t now = clock_now();
    bool options_changed = run->options_changed;
    codec_encode(&out, &header_schema, run->header);
    frame_put_options(run, &out, now);
    run->options_changed = options_changed;

    if (run->output.notes.size <= STANDBY_NOTES_MAX)
        buffer_append(&out, run->output.notes.data, run->output.notes.size);
    frame_put_state(run, &out);
    frame_put_gaps(run, &out, now);
    ARRAY_FOREACH(member, &run->members)
        codec_encode(&out, &process_schema, &(*member)->record);
    if (run->timeline.stop)
        frame_put_stop(run, &out);
    codec_encode(&out, &progress_schema, &(struct progress_record){run->timeline.stop ?: now});
    placement_save_state(run, &out);
}

static void run_keep_state(struct live_run *run, bool changed)
{
    if (!run_is_stalled(run))
        placement_forget_state(run);
    else if (changed || clock_now() - run->placement.saved_at >= STANDBY_SPACING_NS)
        run_save_state(run);
}

/* One that is not urgent begins a frame of the reel. */
static bool run_needs_checkpoint(const struct live_run *run, int64_t now)
{
    return run->checkpoint_due ||
           (run->output.job.files.spool_size == 0 &&
            run->since_checkpoint > CHECKPOINT_DILUTION * run->checkpoint_size &&
            (now - run->checkpoint_at > CHECKPOINT_SPACING_NS ||
             run->since_checkpoint > CHECKPOINT_SPACING_BYTES));
}

/* The last frames may pass the limit, or a run could be neither stopped nor removed. */
static void frame_submit(struct live_run *run, bool may_wait)
{
    struct write_job *job = &run->output.job;
    run->over_limit = job->records.size > 0 && run_owner_is_at_disk_limit(run) &&
                      run->phase != RUN_CLOSING && !run->header->locked;
    job->may_wait = may_wait && !run->over_limit;
    job->keep_free = run->run_table->config->keep_free;
    job->vital = job->files.size == 0 || run->phase == RUN_CLOSING;
    if (run->over_limit)
        buffer_clear(&job->records);

    int64_t now = clock_now();
    bool writes = job->records.size > 0 || (job->files.spool_size > 0 && !job->may_wait);
    job->touch = !writes && !run->over_limit && now - run->output.submitted_at > TOUCH_SPACING_NS;
    if (job->files.fd >= 0 && (writes || job->touch)) {
        run->output.submitted_at = now;
        writer_submit(run->run_table->writer, job);
        return;
    }
    job->error = job->files.fd < 0 ? run->placement.error : 0;
    job->grown = 0;
    frames_on_written(job);
}

/* A locked run's readings pass the disk limit, or its owner could hide work by filling that. The
 * events of the owner's processes do not. */
static void run_limit_locked(struct live_run *run)
{
    if (run->header->locked && run->phase == RUN_LIVE && run_owner_is_at_disk_limit(run))
        ARRAY_FOREACH(member, &run->members)
            if ((*member)->reader.pool)
                run_expel(run, *member, OVER_DISK_LIMIT);
}

static void frame_compose(struct live_run *run)
{
    run_limit_locked(run);
    run_capture(run);

    int64_t now = clock_now();
    bool checkpoint = run_needs_checkpoint(run, now);
    run->frame_asked = run->output.due || run->parted;
    bool awaited = run->frame_asked || run->phase == RUN_CLOSING;
    struct buffer *out = reel_output_begin(&run->output);
    if (checkpoint)
        frame_put_checkpoint(run, out, now);
    if (run->options_changed)
        frame_put_options(run, out, now);
    reel_output_add_notes(&run->output);
    if (checkpoint)
        frame_put_state(run, out);
    frame_put_series_set(run, out, now, checkpoint);
    frame_put_gaps(run, out, now);
    frame_put_members(run, out, now);
    if (run->phase == RUN_CLOSING && run->frame_complete) {
        frame_put_stop(run, out);
        run->output.job.last = true;
        run->output.job.sync_folder = store_open_folder(&run->run_table->store, run->key.uid);
    }

    /* A paused run to which nothing happens does not grow. */
    if (out->size > 0 || run->timeline.latest.recording || run->fresh || run->parted) {
        int64_t time = run->timeline.stop ? run->timeline.stop : now;
        codec_encode(out, &progress_schema, &(struct progress_record){time});
    }
    run->since_checkpoint += (int64_t)out->size;
    if (checkpoint) {
        run->checkpoint_due = false;
        run->checkpoint_at = now;
        run->checkpoint_size = (int64_t)out->size;
        run->since_checkpoint = 0;
    }
    run->fresh = false;
    run->frame_at = hardware_next_batch(run->run_table->hardware, now);
    frame_submit(run, !awaited && now < run->compact_at);
}

static void run_suffer_loss(struct live_run *run)
{
    if (!run->loss_start) {
        CLEANUP(buffer_deinit) struct buffer why = {0};
        frames_explain_loss(run, run->output.error, &why);
        log_line(LOG_WARNING, "%s@%jd of %s is losing samples: %s", run->key.ref.name,
                 (intmax_t)run->key.ref.run, run->owner->name, buffer_text(&why));
        run->run_table->losses++;
        run->loss_start = run->sampled_until;
        run->loss_error = run->output.error;
    }
    run->checkpoint_due = true;
    run->compact_at = 0;
    ARRAY_FOREACH(member, &run->members)
        pool_reader_rewind(&(*member)->reader);
}

static void run_commit(struct live_run *run)
{
    size_t kept = 0;
    ARRAY_FOREACH(member, &run->members) {
        pool_reader_commit(&(*member)->reader);
        if ((*member)->drained)
            member_free(*member);
        else
            run->members.items[kept++] = *member;
    }
    run->members.count = kept;

    int64_t now = clock_now();
    if (run->output.job.grown > 0)
        run->compact_at = now + MIN(now - run->header->start, COMPACT_SPACING_NS);
    run->loss_start = 0;
    run->sampled_until = frames_gap_start(MAX(run->sampled_until, run->series_set.sampled_until),
                                          run->series_set.written_at);
    if (run->outage_framed)
        run->outage_start = 0;
    if (run->frame_complete)
        run->complete = run->output.written;
    else if (!run->rationed)
        reel_output_flush(&run->output);
}

void frames_on_written(struct write_job *job)
{
    struct live_run *run = (struct live_run *)((char *)job - offsetof(struct live_run, output.job));
    bool last = job->last;

    if (run->over_limit && !job->error)
        job->error = OVER_DISK_LIMIT;
    run->owner->disk += job->grown;
    reel_output_finish(&run->output);
    if (run->output.error)
        run_suffer_loss(run);
    else
        run_commit(run);
    run->ended = last && !run->output.error;
    if (run->ended)
        reel_output_flush(&run->output);
    run_keep_state(run, run->frame_asked || job->grown > 0);
}

/* After a restart, the gap lasts until the samplers are back at work. */
static void run_watch_outage(struct live_run *run, struct alarm *alarm)
{
    struct hardware *hardware = run->run_table->hardware;
    if (!run->outage_start || run->outage_end || !hardware_discover(hardware, 0))
        return;
    if (!run->outage_sync)
        run->outage_sync = hardware_sync(hardware, false);
    else if (hardware_is_synced(hardware, run->outage_sync))
        run->outage_end = alarm->now;
}

/* A run whose last frame is written only waits for its files to be in the state folder. */
static void run_try_to_finish(struct live_run *run)
{
    run->output.due = false;
    run->frame_at = hardware_next_batch(run->run_table->hardware, clock_now());
    if (run->placement.error)
        run_keep_state(run, false);
    else
        run_finish(run);
}

void frames_step(struct live_run *run, struct alarm *alarm)
{
    run_watch_outage(run, alarm);
    if (run->output.busy)
        return;

    bool parting = run->run_table->closing && !run->parted;
    if (parting || run->output.due ||
        hardware_batch_is_in(run->run_table->hardware, run->frame_at, alarm)) {
        if (placement_begin(run))
            return;
        run->parted = run->run_table->closing;
        if (run->ended)
            run_try_to_finish(run);
        else
            frame_compose(run);
        if (!run->output.busy)
            alarm_again(alarm);
    }
}
