#include "daemon/sessions/frames.h"

#include "daemon/log.h"
#include "daemon/sessions/standby_state.h"
#include "daemon/sessions/usage.h"
#include "daemon/storage/free_space.h"

/* How long frames wait in the spool. In a younger run they wait only as long as the run has lasted.
 */
#define COMPACT_SPACING_NS (20 * NS_PER_S)

/* A paused run writes nothing, so its spool is touched this often. That tells a restarted daemon
 * until when its predecessor ran. */
#define TOUCH_SPACING_NS (900 * NS_PER_MS)

/* How far the samples in a reel can be behind its frames, if there are any to be had. */
#define SAMPLE_LAG_MAX_NS NS_PER_S

/* How long a suspended job is awaited after each sign that it still exists. */
#define SUSPENDED_WAIT_NS (30 * NS_PER_S)

int64_t frames_gap_start(int64_t sampled_until, int64_t written_until)
{
    return written_until - sampled_until > SAMPLE_LAG_MAX_NS ? written_until : sampled_until;
}

void frames_explain_trouble(const struct live_run *run, struct buffer *why)
{
    int error = run->output.error ?: run->output.placement_error;
    if (!error && run->output.in_kept_room)
        error = IN_KEPT_ROOM;
    if (error)
        run_explain_loss(run, error, why);
    if (run->output.placement_error && run->output.size > 0)
        buffer_explain(why, "%s; its files were removed, so keep a copy with `gpureel export`",
                       buffer_text(why));
}

static void frames_on_written(void *context);

/* Even a frame without records is submitted, since its job checks that the files are in place. The
 * last frames may pass the disk limit, or a run could be neither stopped nor removed. */
static void frame_submit(struct live_run *run, bool may_wait)
{
    struct run_files *files = &run->output.files;
    struct write_job *job = &files->write;
    bool over_limit =
        run_owner_is_at_disk_limit(run) && run->phase != RUN_CLOSING && !run->header->locked;
    int refusal = job->records.size == 0 ? 0 : over_limit ? OVER_DISK_LIMIT : rolling_refusal(run);
    if (refusal)
        buffer_clear(&job->records);

    int64_t now = clock_now();
    job->may_wait = may_wait && !refusal &&
                    job->files.spool_size + (int64_t)job->records.size <= rolling_room(run) / 2;
    bool writes = job->records.size > 0 || (job->files.spool_size > 0 && !job->may_wait);
    job->keep_free = run->run_table->config->keep_free;
    job->vital = job->files.size == 0 || run->phase == RUN_CLOSING;
    job->touch = !writes && !refusal && now - run->frames.touched_at > TOUCH_SPACING_NS;
    job->grown = 0;
    if (writes || job->touch)
        run->frames.touched_at = now;

    int64_t awaited_until = run->outage.awaited_until;
    files->idle = !writes && !job->touch;
    files->refusal = refusal;
    files->stopped = run->phase != RUN_LIVE;
    files->ended = run->output.ended;
    files->check_attended = awaited_until && awaited_until - now < SUSPENDED_WAIT_NS / 2;
    run->frames.submitted_at = now;
    run->frames.next_at = hardware_next_batch(run->run_table->hardware, now);
    reel_output_submit(&run->output, &run->run_table->disk, run, run_files_write,
                       frames_on_written);
}

/* The events of a frame that was not written are read again, after a checkpoint. */
static void run_rewind(struct live_run *run)
{
    run->frames.checkpoint_due = true;
    run->frames.compact_at = 0;
    ARRAY_FOREACH(member, &run->members)
        pool_reader_rewind(&(*member)->reader);
}

/* Another program has cut the reel short. That data is gone, but the run can be read from a new
 * checkpoint on. */
static void run_note_truncation(struct live_run *run)
{
    bool emptied = run->output.size == 0;
    struct gap_record gap = {emptied ? run->header->start : run->frames.sampled_until, clock_now(),
                             .reason = emptied ? "another program emptied the reel"
                                               : "another program cut the reel short"};
    reel_output_note(&run->output, &gap_schema, &gap);
    run_rewind(run);
    run->frames.final_begun = false;
    reel_output_flush(&run->output);
}

static void run_note_loss(struct live_run *run)
{
    if (!run->frames.loss_start) {
        CLEANUP(buffer_deinit) struct buffer why = {0};
        run_explain_loss(run, run->output.error, &why);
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
    else if (!run->frames.rate_limited)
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
    run->owner->disk += files->write.grown - files->result.freed;
    reel_output_finish(&run->output);
    if (run->output.installing)
        rolling_note_install(run);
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
    else
        standby_state_update(run);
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
    if (reel_output_is_busy(&run->output) || rolling_holds_frames(run))
        return;
    if (run->frames.discard) {
        reel_output_submit(&run->output, &run->run_table->disk, run, run_files_discard,
                           frames_on_discarded);
        return;
    }

    bool closing = run->run_table->closing;
    if (closing ? run->frames.final_begun && !run->output.due
                : !run->output.due &&
                      !hardware_batch_is_in(run->run_table->hardware, run->frames.next_at, alarm))
        return;
    run->frames.final_begun = closing;
    if (!run->output.ended) {
        frame_compose(run);
        bool awaited = run->frames.asked || run->phase == RUN_CLOSING;
        frame_submit(run, !awaited && clock_now() < run->frames.compact_at);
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
    run->frames.for_reader = true;
    return frames_request(run);
}

void frames_request_for_member(struct live_run *run, const struct member *member)
{
    if (member_is_active(member) && pool_reader_is_filling(&member->reader) &&
        !run->frames.rate_limited && !run->output.error)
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
        return rolling_is_busy(run) ? -EINPROGRESS : 0;
    if (run->phase != RUN_CLOSING || reel_output_is_busy(output) || output->due ||
        run->frames.discard)
        return -EINPROGRESS;
    return output->ended ? 0 : output->error ?: -EINPROGRESS;
}

void frames_discard(struct live_run *run)
{
    run->frames.discard = true;
}
