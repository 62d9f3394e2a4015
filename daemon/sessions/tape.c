#include "daemon/sessions/tape.h"

#define NOTES_MAX (4 << 20)

void tape_init(struct tape *tape, struct reel_files *files, void (*done)(struct write_job *job))
{
    *tape = (struct tape){.job = {.files = *files, .sync_folder = -1, .done = done}};
    files->fd = files->spool_fd = -1;
}

void tape_deinit(struct tape *tape)
{
    reel_files_close(&tape->job.files);
    fd_close(&tape->job.sync_folder);
    buffer_deinit(&tape->job.records);
    buffer_deinit(&tape->notes);
}

bool tape_has_room(const struct tape *tape)
{
    return tape->notes.size < NOTES_MAX;
}

void tape_note(struct tape *tape, const struct schema *schema, const void *record)
{
    size_t size = tape->notes.size;
    codec_encode(&tape->notes, schema, record);
    if (tape->notes.failed)
        tape->notes.size = size;
}

uint64_t tape_flush(struct tape *tape)
{
    tape->due = true;
    return tape->begun + 1;
}

int tape_outcome(const struct tape *tape, uint64_t frame)
{
    return tape->written >= frame ? 0 : tape->failed >= frame ? tape->error : -EINPROGRESS;
}

struct buffer *tape_begin(struct tape *tape)
{
    tape->begun++;
    tape->busy = true;
    tape->due = false;
    buffer_clear(&tape->job.records);
    return &tape->job.records;
}

/* A note that found no memory fails this frame, so that it is not acknowledged. */
void tape_add_notes(struct tape *tape)
{
    buffer_append(&tape->job.records, tape->notes.data, tape->notes.size);
    tape->job.records.failed |= tape->notes.failed;
    tape->notes.failed = false;
    tape->notes_framed = tape->notes.size;
}

void tape_finish(struct tape *tape)
{
    tape->busy = false;
    tape->error = tape->job.error;
    tape->in_kept_room = tape->job.in_kept_room;
    tape->job.last = tape->job.in_kept_room = false;
    tape->job.files.size += tape->job.grown;
    fd_close(&tape->job.sync_folder);
    if (tape->error) {
        tape->failed = tape->begun;
        return;
    }
    tape->written = tape->begun;
    buffer_consume(&tape->notes, tape->notes_framed);
}
