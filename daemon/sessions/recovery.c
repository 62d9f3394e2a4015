#include "daemon/sessions/recovery.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/log.h"
#include "daemon/sessions/frames.h"
#include "daemon/sessions/run.h"
#include "daemon/storage/claims.h"
#include "daemon/storage/standby.h"
#include "proto/base/text.h"
#include "proto/reel_file.h"
#include "proto/reel_spool.h"

#define RETURN_WAIT_NS (30 * NS_PER_S)
#define FIRST_LOOK_BACK (256 << 10)

/* What the end of a reel says of its run. */
struct replay {
    struct header_record *header; /* NULL until a checkpoint is met */
    struct options_record *options;
    member_array members;
    struct toggle latest;
    bool stopped;
    int64_t next_id, progress, sampled_until;
    int64_t intact_end;
    int64_t touched_unix_ns; /* the spool's modification time */
    struct samples_reader samples;

    /* From the standby folder: what had happened, and was not yet in the reel. */
    int standby_fd; /* or -1 */
    struct buffer notes;
    struct state_record *unwritten_stop;
};

static void replay_deinit(struct replay *replay)
{
    codec_free(replay->header);
    codec_free(replay->options);
    members_free(&replay->members);
    samples_reader_deinit(&replay->samples);
    fd_close(&replay->standby_fd);
    buffer_deinit(&replay->notes);
    codec_free(replay->unwritten_stop);
    *replay = (struct replay){.standby_fd = -1};
}

static int clone_replace(void *clone_address, const struct schema *schema, const void *record)
{
    void **clone = clone_address;
    codec_free(*clone);
    *clone = codec_clone(schema, record);
    return *clone ? 0 : -ENOMEM;
}

static int replay_header(struct replay *replay, const void *record)
{
    replay->next_id = MAX(replay->next_id, ((const struct header_record *)record)->next_id);
    return clone_replace(&replay->header, &header_schema, record);
}

static int replay_options(struct replay *replay, const void *record)
{
    return clone_replace(&replay->options, &options_record_schema, record);
}

static int replay_state(struct replay *replay, const void *record)
{
    const struct state_record *state = record;
    replay->stopped |= text_equal(state->state, STATE_STOPPED);
    if (state->time >= replay->latest.time)
        replay->latest = (struct toggle){state->time, text_equal(state->state, STATE_RECORDING), 0};
    return 0;
}

static int replay_progress(struct replay *replay, const void *record)
{
    replay->progress = MAX(replay->progress, ((const struct progress_record *)record)->time);
    return 0;
}

static int replay_series(struct replay *replay, const void *record)
{
    replay->next_id = MAX(replay->next_id, ((const struct series_record *)record)->id + 1);
    return 0;
}

static int replay_samples(struct replay *replay, const void *record)
{
    const sample_array *samples = &replay->samples.samples;
    samples_reader_start(&replay->samples, record);
    for (int64_t series; samples_reader_next(&replay->samples, &series) > 0;)
        replay->sampled_until = MAX(replay->sampled_until, samples->items[samples->count - 1].time);
    return 0;
}

static int replay_process(struct replay *replay, const void *record)
{
    const struct process_record *process = record;
    member_array *members = &replay->members;
    replay->next_id = MAX(replay->next_id, process->id + 1);

    for (size_t i = 0; i < members->count; i++) {
        if (members->items[i]->record.id != process->id)
            continue;
        if (process->left) {
            member_free(members->items[i]);
            ARRAY_REMOVE(members, i, 1);
        }
        return 0;
    }
    return process->left || members_add(members, process) ? 0 : -ENOMEM;
}

static int replay_cursor(struct replay *replay, const void *record)
{
    const struct cursor_record *cursor = record;
    struct member *member = members_find(&replay->members, cursor->process);
    return member ? pool_reader_restore(&member->reader, cursor) : 0;
}

static int replay_record(struct replay *replay, struct parsed *parsed)
{
    static const struct {
        const struct schema *schema;
        int (*replay)(struct replay *replay, const void *record);
    } kinds[] = {
        {&samples_schema, replay_samples}, {&progress_schema, replay_progress},
        {&cursor_schema, replay_cursor},   {&state_schema, replay_state},
        {&series_schema, replay_series},   {&process_schema, replay_process},
        {&header_schema, replay_header},   {&options_record_schema, replay_options},
    };

    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (!codec_is(parsed, kinds[i].schema))
            continue;
        AUTO_FREE void *record = malloc(kinds[i].schema->size);
        int r = record ? codec_decode(parsed, kinds[i].schema, record) : -ENOMEM;
        if (r == 0)
            r = kinds[i].replay(replay, record);
        return r == -EBADMSG ? 0 : r;
    }
    return 0;
}

static int replay_from(struct replay *replay, int fd, int64_t offset)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    reel_reader_init(&reader, fd, offset);

    int r;
    while ((r = reel_reader_next(&reader)) > 0)
        if ((replay->header || codec_is(&reader.record, &header_schema)) &&
            (r = replay_record(replay, &reader.record)) < 0)
            return r;
    replay->intact_end = reader.intact_end;
    return r;
}

/* Looks ever further back from the end until it meets a checkpoint. */
static int replay_reel(struct replay *replay, int fd, int64_t size)
{
    for (int64_t back = FIRST_LOOK_BACK;; back *= 4) {
        int r = replay_from(replay, fd, MAX(size - back, 0));
        if (r < 0 || (replay->header && replay->options))
            return r;
        if (back >= size)
            return -EBADMSG;
        replay_deinit(replay);
    }
}

/* A spool that does not continue the reel has been compacted already, or has outlived its beginning
 * in a power failure. */
static int replay_spool(struct replay *replay, struct reel_files *files)
{
    CLEANUP(reel_spool_deinit) struct reel_spool spool = {0};
    CLEANUP(parsed_deinit) struct parsed record = {0};
    struct stat status;
    int r = fstat(files->spool_fd, &status) < 0 ? -errno : reel_spool_read(&spool, files->spool_fd);
    if (r < 0)
        return r;
    replay->touched_unix_ns = status.st_mtim.tv_sec * NS_PER_S + status.st_mtim.tv_nsec;
    if (spool.offset != files->size)
        reel_spool_deinit(&spool);
    if (ftruncate(files->spool_fd, spool.size) < 0)
        return -errno;

    files->spool_size = spool.size;
    files->spooled = spool.records.size;
    for (struct bytes rest = buffer_bytes(&spool.records); r == 0 && rest.size > 0;)
        r = codec_parse(&record, &rest) ?: replay_record(replay, &record);
    return r == -EBADMSG ? 0 : r;
}

static int replay_standby_record(struct replay *replay, struct parsed *record, struct bytes bytes)
{
    struct state_record state;
    bool is_state = codec_is(record, &state_schema);
    if (is_state && codec_decode(record, &state_schema, &state) == 0 &&
        text_equal(state.state, STATE_STOPPED))
        return clone_replace(&replay->unwritten_stop, &state_schema, &state);
    if (is_state || codec_is(record, &mark_schema) || codec_is(record, &gap_schema))
        buffer_append(&replay->notes, bytes.data, bytes.size);
    return replay_record(replay, record);
}

/* A state that does not continue the reel has reached it since. */
static int replay_standby(struct replay *replay, const struct store *store,
                          const struct run_key *key, int64_t size)
{
    CLEANUP(reel_spool_deinit) struct reel_spool state = {0};
    CLEANUP(parsed_deinit) struct parsed record = {0};
    AUTO_CLOSE int fd = standby_load(store, key, &state);
    if (fd < 0)
        return fd == -EWOULDBLOCK ? fd : 0;
    if (state.size == 0 || (size > 0 && state.offset != size)) {
        standby_remove_state(store, key);
        return 0;
    }

    int r = 0;
    replay->standby_fd = fd_take(&fd);
    for (struct bytes rest = buffer_bytes(&state.records); r == 0 && rest.size > 0;) {
        struct bytes before = rest;
        r = codec_parse(&record, &rest);
        r = r
                ?: replay_standby_record(replay, &record,
                                         (struct bytes){before.data, before.size - rest.size});
    }
    return r;
}

/* The run's job or boot is gone, so the run ends at its own last time. */
static int reel_close_interrupted(const struct reel_files *files, const struct replay *replay)
{
    CLEANUP(write_scratch_deinit) struct write_scratch scratch = {0};
    struct write_job job = {.files = *files, .sync_folder = -1};
    struct state_record stop = {replay->progress, STATE_STOPPED, STOP_INTERRUPTED, {0}};
    codec_encode(&job.records, &state_schema, &stop);
    codec_encode(&job.records, &progress_schema, &(struct progress_record){replay->progress});
    write_job_perform(&job, &scratch);
    buffer_deinit(&job.records);
    return job.error;
}

/* Says whether the process is still there. */
static bool run_resume_watch(struct live_run *run)
{
    pid_t pid = (pid_t)run->header->until_pid;
    struct process_info process;
    int pidfd = process_info_open_pidfd(pid);
    process_info_read(&process, pid);
    if (process.known && process.started != run->header->until_pid_started)
        fd_close(&pidfd);
    return pidfd >= 0 && run_watch_process(run, pidfd) >= 0;
}

/* The run goes on after a gap, and its processes may return. */
static void run_resume_live(struct live_run *run, struct replay *replay)
{
    struct run_table *run_table = run->run_table;
    run->members = replay->members;
    replay->members = (member_array){0};
    run->awaited_until = clock_now() + RETURN_WAIT_NS;
    run_table->sweep_asked = true; /* a process that is gone may have left its pool in the socket */
    run->outage_start = run->sampled_until;
    if (!text_equal(run->header->origin, ORIGIN_START))
        run->abandoned_at = replay->progress;
    if (run->header->until_pid && !run_resume_watch(run)) {
        run->abandoned_at = replay->progress;
        run_ask_stop(run, STOP_INTERRUPTED);
    }
}

/* The run is over, and waits only for room for its last frame or its files. */
static void run_resume_closing(struct live_run *run, const struct replay *replay)
{
    const struct state_record *stop = replay->unwritten_stop;
    const char *reason = stop ? stop->reason : NULL;
    run->phase = RUN_CLOSING;
    run->ended = replay->stopped;
    run->timeline.stop = stop ? stop->time : replay->progress;
    run->exit_status = stop ? stop->exit_status : (struct maybe_int){0};
    run->stop_reason = text_equal(reason, STOP_REQUESTED)  ? STOP_REQUESTED
                       : text_equal(reason, STOP_FINISHED) ? STOP_FINISHED
                                                           : STOP_INTERRUPTED;
    claims_note_stop(&run->run_table->store, &run->key);
}

/* The last time at which the run is known to have had a daemon. */
static int64_t replay_last_seen(const struct replay *replay)
{
    int64_t touched = replay->touched_unix_ns - clock_unix_offset();
    return replay->latest.recording || touched > clock_now() ? replay->progress
                                                             : MAX(touched, replay->progress);
}

static int run_resume(struct run_table *run_table, const struct run_key *key, struct replay *replay,
                      struct reel_files *files, bool live)
{
    replay->header->next_id = replay->next_id;
    struct live_run *run = run_new(run_table, key, replay->header, files);
    if (!run)
        return -ENOMEM;

    timeline_add(&run->timeline, replay->latest.time, replay->latest.recording);
    run->timeline.unknown_until = replay->latest.time;
    run->sampled_until =
        frames_gap_start(MAX(replay->sampled_until, replay->latest.time), replay_last_seen(replay));
    run->series_set.resumed_after = MAX(replay->sampled_until, run->header->start);
    if (replay->standby_fd >= 0) {
        run->placement.standby_fd = fd_take(&replay->standby_fd);
        buffer_append(&run->output.notes, replay->notes.data, replay->notes.size);
        run->sampled_until = MAX(run->sampled_until, replay->progress);
    }
    if (live)
        run_resume_live(run, replay);
    else
        run_resume_closing(run, replay);

    /* Short of memory, a run with fewer GPUs or no labels is still better than none. */
    (void)selection_from_record(&run->selection, replay->options);
    (void)run_label(run, replay->options->options.labels);
    return 0;
}

/* Leaves `files` closed if the run has no reel. */
static int recovery_open_files(const struct store *store, const struct run_key *key,
                               struct reel_files *files)
{
    files->fd = standby_open_reel(store, key);
    int r = files->fd < 0 ? store_open_files(store, key, files) : 0;

    /* A spool in memory serves until the run gets its files back. */
    if (files->fd >= 0 && files->spool_fd < 0)
        return (files->spool_fd = memfd_create("spool", MFD_CLOEXEC)) < 0 ? -errno : 0;
    return r == -ENOENT ? 0 : r;
}

/* Cuts off a torn end, and sets the sizes of `files`. */
static int replay_files(struct replay *replay, struct reel_files *files)
{
    struct stat status = {0};
    if (files->fd >= 0 && fstat(files->fd, &status) < 0)
        return -errno;
    if (status.st_size == 0)
        return 0;

    int r = replay_reel(replay, files->fd, status.st_size);
    if (r < 0)
        return r;
    if (replay->header->version != REEL_VERSION)
        return -EPROTONOSUPPORT;
    files->size = replay->intact_end;
    if (files->size < status.st_size && ftruncate(files->fd, files->size) < 0)
        return -errno;
    return replay_spool(replay, files);
}

static int recovery_take_up(struct run_table *run_table, const struct run_key *key, bool resume)
{
    CLEANUP(replay_deinit) struct replay replay = {.standby_fd = -1};
    CLEANUP(reel_files_close) struct reel_files files = REEL_FILES_NONE;
    if (standby_is_held(&run_table->store, key))
        return -EWOULDBLOCK;
    int r = recovery_open_files(&run_table->store, key, &files) ?: replay_files(&replay, &files);
    if (r < 0 || (r = replay_standby(&replay, &run_table->store, key, files.size)) < 0)
        return r;

    /* Its first frame was never written, so nobody was told that it had begun. */
    if (!replay.header || !replay.options)
        return store_remove(&run_table->store, key);

    bool same_boot =
        text_equal(replay.header->boot, run_table->boot) && replay.progress < clock_now();
    bool live = resume && !replay.stopped && !replay.unwritten_stop;
    if (same_boot && (live || replay.standby_fd >= 0))
        return run_resume(run_table, key, &replay, &files, live);
    if (!replay.stopped && (r = reel_close_interrupted(&files, &replay)) < 0)
        return r;
    if (fsync(files.fd) < 0)
        return -errno;
    store_retire(&run_table->store, key);
    return 0;
}

static void recovery_take_up_claim(struct run_table *run_table, const struct claim *claim,
                                   bool resume)
{
    struct run_key key = claim_key(claim);
    int r = recovery_take_up(run_table, &key, resume && !claim->ending);
    if (r < 0) {
        log_line(LOG_ERR, "cannot continue %s@%jd of user %u: %s", key.ref.name,
                 (intmax_t)key.ref.run, key.uid, strerror(-r));
        claims_note_stop(&run_table->store, &key);
    }
    if (r == -ENOENT || r == -EBADMSG)
        store_retire(&run_table->store, &key);
}

int recovery_take_over_run(struct run_table *run_table, const struct claim *claim)
{
    int r = claims_take_over(&run_table->store, claim);
    if (r == 0)
        recovery_take_up_claim(run_table, claim, true);
    return r;
}

void recovery_take_over_runs(struct run_table *run_table)
{
    const struct store *store = &run_table->store;
    CLEANUP(array_cleanup) claim_array claims = {0};
    (void)private_folder_list_claims(store->path, &claims);
    ARRAY_FOREACH(claim, &claims) {
        /* A daemon without an ID served all jobs, so its death says nothing of theirs. */
        struct run_key key = claim_key(claim);
        bool resume = !*claim->owner.text;
        if (!daemon_id_equal(&claim->owner, &store->id) && !claims_is_attended(store, &key) &&
            claims_take_over(store, claim) == 0)
            recovery_take_up_claim(run_table, claim, resume);
    }
}

void recovery_take_up_runs(struct run_table *run_table)
{
    CLEANUP(array_cleanup) claim_array claims = {0};
    int r = private_folder_list_claims(run_table->store.path, &claims);
    if (r < 0)
        log_line(LOG_ERR, "cannot list the live runs: %s", strerror(-r));
    ARRAY_FOREACH(claim, &claims)
        if (daemon_id_equal(&claim->owner, &run_table->store.id))
            recovery_take_up_claim(run_table, claim, true);

    /* A run that had no files has no claim either. */
    CLEANUP(array_cleanup) stored_run_array waiting = {0};
    (void)standby_list(&run_table->store, &waiting);
    ARRAY_FOREACH(run, &waiting)
        if (!run_table_find(run_table, &run->key) &&
            !claims_find_foreign(&run_table->store, &run->key, NULL))
            (void)recovery_take_up(run_table, &run->key, true);

    /* Torn frames were cut off since the accounts were first counted. */
    ARRAY_FOREACH(account, &run_table->accounts)
        run_table_recount(run_table, *account);
}
