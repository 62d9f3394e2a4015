#include "daemon/sessions/rolling.h"

#include "daemon/log.h"
#include "daemon/sessions/frames.h"
#include "daemon/sessions/usage.h"

/* The size limit is divided into parts. It must hold the reel, its draft and a frame for each. */
#define PARTS 32
#define PARTS_TO_TRIM 17
#define PARTS_TO_HOLD 18
#define PARTS_KEPT 11
#define PARTS_BETWEEN_CHECKPOINTS 2

/* The age is counted in parts too. An incident that is being kept delays a trim by two more. */
#define AGE_PARTS 8
#define AGE_PARTS_TO_TRIM 12

#define RETRY_NS (2 * NS_PER_S)

static int64_t run_size_parts(const struct live_run *run, int parts)
{
    int64_t size = run->selection.keep.size;
    return size > 0 ? size / PARTS * parts : INT64_MAX;
}

/* Only checkpoints that are too large for the size take a reel past its room. Small frames would
 * then save nothing, and cost the application its events. */
int64_t rolling_room(const struct live_run *run)
{
    int64_t room = run_size_parts(run, PARTS_TO_HOLD + 1) - run->output.size;
    return MAX(room < 0 ? run->frames.checkpoint_size : room, run_size_parts(run, 1));
}

static bool rolling_has_job(const struct rolling *rolling)
{
    return rolling->trim.job.busy || rolling->earlier.job.busy || rolling->incidents.file.job.busy;
}

bool rolling_is_busy(const struct live_run *run)
{
    return rolling_has_job(&run->rolling) || run->rolling.trim.draft.fd >= 0 ||
           (incidents_have_open(&run->rolling.incidents) &&
            (run->phase == RUN_LIVE || run->phase == RUN_DONE));
}

static bool run_is_at_its_size(const struct live_run *run)
{
    return run->phase == RUN_LIVE && run->output.size > run_size_parts(run, PARTS_TO_HOLD);
}

bool rolling_holds_frames(const struct live_run *run)
{
    return rolling_has_job(&run->rolling) && run_is_at_its_size(run);
}

int rolling_refusal(const struct live_run *run)
{
    return run_is_at_its_size(run) ? run->rolling.error : 0;
}

bool rolling_wants_checkpoint(const struct live_run *run, int64_t now)
{
    int64_t age_ns = run->selection.keep.age_ns;
    const struct run_frames *frames = &run->frames;
    bool by_age = age_ns > 0 && now - frames->checkpoint_at > age_ns / AGE_PARTS;
    bool by_size = frames->since_checkpoint > frames->checkpoint_size / 4 &&
                   run->output.size - run->rolling.checkpoint_offset >
                       run_size_parts(run, PARTS_BETWEEN_CHECKPOINTS);
    return (by_age || by_size) && frames->since_checkpoint > 0 && !frames->describing;
}

static void rolling_note_outcome(struct live_run *run, int error)
{
    struct rolling *rolling = &run->rolling;
    if (error && !rolling->error)
        log_line(LOG_WARNING, "cannot drop the start of %s@%jd of %s: %s", run->key.ref.name,
                 (intmax_t)run->key.ref.run, run->owner->name, strerror(-error));
    rolling->error = error;
    rolling->retry_at = error ? clock_now() + RETRY_NS : 0;
}

void rolling_note_install(struct live_run *run)
{
    struct rolling *rolling = &run->rolling;
    int error = run->output.files.result.draft_error;
    run->output.installing = false;
    rolling_note_outcome(run, error);
    rolling->held_from = error ? 0 : rolling->held_from;
    rolling->checkpoint_offset -= run->output.files.result.freed;
}

static void rolling_on_prepared(void *context)
{
    struct live_run *run = context;
    struct rolling *rolling = &run->rolling;
    const struct trim *trim = &rolling->trim;

    /* An earlier failure holds until the draft is in place. */
    if (trim->draft.fd < 0)
        rolling_note_outcome(run, trim->error);
    rolling->held_from = trim->held_from;
    rolling->tried_size = trim->draft.fd < 0 && !trim->error ? trim->size : 0;
}

static void rolling_on_earlier_trimmed(void *context)
{
    struct live_run *run = context;
    struct rolling *rolling = &run->rolling;
    int64_t expires_in = rolling->earlier.expires_in;
    rolling->earlier_size = rolling->earlier.size;
    rolling->earlier_due_at = expires_in == TIME_NEVER ? TIME_NEVER : clock_now() + expires_in;
    usage_recount(run->run_table, run->owner);
}

static void rolling_submit(struct live_run *run, struct disk_job *job,
                           void (*perform)(struct disk_job *job, const struct store *store),
                           void (*done)(void *context))
{
    *job = (struct disk_job){.done = done, .context = run};
    disk_submit(&run->run_table->disk, job, &run->rolling, perform);
}

/* The earlier runs go first, and share the size with the live one. */
static bool rolling_trim_earlier_runs(struct live_run *run, struct alarm *alarm)
{
    struct rolling *rolling = &run->rolling;
    int64_t bytes_max = run_size_parts(run, PARTS_TO_TRIM) - run->output.size;
    if (!run->header->whole_host ||
        (rolling->earlier_size <= MAX(bytes_max, 0) && !alarm_due(alarm, rolling->earlier_due_at)))
        return false;
    rolling->earlier = (struct earlier_runs){
        .key = run->key,
        .age_ns = run->selection.keep.age_ns,
        .bytes_max = bytes_max,
        .keep_bytes = run_size_parts(run, PARTS_KEPT) - run->output.size,
    };
    rolling_submit(run, &rolling->earlier.job, earlier_runs_trim, rolling_on_earlier_trimmed);
    return true;
}

/* Only a frame makes a reel too old or too large, so this needs no timer. A trim begins with an
 * empty spool, and frames go straight to the reel until it is over. */
static void rolling_trim(struct live_run *run, bool too_large, int64_t now)
{
    struct rolling *rolling = &run->rolling;
    int64_t age_ns = run->selection.keep.age_ns;
    bool too_old = age_ns > 0 && now - (rolling->held_from ?: run->header->start) >
                                     age_ns / AGE_PARTS * AGE_PARTS_TO_TRIM;
    if ((!too_large && !too_old) || run->output.size == rolling->tried_size ||
        now < rolling->retry_at || reel_output_is_busy(&run->output))
        return;
    frames_bypass_spool(run);
    if (run->output.files.write.files.spool_size > 0)
        return;

    rolling->trim = (struct trim){
        .key = run->key,
        .id = run->header->id,
        .size = run->output.size,
        .now = now,
        .keep_from = age_ns > 0 ? now - age_ns : 0,
        .keep_bytes = too_large ? run_size_parts(run, PARTS_KEPT) : INT64_MAX,
        .margin_ns = run->selection.interval_ns,
        .draft.fd = -1,
    };
    rolling_submit(run, &rolling->trim.job, trim_prepare, rolling_on_prepared);
}

/* The run's next frame puts the draft in place. */
static void rolling_pass_on_draft(struct live_run *run)
{
    struct trim *trim = &run->rolling.trim;
    if (run->phase > RUN_SETTLING || run->run_table->closing) {
        rolling_submit(run, &trim->job, trim_abandon, NULL);
    } else if (!reel_output_is_busy(&run->output)) {
        run->output.files.draft = trim->draft;
        run->output.installing = true;
        trim->draft.fd = -1;
        frames_request(run);
    }
}

void rolling_step(struct live_run *run, struct alarm *alarm)
{
    struct rolling *rolling = &run->rolling;
    if (rolling->trim.job.busy)
        frames_bypass_spool(run);
    if (rolling_has_job(rolling))
        return;
    if (rolling->trim.draft.fd >= 0) {
        rolling_pass_on_draft(run);
        return;
    }
    if (run->output.installing)
        return;

    bool too_large = run->output.size > run_size_parts(run, PARTS_TO_TRIM);
    if (incidents_have_open(&rolling->incidents))
        incidents_step(run, too_large, alarm);
    else if (keep_rolls(&run->selection.keep) && run->phase == RUN_LIVE &&
             !run->run_table->closing && !rolling_trim_earlier_runs(run, alarm))
        rolling_trim(run, too_large, alarm->now);
}

void rolling_deinit(struct rolling *rolling)
{
    fd_close(&rolling->trim.draft.fd);
    incidents_deinit(&rolling->incidents);
}
