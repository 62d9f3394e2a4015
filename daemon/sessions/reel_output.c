#include "daemon/sessions/reel_output.h"

#define NOTES_MAX (4 << 20)

void reel_output_init(struct reel_output *output, struct reel_files *files,
                      void (*done)(struct write_job *job))
{
    *output = (struct reel_output){.job = {.files = *files, .sync_folder = -1, .done = done}};
    files->fd = files->spool_fd = -1;
}

void reel_output_deinit(struct reel_output *output)
{
    reel_files_close(&output->job.files);
    fd_close(&output->job.sync_folder);
    buffer_deinit(&output->job.records);
    buffer_deinit(&output->notes);
}

bool reel_output_has_room(const struct reel_output *output)
{
    return output->notes.size < NOTES_MAX;
}

void reel_output_note(struct reel_output *output, const struct schema *schema, const void *record)
{
    size_t size = output->notes.size;
    codec_encode(&output->notes, schema, record);
    if (output->notes.failed)
        output->notes.size = size;
}

uint64_t reel_output_flush(struct reel_output *output)
{
    output->due = true;
    return output->begun + 1;
}

int reel_output_outcome(const struct reel_output *output, uint64_t frame)
{
    return output->written >= frame ? 0 : output->failed >= frame ? output->error : -EINPROGRESS;
}

struct buffer *reel_output_begin(struct reel_output *output)
{
    output->begun++;
    output->busy = true;
    output->due = false;
    buffer_clear(&output->job.records);
    return &output->job.records;
}

/* A note that found no memory fails this frame, so that it is not acknowledged. */
void reel_output_add_notes(struct reel_output *output)
{
    buffer_append(&output->job.records, output->notes.data, output->notes.size);
    output->job.records.failed |= output->notes.failed;
    output->notes.failed = false;
    output->notes_framed = output->notes.size;
}

void reel_output_finish(struct reel_output *output)
{
    output->busy = false;
    output->error = output->job.error;
    output->in_kept_room = output->job.in_kept_room;
    output->job.last = output->job.in_kept_room = false;
    output->job.files.size += output->job.grown;
    fd_close(&output->job.sync_folder);
    if (output->error) {
        output->failed = output->begun;
        return;
    }
    output->written = output->begun;
    buffer_consume(&output->notes, output->notes_framed);
}
