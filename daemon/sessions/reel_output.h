/* A run's way to its reel. One frame is under way at a time, and is written whole or not at all. */
#pragma once

#include "daemon/storage/writer.h"
#include "proto/codec.h"

struct reel_output {
    struct write_job job;
    bool busy;
    bool due; /* someone waits for the next frame */

    /* Records that are acknowledged once written, and so are kept until then: states and marks. The
     * first `notes_framed` bytes are in the frame under way. */
    struct buffer notes;
    size_t notes_framed;

    /* Frames are numbered from 1. */
    uint64_t begun, written, failed;
    int error;         /* of the last frame, as a negative errno */
    bool in_kept_room; /* the last frame found no room but what is kept free */
    int64_t submitted_at;
};

/* Takes `files`. `done` is called for each frame, and calls reel_output_finish. */
void reel_output_init(struct reel_output *output, struct reel_files *files,
                      void (*done)(struct write_job *job));
void reel_output_deinit(struct reel_output *output);

/* False once so many notes wait for a failing disk that no more should be made. */
bool reel_output_has_room(const struct reel_output *output);
void reel_output_note(struct reel_output *output, const struct schema *schema, const void *record);

/* Asks for a frame soon, and gives its number. */
uint64_t reel_output_flush(struct reel_output *output);

/* 0 once that frame or a later one is written, -EINPROGRESS, or the error that it met. */
int reel_output_outcome(const struct reel_output *output, uint64_t frame);

/* Starts a frame; the caller appends to what this gives, and submits `job`. */
struct buffer *reel_output_begin(struct reel_output *output);
void reel_output_add_notes(struct reel_output *output);
void reel_output_finish(struct reel_output *output);
