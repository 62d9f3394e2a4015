#include "daemon/storage/write_job.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "daemon/storage/compact.h"
#include "daemon/storage/free_space.h"
#include "proto/reel_file.h"

/* A frame beyond this size gains little from compaction, so it skips the spool. */
#define SHORT_FRAME_MAX (16 << 10)

#define RESERVATION_STEP (32 << 10)

/* A run that has a reel may end with a frame of this size, however little room is left. */
#define SMALL_ENDING_MAX (64 << 10)

void reel_files_close(struct reel_files *files)
{
    fd_close(&files->fd);
    fd_close(&files->spool_fd);
}

void write_scratch_deinit(struct write_scratch *scratch)
{
    ZSTD_freeCCtx(TAKE(scratch->context));
    buffer_deinit(&scratch->records);
    buffer_deinit(&scratch->frame);
}

int write_scratch_encode(struct write_scratch *scratch, const struct buffer *records,
                         enum frame_effort effort)
{
    if (records->failed || (!scratch->context && !(scratch->context = ZSTD_createCCtx())))
        return -ENOMEM;
    return reel_frame_encode(scratch->context, buffer_bytes(records), effort, &scratch->frame);
}

int file_write(int fd, const struct buffer *frame, int64_t offset)
{
    for (size_t done = 0; done < frame->size;) {
        ssize_t size = TEMP_FAILURE_RETRY(
            pwrite(fd, frame->data + done, frame->size - done, offset + (off_t)done));
        if (size < 0)
            return -errno;
        done += (size_t)size;
    }
    return 0;
}

int file_copy(int to, int64_t to_offset, int from, int64_t from_offset, int64_t size)
{
    if (lseek(to, to_offset, SEEK_SET) < 0)
        return -errno;
    for (off_t at = from_offset, end = at + size; at < end;) {
        ssize_t sent = sendfile(to, from, &at, (size_t)(end - at));
        if (sent <= 0)
            return sent < 0 ? -errno : -EIO;
    }
    return 0;
}

/* Vital frames get half of the room that is kept free, so that many short runs cannot take it
 * all. */
static int job_check_room(struct write_job *job, int64_t bytes)
{
    int r = job->keep_free ? free_space_check(job->files.fd, job->keep_free, 100, bytes) : 0;
    if (r == 0 || !job->vital)
        return r;
    job->in_kept_room = true;
    if (job->last && job->files.size > 0 && bytes <= SMALL_ENDING_MAX)
        return 0;
    return free_space_check(job->files.fd, job->keep_free, 50, bytes);
}

/* Allocates room in the reel for the spool's frames, so that they can be compacted even if the disk
 * fills up. */
static int job_reserve(const struct write_job *job, int64_t spool_size)
{
    int64_t room = roundup(spool_size, RESERVATION_STEP);
    if (room == roundup(job->files.spool_size, RESERVATION_STEP) ||
        fallocate(job->files.fd, FALLOC_FL_KEEP_SIZE, job->files.size, room) == 0)
        return 0;
    return errno == ENOSPC || errno == EDQUOT ? -errno : 0;
}

static bool job_spool(struct write_job *job, struct write_scratch *scratch)
{
    if (!job->may_wait || job->records.size > SHORT_FRAME_MAX ||
        job->files.spooled + job->records.size > REEL_SPOOL_MAX || job->records.failed)
        return false;

    buffer_clear(&scratch->records);
    codec_encode(&scratch->records, &spool_schema, &(struct spool_record){job->files.size});
    buffer_append(&scratch->records, job->records.data, job->records.size);
    if (write_scratch_encode(scratch, &scratch->records, FRAME_QUICK) < 0)
        return false;

    int64_t size = job->files.spool_size + (int64_t)scratch->frame.size;
    if (job_check_room(job, (int64_t)scratch->frame.size + RESERVATION_STEP) < 0 ||
        job_reserve(job, size) < 0 ||
        file_write(job->files.spool_fd, &scratch->frame, job->files.spool_size) < 0)
        return false;
    job->files.spool_size = size;
    job->files.spooled += job->records.size;
    return true;
}

/* Room is checked only for new records: the reel has kept room for those of the spool. */
static int job_append(struct write_job *job, struct write_scratch *scratch,
                      const struct buffer *records, bool has_new)
{
    int r = write_scratch_encode(scratch, records, FRAME_DENSE);
    if (r == 0 && has_new)
        r = job_check_room(job, (int64_t)scratch->frame.size);
    if (r == 0)
        r = file_write(job->files.fd, &scratch->frame, job->files.size + job->grown);
    if (r == 0)
        job->grown += (int64_t)scratch->frame.size;
    return r;
}

/* Empties the spool into one frame of the reel. Gives 1 if the job's own records are in it too. */
static int job_compact(struct write_job *job, struct write_scratch *scratch, bool with_own)
{
    CLEANUP(reel_spool_deinit) struct reel_spool spool = {0};
    int r = reel_spool_read(&spool, job->files.spool_fd);
    if (r < 0)
        return r;

    if (with_own)
        buffer_append(&spool.records, job->records.data, job->records.size);
    buffer_clear(&scratch->records);
    compact_records(&scratch->records, buffer_bytes(&spool.records));
    scratch->records.failed |= spool.records.failed;
    if ((r = job_append(job, scratch, &scratch->records, with_own)) < 0)
        return with_own ? job_compact(job, scratch, false) : r;

    job->files.spooled = 0;
    job->files.spool_size = 0;
    /* A failure is harmless: frames left in the spool name an old offset, so readers ignore them.
     */
    (void)!ftruncate(job->files.spool_fd, 0);
    return with_own;
}

static int job_sync(const struct write_job *job)
{
    /* Truncating gives back the room that job_reserve allocated. */
    if (ftruncate(job->files.fd, job->files.size + job->grown) < 0 || fsync(job->files.fd) < 0)
        return -errno;
    if (job->sync_folder >= 0)
        (void)fsync(job->sync_folder); /* not every file system can */
    return 0;
}

/* The last frame stands alone, so that it can be taken back if the reel cannot be synced. */
static int job_write(struct write_job *job, struct write_scratch *scratch)
{
    bool joins = !job->last && !job->records.failed && job->records.size <= SHORT_FRAME_MAX;
    int r = job->files.spool_size > 0 ? job_compact(job, scratch, joins) : 0;
    if (r != 0 || (job->records.size == 0 && !job->records.failed))
        return MIN(r, 0);

    int64_t compacted = job->grown;
    r = job_append(job, scratch, &job->records, true);
    if (r == 0 && job->last && (r = job_sync(job)) < 0)
        job->grown = compacted;
    return r;
}

void write_job_perform(struct write_job *job, struct write_scratch *scratch)
{
    job->grown = 0;
    job->in_kept_room = false;
    if (job->touch) {
        (void)futimens(job->files.spool_fd, NULL);
        job->error = 0;
        return;
    }
    job->error = job_spool(job, scratch) ? 0 : job_write(job, scratch);
    if (job->error && ftruncate(job->files.fd, job->files.size + job->grown) < 0)
        job->error = -errno;
}
