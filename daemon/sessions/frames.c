#include "daemon/sessions/frames.h"

#include "daemon/log.h"
#include "daemon/sessions/usage.h"
#include "daemon/storage/free_space.h"
#include "proto/base/text.h"
#include "proto/reel_file.h"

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

/* How long a suspended job is awaited after each sign that it still exists. */
#define SUSPENDED_WAIT_NS (30 * NS_PER_S)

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
    int error = run->output.error ?: run->output.placement_error ?: run->output.in_kept_room ? IN_KEPT_ROOM : 0;
    if (error)
        frames_explain_loss(run, error, why);
    if (run->output.placement_error && run->output.size > 0)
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
    struct gap_record gap = {.start = run->outage.start, .reason = OUTAGE_REASON};
    gap.end = run->outage.end ? run->outage.end : now;
    if (run->outage.start)
        codec_encode(out, &gap_schema, &gap);

    if (run->frames.loss_start) {
        frames_explain_loss(run, run->frames.loss_error, &reason);
        gap = (struct gap_record){run->frames.loss_start, now, .reason = buffer_text(&reason)};
        codec_encode(out, &gap_schema, &gap);
    }
    run->outage.framed = run->outage.end;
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
        .awaited = run->frames.fresh,
    };
    size_t first = run->frames.first_member;

    run->frames.complete = true;
    for (size_t turn = 0; turn < run->members.count; turn++) {
        size_t index = (first + turn) % run->members.count;
        if (frame_put_member(run, run->members.items[index], &drain) || !run->frames.complete)
            continue;
        run->frames.complete = false;
        run->frames.first_member = index + (turn == 0);
    }
    run->owner->event_credit -= MIN(budget, FRAME_BUDGET) - drain.budget;
    run->frames.rationed = !run->frames.complete && budget < FRAME_BUDGET;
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
        .fresh = run->frames.fresh || run->phase == RUN_CLOSING,
        .place = run_place,
        .context = run,
    };
    series_set_write(&run->series_set, &frame);
}

static void frame_put_stop(struct live_run *run, struct buffer *out)
{
    struct state_record stop = {run->timeline.stop, STATE_STOPPED, run->ending.reason,
                                run->ending.exit_status};
    codec_encode(out, &state_schema, &stop);
}

static void frames_on_saved(void *context)
{
    ((struct live_run *)context)->output.saving = false;
}

/* Every run's jobs are in one queue, and so share the scratch memory. */
static void frames_submit(struct live_run *run,
                          void (*perform)(struct disk_job *job, const struct store *store),
                          void (*done)(void *context))
{
    struct run_files *files = &run->output.files;
    files->job = (struct disk_job){.done = done, .context = run};
    disk_submit(&run->run_table->disk, &files->job, files->scratch, perform);
}

/* Saves what a restarted daemon would need, and cannot find in the reel. */
static void run_save_state(struct live_run *run)
{
    struct buffer *out = &run->output.files.write.records;
    int64_t now = clock_now();
    bool options_changed = run->frames.options_changed;
    buffer_clear(out);
    codec_encode(out, &header_schema, run->header);
    frame_put_options(run, out, now);
    run->frames.options_changed = options_changed;

    if (run->output.notes.size <= STANDBY_NOTES_MAX)
        buffer_append(out, run->output.notes.data, run->output.notes.size);
    frame_put_state(run, out);
    frame_put_gaps(run, out, now);
    ARRAY_FOREACH(member, &run->members)
        codec_encode(out, &process_schema, &(*member)->record);
    if (run->timeline.stop)
        frame_put_stop(run, out);
    codec_encode(out, &progress_schema, &(struct progress_record){run->timeline.stop ?: now});
    run->frames.saved_at = now;
    run->output.saving = true;
    frames_submit(run, run_files_save_state, frames_on_saved);
}

/* A routine checkpoint waits for an empty spool, so that it begins a frame of the reel. */
static bool run_needs_checkpoint(const struct live_run *run, int64_t now)
{
    return run->frames.checkpoint_due ||
           (run->output.files.write.files.spool_size == 0 &&
            run->frames.since_checkpoint > CHECKPOINT_DILUTION * run->frames.checkpoint_size &&
            (now - run->frames.checkpoint_at > CHECKPOINT_SPACING_NS ||
             run->frames.since_checkpoint > CHECKPOINT_SPACING_BYTES));
}

static void frames_on_written(void *context);

/* Even a frame without records is submitted, since its job checks that the files are in place. The
 * last frames may pass the disk limit, or a run could be neither stopped nor removed. */
static void frame_submit(struct live_run *run, bool may_wait)
{
    struct run_files *files = &run->output.files;
    struct write_job *job = &files->write;
    bool over_limit = job->records.size > 0 && run_owner_is_at_disk_limit(run) &&
                      run->phase != RUN_CLOSING && !run->header->locked;
    if (over_limit)
        buffer_clear(&job->records);

    int64_t now = clock_now();
    job->may_wait = may_wait && !over_limit;
    bool writes = job->records.size > 0 || (job->files.spool_size > 0 && !job->may_wait);
    job->keep_free = run->run_table->config->keep_free;
    job->vital = job->files.size == 0 || run->phase == RUN_CLOSING;
    job->touch = !writes && !over_limit && now - run->frames.touched_at > TOUCH_SPACING_NS;
    job->grown = 0;
    if (writes || job->touch)
        run->frames.touched_at = now;

    int64_t awaited_until = run->outage.awaited_until;
    files->idle = !writes && !job->touch;
    files->refusal = over_limit ? OVER_DISK_LIMIT : 0;
    files->stopped = run->phase != RUN_LIVE;
    files->ended = run->output.ended;
    files->check_attended = awaited_until && awaited_until - now < SUSPENDED_WAIT_NS / 2;
    run->frames.submitted_at = now;
    run->frames.next_at = hardware_next_batch(run->run_table->hardware, now);
    frames_submit(run, run_files_write, frames_on_written);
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
    run->frames.asked = run->output.due || run->frames.parted;
    bool awaited = run->frames.asked || run->phase == RUN_CLOSING;
    struct buffer *out = reel_output_begin(&run->output);
    if (checkpoint)
        frame_put_checkpoint(run, out, now);
    if (run->frames.options_changed)
        frame_put_options(run, out, now);
    reel_output_add_notes(&run->output);
    if (checkpoint)
        frame_put_state(run, out);
    frame_put_series_set(run, out, now, checkpoint);
    frame_put_gaps(run, out, now);
    frame_put_members(run, out, now);
    run->output.files.write.last = run->phase == RUN_CLOSING && run->frames.complete;
    if (run->output.files.write.last)
        frame_put_stop(run, out);

    /* A paused run to which nothing happens does not grow. */
    if (out->size > 0 || run->timeline.latest.recording || run->frames.fresh ||
        run->frames.parted) {
        int64_t time = run->timeline.stop ? run->timeline.stop : now;
        codec_encode(out, &progress_schema, &(struct progress_record){time});
    }
    if (run->frames.rationed || reel_records_revise(buffer_bytes(out), now))
        run->frames.revised_at = now;
    run->frames.since_checkpoint += (int64_t)out->size;
    if (checkpoint) {
        run->frames.checkpoint_due = false;
        run->frames.checkpoint_at = now;
        run->frames.checkpoint_size = (int64_t)out->size;
        run->frames.since_checkpoint = 0;
    }
    run->frames.fresh = false;
    frame_submit(run, !awaited && now < run->frames.compact_at);
}

/* The events of a frame that was not written are read again, after a checkpoint. */
static void run_rewind(struct live_run *run)
{
    run->frames.checkpoint_due = true;
    run->frames.compact_at = 0;
    ARRAY_FOREACH(member, &run->members)
        pool_reader_rewind(&(*member)->reader);
}

/* What was cut off is gone, but from a new checkpoint on the run can be read. */
static void run_note_truncation(struct live_run *run)
{
    bool emptied = run->output.size == 0;
    struct gap_record gap = {emptied ? run->header->start : run->frames.sampled_until, clock_now(),
                             .reason = emptied ? "another program emptied the reel"
                                               : "another program cut the reel short"};
    reel_output_note(&run->output, &gap_schema, &gap);
    run_rewind(run);
    run->frames.parted = false;
    reel_output_flush(&run->output);
}

static void run_note_loss(struct live_run *run)
{
    if (!run->frames.loss_start) {
        CLEANUP(buffer_deinit) struct buffer why = {0};
        frames_explain_loss(run, run->output.error, &why);
        log_line(LOG_WARNING, "%s@%jd of %s is losing samples: %s", run->key.ref.name,
                 (intmax_t)run->key.ref.run, run->owner->name, buffer_text(&why));
        run->run_table->losses++;
        run->frames.loss_start = run->frames.sampled_until;
        run->frames.loss_error = run->output.error;
    }
    run_rewind(run);
}

static void run_commit(struct live_run *run)
{
    ARRAY_FOREACH(member, &run->members)
        pool_reader_commit(&(*member)->reader);
    members_remove_drained(&run->members);

    int64_t now = clock_now();
    if (run->output.files.write.grown > 0)
        run->frames.compact_at = now + MIN(now - run->header->start, COMPACT_SPACING_NS);
    run->frames.loss_start = 0;
    run->frames.sampled_until = frames_gap_start(
        MAX(run->frames.sampled_until, run->series_set.sampled_until), run->series_set.written_at);
    if (run->outage.framed)
        run->outage.start = 0;
    if (run->frames.complete)
        run->frames.last_complete = run->output.written;
    else if (!run->frames.rationed)
        reel_output_flush(&run->output);
}

static void frames_on_written(void *context)
{
    struct live_run *run = context;
    const struct run_files *files = &run->output.files;
    bool had_ended = run->output.ended;
    if (files->result.placement_error && !run->output.placement_error && run->output.size > 0)
        log_line(
            LOG_WARNING,
            "%s@%jd of %s has lost files from the state folder, and they cannot be put back yet",
            run->key.ref.name, (intmax_t)run->key.ref.run, run->owner->name);
    run->owner->disk += files->write.grown;
    reel_output_finish(&run->output);
    if (files->result.restored)
        usage_recount(run->run_table, run->owner);

    /* A job that is suspended returns when it is resumed, however late. */
    if (files->result.attended && run->outage.awaited_until)
        run->outage.awaited_until = clock_now() + SUSPENDED_WAIT_NS;

    if (files->result.truncated)
        run_note_truncation(run);
    else if (run->output.error)
        run_note_loss(run);
    else if (!had_ended)
        run_commit(run);

    if (files->result.retired)
        run_finish(run);
    else if (!run_is_stalled(run))
        run->frames.saved_at = 0;
    else if (run->frames.asked || files->write.grown > 0 ||
             clock_now() - run->frames.saved_at >= STANDBY_SPACING_NS)
        run_save_state(run);
}

static void frames_on_discarded(void *context)
{
    struct live_run *run = context;
    if (run->output.size == 0)
        usage_note_removal(run->owner, 0);
    run_finish(run);
}

/* After a restart, the gap lasts until the samplers are back at work. */
static void run_watch_outage(struct live_run *run, struct alarm *alarm)
{
    struct hardware *hardware = run->run_table->hardware;
    if (!run->outage.start || run->outage.end || !hardware_discover(hardware, 0))
        return;
    if (!run->outage.sync)
        run->outage.sync = hardware_sync(hardware, false);
    else if (hardware_is_synced(hardware, run->outage.sync))
        run->outage.end = alarm->now;
}

void frames_step(struct live_run *run, struct alarm *alarm)
{
    run_watch_outage(run, alarm);
    if (reel_output_is_busy(&run->output))
        return;
    if (run->frames.discard) {
        frames_submit(run, run_files_discard, frames_on_discarded);
        return;
    }

    bool closing = run->run_table->closing;
    if (closing ? run->frames.parted && !run->output.due
                : !run->output.due &&
                      !hardware_batch_is_in(run->run_table->hardware, run->frames.next_at, alarm))
        return;
    run->frames.parted = closing;
    if (!run->output.ended) {
        frame_compose(run);
        return;
    }

    /* The last frame is written, so the run only waits for its files to be in the state folder. */
    run->frames.asked = false;
    reel_output_begin(&run->output);
    frame_submit(run, false);
}

uint64_t frames_request(struct live_run *run)
{
    return reel_output_flush(&run->output);
}

uint64_t frames_request_for_reader(struct live_run *run)
{
    run->frames.fresh = true;
    return frames_request(run);
}

void frames_request_for_member(struct live_run *run, const struct member *member)
{
    if (member_is_active(member) && pool_reader_is_filling(&member->reader) &&
        !run->frames.rationed && !run->output.error)
        frames_request(run);
}

void frames_bypass_spool(struct live_run *run)
{
    run->frames.compact_at = 0;
}

int frames_outcome(const struct live_run *run, uint64_t frame)
{
    return run->phase == RUN_DONE ? 0 : reel_output_outcome(&run->output, frame);
}

bool frames_has_failed(const struct live_run *run, uint64_t frame)
{
    return run->output.failed >= frame;
}

bool frames_have_caught_up(const struct live_run *run, uint64_t frame)
{
    int r = reel_output_outcome(&run->output, frame);
    return r != -EINPROGRESS && (r < 0 || run->frames.last_complete >= frame);
}

int frames_end_outcome(const struct live_run *run)
{
    const struct reel_output *output = &run->output;
    if (run->phase == RUN_DONE)
        return 0;
    if (run->phase != RUN_CLOSING || reel_output_is_busy(output) || output->due ||
        run->frames.discard)
        return -EINPROGRESS;
    return output->ended ? 0 : output->error ?: -EINPROGRESS;
}

void frames_discard(struct live_run *run)
{
    run->frames.discard = true;
}
