/* Puts one frame on disk: in the reel or, to be compacted with those that follow, in its spool. */
#pragma once

#include "proto/reel_file.h"

struct reel_files {
    int fd, spool_fd;
    int64_t size;       /* of the reel; a failed write is cut back to here */
    int64_t spool_size; /* of the frames that wait */
    size_t spooled;     /* what they expand to */
};

#define REEL_FILES_NONE ((struct reel_files){.fd = -1, .spool_fd = -1})

void reel_files_close(struct reel_files *files);

/* These give 0 or a negative errno. */
int file_copy(int to, int64_t to_offset, int from, int64_t from_offset, int64_t size);
int file_write(int fd, const struct buffer *frame, int64_t offset);

struct write_job {
    struct reel_files files;
    struct buffer records;
    bool may_wait;     /* the records may go to the spool rather than to the reel */
    bool last;         /* the records end the run, so the reel is synced to disk */
    int sync_folder;   /* if not -1, this folder is synced after the reel */
    int64_t keep_free; /* the setting */
    bool touch;        /* there are no records; the spool only gets a new modification time */
    bool vital;        /* the records begin or end the run, so they may use some kept room */

    int error;         /* 0 if the records were written, or a negative errno */
    int64_t grown;     /* the bytes that the reel has gained, which it can on an error too */
    bool in_kept_room; /* the records were vital, and there was no other room */
};

/* Memory that jobs reuse. A zeroed one is ready. */
struct write_scratch {
    ZSTD_CCtx *context;
    struct buffer records, frame;
};

/* Sets `error` and `grown`, and keeps the spool's sizes up to date. The caller adds `grown` to the
 * reel's. */
void write_job_perform(struct write_job *job, struct write_scratch *scratch);

/* Compresses `records` into the scratch's `frame`. */
int write_scratch_encode(struct write_scratch *scratch, const struct buffer *records,
                         enum frame_effort effort);
void write_scratch_deinit(struct write_scratch *scratch);
