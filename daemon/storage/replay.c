#include "daemon/storage/replay.h"

#include <sys/mman.h>
#include <sys/stat.h>

#include "daemon/log.h"
#include "daemon/storage/claims.h"
#include "daemon/storage/standby.h"
#include "proto/base/clock.h"
#include "proto/base/text.h"
#include "proto/reel_file.h"

#define FIRST_LOOK_BACK (256 << 10)

static void replay_clear(struct replay *replay)
{
    codec_free(replay->header);
    codec_free(replay->options);
    buffer_deinit(&replay->processes);
    samples_reader_deinit(&replay->samples);
    fd_close(&replay->standby_fd);
    buffer_deinit(&replay->notes);
    codec_free(replay->unwritten_stop);
    *replay = (struct replay){.standby_fd = -1};
}

static void recovered_run_init(struct recovered_run *run, const struct run_key *key)
{
    *run = (struct recovered_run){.key = *key, .files = REEL_FILES_NONE, .replay.standby_fd = -1};
}

void recovered_run_deinit(struct recovered_run *run)
{
    replay_clear(&run->replay);
    reel_files_close(&run->files);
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
    if (state->time >= replay->state_time) {
        replay->state_time = state->time;
        replay->recording = text_equal(state->state, STATE_RECORDING);
    }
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
    replay->next_id = MAX(replay->next_id, ((const struct process_record *)record)->id + 1);
    codec_encode(&replay->processes, &process_schema, record);
    return replay->processes.failed ? -ENOMEM : 0;
}

static int replay_cursor(struct replay *replay, const void *record)
{
    codec_encode(&replay->processes, &cursor_schema, record);
    return replay->processes.failed ? -ENOMEM : 0;
}

static int replay_record(struct replay *replay, struct parsed *parsed)
{
    static const struct {
        const struct schema *schema;
        int (*replay)(struct replay *replay, const void *record);
    } kinds[] = {
        {&samples_schema, replay_samples},      {&progress_schema, replay_progress},
        {&cursor_schema, replay_cursor},        {&state_schema, replay_state},
        {&series_schema, replay_series},        {&process_schema, replay_process},
        {&device_series_schema, replay_series}, {&device_samples_schema, replay_samples},
        {&header_schema, replay_header},        {&options_record_schema, replay_options},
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
        replay_clear(replay);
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

/* A saved state that does not continue the reel is out of date: the reel has it by now. */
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

/* Leaves `files` closed if the run has no reel. */
static int replay_open_files(const struct store *store, const struct run_key *key,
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

static int replay_run(struct recovery *recovery, const struct store *store,
                      const struct run_key *key, bool resume)
{
    CLEANUP(recovered_run_deinit)
    struct recovered_run run;
    recovered_run_init(&run, key);
    struct replay *replay = &run.replay;
    if (standby_is_held(store, key))
        return -EWOULDBLOCK;
    int r = replay_open_files(store, key, &run.files) ?: replay_files(replay, &run.files);
    if (r < 0 || (r = replay_standby(replay, store, key, run.files.size)) < 0)
        return r;

    /* The run's first frame was never written, so nobody was told that it had begun. */
    if (!replay->header || !replay->options)
        return store_remove(store, key);

    bool same_boot =
        text_equal(replay->header->boot, recovery->boot) && replay->progress < clock_now();
    run.live = resume && !replay->stopped && !replay->unwritten_stop;
    if (same_boot && (run.live || replay->standby_fd >= 0)) {
        if ((r = ARRAY_PUSH(&recovery->runs, run)) == 0)
            recovered_run_init(&run, key); /* the array owns it now */
        return r;
    }
    if (!replay->stopped && (r = reel_close_interrupted(&run.files, replay)) < 0)
        return r;
    if (fsync(run.files.fd) < 0)
        return -errno;
    store_retire(store, key);
    return 0;
}

static void replay_claim(struct recovery *recovery, const struct store *store,
                         const struct claim *claim, bool resume)
{
    struct run_key key = claim_key(claim);
    int r = replay_run(recovery, store, &key, resume && !claim->ending);
    if (r < 0) {
        log_line(LOG_ERR, "cannot continue %s@%jd of user %u: %s", key.ref.name,
                 (intmax_t)key.ref.run, key.uid, strerror(-r));
        claims_note_stop(store, &key);
    }
    if (r == -ENOENT || r == -EBADMSG)
        store_retire(store, &key);
}

int replay_foreign_run(struct recovery *recovery, const struct store *store,
                       const struct claim *claim)
{
    int r = claims_take_over(store, claim);
    if (r == 0)
        replay_claim(recovery, store, claim, true);
    return r;
}

void replay_abandoned_runs(struct recovery *recovery, const struct store *store)
{
    CLEANUP(array_cleanup) claim_array claims = {0};
    (void)private_folder_list_claims(store->path, &claims);
    ARRAY_FOREACH(claim, &claims) {
        /* A daemon without an ID served all jobs, so its death says nothing of theirs. */
        struct run_key key = claim_key(claim);
        bool resume = !*claim->owner.text;
        if (!daemon_id_equal(&claim->owner, &store->id) && !claims_is_attended(store, &key) &&
            claims_take_over(store, claim) == 0)
            replay_claim(recovery, store, claim, resume);
    }
}

static bool recovery_has(const struct recovery *recovery, const struct run_key *key)
{
    ARRAY_FOREACH(run, &recovery->runs)
        if (run_key_compare(&run->key, key) == 0)
            return true;
    return false;
}

void replay_own_runs(struct recovery *recovery, const struct store *store)
{
    CLEANUP(array_cleanup) claim_array claims = {0};
    int r = private_folder_list_claims(store->path, &claims);
    if (r < 0)
        log_line(LOG_ERR, "cannot list the live runs: %s", strerror(-r));
    ARRAY_FOREACH(claim, &claims)
        if (daemon_id_equal(&claim->owner, &store->id))
            replay_claim(recovery, store, claim, true);

    /* A run that had no files has no claim either. */
    CLEANUP(array_cleanup) stored_run_array waiting = {0};
    (void)standby_list(store, &waiting);
    ARRAY_FOREACH(run, &waiting)
        if (!recovery_has(recovery, &run->key) && !claims_find_foreign(store, &run->key, NULL))
            (void)replay_run(recovery, store, &run->key, true);
}
