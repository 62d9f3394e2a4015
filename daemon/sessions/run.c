#include "daemon/sessions/run.h"

#include "daemon/sessions/frames.h"
#include "daemon/sessions/usage.h"
#include "proto/base/text.h"

struct live_run *run_new(struct run_table *run_table, const struct run_key *key,
                         const struct header_record *header, struct reel_files *files)
{
    struct live_run *run = malloc(sizeof(*run));
    if (!run)
        return NULL;

    *run = (struct live_run){.references = 1,
                             .run_table = run_table,
                             .key = *key,
                             .frames.checkpoint_due = true,
                             .rolling = ROLLING_INIT};
    run->owner = accounts_get(&run_table->accounts, key->uid);
    if (run->owner)
        account_name_pod(run->owner, header->user);
    run->output.size = files->size;
    run->output.files = (struct run_files){
        .write.files = *files,
        .scratch = &run_table->write_scratch,
        .key = *key,
        .owner = run->owner ? run->owner->name : NULL,
        .standby_fd = -1,
        .draft.fd = -1,
    };
    *files = REEL_FILES_NONE;
    run->header = codec_clone(&header_schema, header);
    if (!run->owner || !run->header || run_label(run, (pair_list){0}) < 0 ||
        ARRAY_PUSH(&run_table->runs, run) < 0) {
        run_unref(run);
        return NULL;
    }
    run->owner->sessions++;
    run->frames.sampled_until = header->start;
    run_table->wants_changed = true;
    reel_output_flush(&run->output);
    return run;
}

struct live_run *run_ref(struct live_run *run)
{
    run->references++;
    return run;
}

static void run_release(struct live_run *run)
{
    run->ending.until_source = sd_event_source_disable_unref(run->ending.until_source);
    members_free(&run->members);
    series_set_deinit(&run->series_set);
    buffer_deinit(&run->output.notes);
    buffer_deinit(&run->output.files.write.records);
}

void run_unref(struct live_run *run)
{
    if (!run || --run->references > 0)
        return;
    run_release(run);
    run_files_close(&run->output.files);
    rolling_deinit(&run->rolling);
    timeline_deinit(&run->timeline);
    selection_deinit(&run->selection);
    codec_free(run->labelled);
    codec_free(run->header);
    free(run);
}

bool run_is_stalled(const struct live_run *run)
{
    return run->output.error || run->output.placement_error;
}

bool run_owner_is_at_disk_limit(const struct live_run *run)
{
    return run->owner->disk >= run->run_table->config->disk;
}

void run_finish(struct live_run *run)
{
    run->phase = RUN_DONE;
    run->owner->sessions--;
    run->run_table->wants_changed = true;
    run_release(run);
    run_table_note_end(run->run_table, &run->key);
    usage_note_end(run->run_table, run->owner);
}

static int run_on_process_exit(sd_event_source *source, int watch,
                               uint32_t events __attribute__((unused)), void *argument)
{
    struct live_run *run = argument;
    if (!process_info_has_exited(watch, (pid_t)run->header->until_pid,
                                 run->header->until_pid_started))
        return 0;
    run_ask_stop(run, STOP_FINISHED);
    return sd_event_source_set_enabled(source, SD_EVENT_OFF);
}

int run_watch_process(struct live_run *run, int watch)
{
    int r = sd_event_add_io(run->run_table->event, &run->ending.until_source, watch, EPOLLIN,
                            run_on_process_exit, run);
    if (r < 0) {
        close(watch);
        return r;
    }
    return sd_event_source_set_io_fd_own(run->ending.until_source, true);
}

void run_select(struct live_run *run, struct selection *selection)
{
    selection_deinit(&run->selection);
    run->selection = *selection;
    *selection = (struct selection){0};
    run_note_options(run);
}

int run_label(struct live_run *run, pair_list labels)
{
    struct options_record *copy =
        codec_clone(&options_record_schema, &(struct options_record){.options.labels = labels});
    if (!copy)
        return -ENOMEM;
    codec_free(run->labelled);
    run->labelled = copy;
    return 0;
}

void run_note_options(struct live_run *run)
{
    run->frames.options_changed = run->series_set.selection_changed =
        run->run_table->wants_changed = true;
    reel_output_flush(&run->output);
}

const char *run_state(const struct live_run *run)
{
    if (run->phase != RUN_LIVE)
        return STATE_STOPPED;
    return run->timeline.latest.recording ? STATE_RECORDING : STATE_PAUSED;
}

/* A paused process may leave its events out only while it is the session's only application, since
 * another's resume would reach it too late. Otherwise it keeps writing, and the daemon discards the
 * events. */
static void run_publish_quiet(struct live_run *run, bool allowed)
{
    enum pool_state state = run->timeline.latest.recording ? POOL_RECORDING : POOL_PAUSED;
    size_t applications = 0;
    ARRAY_FOREACH(member, &run->members)
        applications += !member_is_command(*member) && !(*member)->record.left;

    bool quiet = allowed && state == POOL_PAUSED && applications == 1;
    run->processes.quiet_member = 0;
    ARRAY_FOREACH(member, &run->members)
        if (member_is_active(*member)) {
            atomic_store(&(*member)->reader.pool->started_paused, run->header->started_paused);
            pool_reader_publish(&(*member)->reader, state, run->header->locked, quiet);
            run->processes.quiet_member = quiet ? (*member)->record.id : 0;
        }
}

void run_publish(struct live_run *run)
{
    run_publish_quiet(run, true);
}

static void run_note_state(struct live_run *run, bool recording, int64_t time)
{
    struct state_record state = {.time = MAX(time, run->header->start),
                                 .state = recording ? STATE_RECORDING : STATE_PAUSED};
    run->sampling.edge_unread |= recording != run->timeline.latest.recording &&
                                 state.time > run->header->start &&
                                 run->selection.interval_ns > RUN_EDGE_SPACING_NS;
    timeline_add(&run->timeline, state.time, recording);
    reel_output_note(&run->output, &state_schema, &state);
}

/* A joining process can resume before the daemon hears of it, while the process that was alone
 * still leaves its events out. That loss gets a gap. */
static void run_note_early_resume(struct live_run *run, const struct member *member, int64_t time)
{
    if (!run->processes.quiet_member || run->processes.quiet_member == member->record.id)
        return;
    struct gap_record gap = {.start = MAX(time, run->header->start),
                             .end = clock_now(),
                             .metric = GAP_OF_EVENTS,
                             .reason = "a process resumed the session before it had joined, so "
                                       "another's events may be missing; call gpureel_open first"};
    reel_output_note(&run->output, &gap_schema, &gap);
    run->processes.quiet_member = 0;
}

/* In a long pause a process stops collecting kernels, and hears of another's resume only from us.
 * Call this once it has been told. */
static void run_note_skipped_launches(struct live_run *run, int64_t resumed_at)
{
    struct gap_record gap = {.start = MAX(resumed_at, run->header->start),
                             .metric = GAP_OF_EVENTS,
                             .reason = "a process resumed the session after a long pause, and "
                                       "another's kernels are missing until that one heard of it"};
    ARRAY_FOREACH(member, &run->members)
        if (member_is_active(*member))
            gap.end = MAX(gap.end, pool_reader_skipped_at(&(*member)->reader) + 1);
    if (gap.end > gap.start)
        reel_output_note(&run->output, &gap_schema, &gap);
}

/* Applies a member's pauses and resumes, and says whether there were any. Lowers `resumed_at` to
 * its first resume. */
static bool run_collect_from(struct live_run *run, struct member *member, int64_t *resumed_at)
{
    int64_t time;
    bool recording, collected = false;
    int r = 0;
    for (size_t i = 0; i < POOL_REQUESTS && reel_output_has_room(&run->output) &&
                       (r = pool_reader_next_request(&member->reader, &time, &recording)) > 0;
         i++) {
        if (!run->header->locked && recording) {
            run_note_early_resume(run, member, time);
            *resumed_at = MIN(*resumed_at, time);
        }
        if (!run->header->locked)
            run_note_state(run, recording, time);
        collected = true;
    }
    if (r < 0)
        run_drop_pool(run, member, r);
    return collected;
}

void run_collect(struct live_run *run)
{
    bool collected = false;
    int64_t resumed_at = TIME_NEVER;
    ARRAY_FOREACH(member, &run->members)
        if ((*member)->reader.pool && !(*member)->ignored) {
            collected |= run_collect_from(run, *member, &resumed_at);
            (*member)->ignored = (*member)->record.left && reel_output_has_room(&run->output);
        }
    if (collected) {
        run_publish(run);
        run_note_skipped_launches(run, resumed_at);
    }
}

void run_toggle(struct live_run *run, bool recording, int64_t time)
{
    run_collect(run);

    /* Every process collects again before a resume takes effect. */
    run_publish_quiet(run, false);
    ARRAY_FOREACH(member, &run->members)
        if (recording && member_is_active(*member))
            pool_reader_publish(&(*member)->reader, POOL_RECORDING, run->header->locked, false);
    run_note_state(run, recording, time ? time : clock_now());
    run_publish(run);
    run->ending.abandoned_at = 0;
}

void run_mark(struct live_run *run, const char *text)
{
    reel_output_note(&run->output, &mark_schema,
                     &(struct mark_record){.time = clock_now(), .text = text});
    run->ending.abandoned_at = 0;
}

static bool member_is(const struct member *member, const struct process_record *record)
{
    if (member->record.left || member->record.token != record->token)
        return false;
    return record->token || (!member->connection && member->record.pid == record->pid);
}

struct member *run_join(struct live_run *run, const struct process_record *record,
                        uint64_t connection)
{
    struct member *member = NULL;
    ARRAY_FOREACH(known, &run->members)
        if (member_is(*known, record))
            member = *known;
    if (!member && (member = members_add(&run->members, record))) {
        member->record.id = run->header->next_id++;
        run->processes.commands_joined += member_is_command(member);
    }
    if (!member)
        return NULL;

    member->connection = connection;
    run->ending.abandoned_at = 0;
    run->ending.sweep = 0;
    return member;
}

void run_end_member(struct live_run *run, struct member *member, int64_t time)
{
    if (member_is_active(member) && pool_reader_capture(&member->reader) < 0) {
        run_drop_pool(run, member, -EBADMSG);
        return;
    }
    member->record.left = time ? time : clock_now();
    member->described = false;
    run->processes.former_pids[run->processes.former_count++ % RUN_FORMER_PIDS] =
        (pid_t)member->record.pid;
    reel_output_flush(&run->output);
}

void run_leave(struct live_run *run, struct member *member, bool cleanly,
               struct maybe_int exit_status)
{
    if (member->record.left)
        return;
    run_end_member(run, member, member->connection ? 0 : run->ending.abandoned_at);
    incidents_note_leaving(run, member, cleanly, exit_status);
    run_collect(run); /* first, or the member that stays could be told to be quiet */
    run_publish(run);

    if (member_is_command(member) || !text_equal(run->header->origin, ORIGIN_RUN))
        run->ending.left_cleanly = cleanly;
    if (exit_status.set && run->ending.exit_status.value == 0)
        run->ending.exit_status = exit_status;
}

void run_drop_pool(struct live_run *run, struct member *member, int error)
{
    CLEANUP(buffer_deinit) struct buffer reason = {0};
    if (error == -EBADMSG)
        buffer_explain(&reason, "it overwrote the memory that it shares with gpureel");
    else
        run_explain_loss(run, error, &reason);
    buffer_explain(&reason, "the events of process %jd are lost from here on: %s",
                   (intmax_t)member->record.pid, buffer_text(&reason));
    account_complain(run->owner, buffer_text(&reason));

    int64_t now = clock_now();
    struct gap_record gap = {.start = MAX(run->series_set.written_at, member->record.joined),
                             .end = now,
                             .metric = GAP_OF_EVENTS,
                             .reason = buffer_text(&reason)};
    reel_output_note(&run->output, &gap_schema, &gap);

    /* The process stays in the session, so that its GPUs are recorded to its end. */
    if (member->reader.pool)
        pool_reader_publish(&member->reader, POOL_STOPPED, false, true);
    member_detach(member);
    if (run->timeline.stop && !member->record.left)
        run_end_member(run, member, run->timeline.stop);
    reel_output_flush(&run->output);
}
