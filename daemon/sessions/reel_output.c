#include "daemon/sessions/reel_output.h"

#include "proto/base/clock.h"

#define NOTES_MAX (4 << 20)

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
    if (output->saving)
        return -EINPROGRESS;
    return output->written >= frame ? 0 : output->failed >= frame ? output->error : -EINPROGRESS;
}

struct buffer *reel_output_begin(struct reel_output *output)
{
    output->begun++;
    output->due = false;
    buffer_clear(&output->files.write.records);
    return &output->files.write.records;
}

/* A note that found no memory fails this frame, so that it is not acknowledged. */
void reel_output_add_notes(struct reel_output *output)
{
    buffer_append(&output->files.write.records, output->notes.data, output->notes.size);
    output->files.write.records.failed |= output->notes.failed;
    output->notes.failed = false;
    output->notes_framed = output->notes.size;
}

/* Every run's jobs are in one queue, and so share the scratch memory. */
void reel_output_submit(struct reel_output *output, struct disk *disk, void *context,
                        void (*perform)(struct disk_job *job, const struct store *store),
                        void (*done)(void *context))
{
    output->files.job = (struct disk_job){.done = done, .context = context};
    disk_submit(disk, &output->files.job, output->files.scratch, perform);
}

void reel_output_finish(struct reel_output *output)
{
    const struct run_files *files = &output->files;

    /* A checkpoint takes ten times the memory of the frames that follow it. */
    if (files->write.records.size < files->write.records.capacity / 4)
        buffer_deinit(&output->files.write.records);
    if (files->write.files.size != output->size || !output->written_unix_ns)
        output->written_unix_ns = clock_read(CLOCK_REALTIME);
    output->size = files->write.files.size;
    output->placement_error = files->result.placement_error;
    if (files->result.truncated || output->ended)
        return;

    output->ended = files->ended;
    output->error = files->write.error;
    output->in_kept_room = files->write.in_kept_room;
    if (output->error) {
        output->failed = output->begun;
        return;
    }
    output->written = output->begun;
    buffer_consume(&output->notes, output->notes_framed);
}
