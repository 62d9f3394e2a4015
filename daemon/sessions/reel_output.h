/* The progress of a run's frames to its reel. One frame is under way at a time, and is written
 * whole or not at all. */
#pragma once

#include "daemon/storage/run_files.h"
#include "proto/codec.h"

struct reel_output {
    struct run_files files; /* belongs to a storage thread while its job is busy */

    /* What the last job found. Errors are negative errnos. */
    int64_t size, written_unix_ns; /* of the reel */
    int error;                     /* of the last frame */
    int placement_error;           /* why the files are not in the state folder */
    bool in_kept_room;             /* the last frame found no room but what is kept free */
    bool ended; /* the last frame is written; the run is done once its files are in place */

    /* Records that are acknowledged once written, and so are kept until then: states and marks. The
     * first `notes_framed` bytes are in the frame under way. */
    struct buffer notes;
    size_t notes_framed;

    /* Frames are numbered from 1. */
    uint64_t begun, written, failed;
    bool due;        /* someone waits for the next frame */
    bool saving;     /* the job under way saves the run's state in the standby folder */
    bool installing; /* a draft has been given to `files`, and is not yet in the reel's place */
};

static inline bool reel_output_is_busy(const struct reel_output *output)
{
    return output->files.job.busy;
}

/* False once so many notes wait for a failing disk that no more should be made. */
bool reel_output_has_room(const struct reel_output *output);
void reel_output_note(struct reel_output *output, const struct schema *schema, const void *record);

/* Asks for a frame soon, and gives its number. */
uint64_t reel_output_flush(struct reel_output *output);

/* 0 once that frame or a later one is written, -EINPROGRESS, or the error that it met. The answer
 * waits until a restarted daemon would know of the frame's notes. */
int reel_output_outcome(const struct reel_output *output, uint64_t frame);

/* Starts a frame; the caller appends to what this gives, and submits it. */
struct buffer *reel_output_begin(struct reel_output *output);
void reel_output_add_notes(struct reel_output *output);

/* Submits one of the jobs of run_files.h. */
void reel_output_submit(struct reel_output *output, struct disk *disk, void *context,
                        void (*perform)(struct disk_job *job, const struct store *store),
                        void (*done)(void *context));

/* Takes the results of run_files_write. */
void reel_output_finish(struct reel_output *output);
