/* Puts one frame on disk: in the reel or, to be folded with those that follow, in its spool. */
#pragma once

#include <zstd.h>

#include "proto/base/buffer.h"

struct reel_files {
    int fd, spool_fd;
    int64_t size;       /* of the reel; a failed write is cut back to here */
    int64_t spool_size; /* of the frames that wait */
    size_t spooled;     /* what they expand to */
};

void reel_files_close(struct reel_files *files);

struct write_job {
    struct reel_files files;
    struct buffer records;
    bool may_wait;   /* in the spool; otherwise they go to the reel, after all that waits */
    int sync_folder; /* if not -1, the reel and then this folder are synced to disk */

    int error;     /* 0 if the records were written, or a negative errno */
    int64_t grown; /* the bytes that the reel has gained, which it can on an error too */

    void (*done)(struct write_job *job);
    struct write_job *next;
};

/* Memory that jobs reuse. A zeroed one is ready. */
struct write_scratch {
    ZSTD_CCtx *context;
    struct buffer records, frame;
};

/* Sets `error` and `grown`, and keeps the spool's sizes up to date. The caller adds `grown` to the
 * reel's. */
void write_job_perform(struct write_job *job, struct write_scratch *scratch);
void write_scratch_deinit(struct write_scratch *scratch);
