#include "daemon/recording/recovery.h"

#include <sys/stat.h>

#include "daemon/log.h"
#include "daemon/recording/claims.h"
#include "daemon/recording/run.h"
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
    struct samples_reader samples;
};

static void replay_deinit(struct replay *replay)
{
    codec_free(replay->header);
    codec_free(replay->options);
    members_free(&replay->members);
    samples_reader_deinit(&replay->samples);
    *replay = (struct replay){0};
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

/* A spool that does not continue the reel has been folded already, or has outlived its beginning
 * in a power failure. */
static int replay_spool(struct replay *replay, struct reel_files *files)
{
    CLEANUP(reel_spool_deinit) struct reel_spool spool = {0};
    CLEANUP(parsed_deinit) struct parsed record = {0};
    int r = reel_spool_read(&spool, files->spool_fd);
    if (r < 0)
        return r;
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
static bool run_resume_watch(struct run *run)
{
    pid_t pid = (pid_t)run->header->until_pid;
    struct lineage process;
    int pidfd = lineage_open_pidfd(pid);
    lineage_read(&process, pid);
    if (process.known && process.started != run->header->until_pid_started)
        fd_close(&pidfd);
    return pidfd >= 0 && run_watch_process(run, pidfd) >= 0;
}

static int run_resume(struct deck *deck, const struct run_key *key, struct replay *replay,
                      struct reel_files *files)
{
    replay->header->next_id = replay->next_id;
    struct run *run = run_new(deck, key, replay->header, files);
    if (!run)
        return -ENOMEM;

    run->members = replay->members;
    replay->members = (member_array){0};
    timeline_add(&run->timeline, replay->latest.time, replay->latest.recording);
    run->timeline.unknown_until = replay->latest.time;
    run->awaited_until = clock_now() + RETURN_WAIT_NS;
    deck->sweep_asked = true; /* a process that is gone may have left its pool in the socket */
    run->sampled_until = run->outage_start = MAX(replay->sampled_until, replay->latest.time);
    run->tracks.resumed_after = MAX(replay->sampled_until, run->header->start);
    if (!text_equal(run->header->origin, ORIGIN_START))
        run->abandoned_at = replay->progress;
    if (run->header->until_pid && !run_resume_watch(run)) {
        run->abandoned_at = replay->progress;
        run_ask_stop(run, STOP_INTERRUPTED);
    }

    /* Short of memory, a run with fewer GPUs or no labels is still better than none. */
    (void)selection_from_record(&run->selection, replay->options);
    (void)run_label(run, replay->options->options.labels);
    return 0;
}

static int recovery_take_up(struct deck *deck, const struct run_key *key, bool resume)
{
    CLEANUP(replay_deinit) struct replay replay = {0};
    struct stat status;
    CLEANUP(reel_files_close) struct reel_files files = {.fd = -1, .spool_fd = -1};
    int r = store_open_files(&deck->store, key, &files);
    if (r < 0 || fstat(files.fd, &status) < 0)
        return r < 0 ? r : -errno;

    /* Its first frame was never written, so nobody was told that it had begun. */
    if (status.st_size == 0)
        return store_remove(&deck->store, key);

    if ((r = replay_reel(&replay, files.fd, status.st_size)) < 0)
        return r;
    if (replay.header->version != REEL_VERSION)
        return -EPROTONOSUPPORT;
    files.size = replay.intact_end;
    if (files.size < status.st_size && ftruncate(files.fd, files.size) < 0)
        return -errno;
    if ((r = replay_spool(&replay, &files)) < 0)
        return r;

    bool same_boot = text_equal(replay.header->boot, deck->boot) && replay.progress < clock_now();
    if (!replay.stopped && same_boot && resume)
        return run_resume(deck, key, &replay, &files);
    if (!replay.stopped && (r = reel_close_interrupted(&files, &replay)) < 0)
        return r;
    if (fsync(files.fd) < 0)
        return -errno;
    store_retire(&deck->store, key);
    return 0;
}

static void recovery_take_up_claim(struct deck *deck, const struct claim *claim, bool resume)
{
    struct run_key key = claim_key(claim);
    int r = recovery_take_up(deck, &key, resume && !claim->ending);
    if (r < 0) {
        log_line(LOG_ERR, "cannot continue %s@%jd of user %u: %s", key.ref.name,
                 (intmax_t)key.ref.run, key.uid, strerror(-r));
        claims_note_stop(&deck->store, &key);
    }
    if (r == -ENOENT || r == -EBADMSG)
        store_retire(&deck->store, &key);
}

int recovery_take_over_run(struct deck *deck, const struct claim *claim)
{
    int r = claims_take_over(&deck->store, claim);
    if (r == 0)
        recovery_take_up_claim(deck, claim, true);
    return r;
}

void recovery_take_over_runs(struct deck *deck)
{
    const struct store *store = &deck->store;
    CLEANUP(array_cleanup) claim_array claims = {0};
    (void)private_folder_list_claims(store->path, &claims);
    ARRAY_FOREACH(claim, &claims) {
        /* A daemon without an ID served all jobs, so its death says nothing of theirs. */
        struct run_key key = claim_key(claim);
        bool resume = !*claim->owner.text;
        if (!daemon_id_equal(&claim->owner, &store->id) && !claims_is_attended(store, &key) &&
            claims_take_over(store, claim) == 0)
            recovery_take_up_claim(deck, claim, resume);
    }
}

void recovery_take_up_runs(struct deck *deck)
{
    CLEANUP(array_cleanup) claim_array claims = {0};
    int r = private_folder_list_claims(deck->store.path, &claims);
    if (r < 0)
        log_line(LOG_ERR, "cannot list the live runs: %s", strerror(-r));
    ARRAY_FOREACH(claim, &claims)
        if (daemon_id_equal(&claim->owner, &deck->store.id))
            recovery_take_up_claim(deck, claim, true);

    /* Torn frames were cut off since the accounts were first counted. */
    ARRAY_FOREACH(account, &deck->accounts) {
        (*account)->disk_counted = false;
        deck_account(deck, (*account)->uid);
    }
}
