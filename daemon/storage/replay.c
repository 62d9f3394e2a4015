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

/* Whether the record is of that type and could be decoded into `value`. `*r` gets any error. */
static bool record_read(struct parsed *parsed, const struct schema *schema, void *value, int *r)
{
    return codec_is(parsed, schema) && (*r = codec_decode(parsed, schema, value)) == 0;
}

/* A record that cannot be decoded is passed over. */
static int replay_record(struct replay *replay, struct parsed *parsed)
{
    union {
        struct samples_record samples;
        struct progress_record progress;
        struct cursor_record cursor;
        struct process_record process;
        struct state_record state;
        struct series_record series;
        struct header_record header;
        struct options_record options;
    } as;
    int r = 0;
    if (record_read(parsed, &samples_schema, &as, &r) ||
        record_read(parsed, &device_samples_schema, &as, &r)) {
        const sample_array *read = &replay->samples.samples;
        samples_reader_start(&replay->samples, &as.samples);
        for (int64_t series; samples_reader_next(&replay->samples, &series) > 0;)
            replay->sampled_until = MAX(replay->sampled_until, read->items[read->count - 1].time);
    } else if (record_read(parsed, &progress_schema, &as, &r)) {
        replay->progress = MAX(replay->progress, as.progress.time);
    } else if (record_read(parsed, &cursor_schema, &as, &r)) {
        codec_encode(&replay->processes, &cursor_schema, &as);
    } else if (record_read(parsed, &process_schema, &as, &r)) {
        replay->next_id = MAX(replay->next_id, as.process.id + 1);
        codec_encode(&replay->processes, &process_schema, &as);
    } else if (record_read(parsed, &state_schema, &as, &r)) {
        replay->stopped |= text_equal(as.state.state, STATE_STOPPED);
        if (as.state.time >= replay->state_time)
            replay->recording = text_equal(as.state.state, STATE_RECORDING);
        replay->state_time = MAX(replay->state_time, as.state.time);
    } else if (record_read(parsed, &series_schema, &as, &r) ||
               record_read(parsed, &device_series_schema, &as, &r)) {
        replay->next_id = MAX(replay->next_id, as.series.id + 1);
    } else if (record_read(parsed, &header_schema, &as, &r)) {
        replay->next_id = MAX(replay->next_id, as.header.next_id);
        r = clone_replace(&replay->header, &header_schema, &as);
    } else if (record_read(parsed, &options_record_schema, &as, &r)) {
        r = clone_replace(&replay->options, &options_record_schema, &as);
    }
    return r == -ENOMEM || replay->processes.failed ? -ENOMEM : 0;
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

/* Reads the reel's end, starting further back each time until a checkpoint is met. */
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

/* A spool that does not continue the reel is ignored. It has been compacted already, or a power
 * failure has lost the part of the reel before it. */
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

/* A saved state that does not continue the reel is out of date, since the reel has been written
 * since. */
static int replay_standby(struct replay *replay, const struct store *store,
                          const struct run_key *key, int64_t size)
{
    CLEANUP(reel_spool_deinit) struct reel_spool state = {0};
    CLEANUP(parsed_deinit) struct parsed record = {0};
    AUTO_CLOSE int fd = standby_load(store, key, &state);
    if (fd < 0)
        return fd == -EWOULDBLOCK ? fd : 0;
    if (state.size == 0 || (size > 0 && state.offset != size)) {
        standby_remove(store, key, STATE_SUFFIX);
        return 0;
    }

    int r = 0;
    replay->standby_fd = fd_take(&fd);
    for (struct bytes rest = buffer_bytes(&state.records); r == 0 && rest.size > 0;) {
        const uint8_t *start = rest.data;
        if ((r = codec_parse(&record, &rest)) == 0)
            r = replay_standby_record(replay, &record, (struct bytes){start, rest.data - start});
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
    files->fd = standby_open_file(store, key, REEL_SUFFIX);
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
        log_line(LOG_ERR, "cannot continue %s@%jd of user %" PRIu64 ": %s", key.ref.name,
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
