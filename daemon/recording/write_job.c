#include "daemon/recording/write_job.h"

#include <fcntl.h>

#include "daemon/recording/fold.h"
#include "proto/reel_file.h"
#include "proto/reel_spool.h"

/* A larger frame is dense enough as it is. */
#define SHORT_FRAME_MAX (16 << 10)

#define RESERVATION_STEP (32 << 10)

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

static int scratch_encode(struct write_scratch *scratch, const struct buffer *records,
                          enum frame_effort effort)
{
    if (records->failed || (!scratch->context && !(scratch->context = ZSTD_createCCtx())))
        return -ENOMEM;
    return reel_frame_encode(scratch->context, buffer_bytes(records), effort, &scratch->frame);
}

static int file_write(int fd, const struct buffer *frame, int64_t offset)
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

/* The reel keeps room for what waits, so that a disk that fills up cannot hold it back. */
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
    if (scratch_encode(scratch, &scratch->records, FRAME_QUICK) < 0)
        return false;

    int64_t size = job->files.spool_size + (int64_t)scratch->frame.size;
    if (job_reserve(job, size) < 0 ||
        file_write(job->files.spool_fd, &scratch->frame, job->files.spool_size) < 0)
        return false;
    job->files.spool_size = size;
    job->files.spooled += job->records.size;
    return true;
}

static int job_append(struct write_job *job, struct write_scratch *scratch,
                      const struct buffer *records)
{
    int r = scratch_encode(scratch, records, FRAME_DENSE);
    if (r == 0)
        r = file_write(job->files.fd, &scratch->frame, job->files.size + job->grown);
    if (r == 0)
        job->grown += (int64_t)scratch->frame.size;
    return r;
}

/* Empties the spool into one frame of the reel. Gives 1 if the job's own records are in it too. */
static int job_fold(struct write_job *job, struct write_scratch *scratch, bool with_own)
{
    CLEANUP(reel_spool_deinit) struct reel_spool spool = {0};
    int r = reel_spool_read(&spool, job->files.spool_fd);
    if (r < 0)
        return r;

    if (with_own)
        buffer_append(&spool.records, job->records.data, job->records.size);
    buffer_clear(&scratch->records);
    fold_records(&scratch->records, buffer_bytes(&spool.records));
    scratch->records.failed |= spool.records.failed;
    if ((r = job_append(job, scratch, &scratch->records)) < 0)
        return with_own ? job_fold(job, scratch, false) : r;

    job->files.spooled = 0;
    job->files.spool_size = 0;
    /* Frames that stayed would name an offset that is past, so they would do no harm. */
    (void)!ftruncate(job->files.spool_fd, 0);
    return with_own;
}

static int job_sync(const struct write_job *job)
{
    /* This gives back the room that was kept. */
    if (ftruncate(job->files.fd, job->files.size + job->grown) < 0 || fsync(job->files.fd) < 0)
        return -errno;
    (void)fsync(job->sync_folder); /* not every file system can */
    return 0;
}

/* The last frame stands alone, so that it can be taken back if the reel cannot be synced. */
static int job_write(struct write_job *job, struct write_scratch *scratch)
{
    bool last = job->sync_folder >= 0;
    bool joins = !last && !job->records.failed && job->records.size <= SHORT_FRAME_MAX;
    int r = job->files.spool_size > 0 ? job_fold(job, scratch, joins) : 0;
    if (r != 0 || (job->records.size == 0 && !job->records.failed))
        return MIN(r, 0);

    int64_t folded = job->grown;
    r = job_append(job, scratch, &job->records);
    if (r == 0 && last && (r = job_sync(job)) < 0)
        job->grown = folded;
    return r;
}

void write_job_perform(struct write_job *job, struct write_scratch *scratch)
{
    job->grown = 0;
    job->error = job_spool(job, scratch) ? 0 : job_write(job, scratch);
    if (job->error && ftruncate(job->files.fd, job->files.size + job->grown) < 0)
        job->error = -errno;
}
