#include "daemon/sampler/outbox.h"

#include <sys/eventfd.h>

#include "proto/base/lock.h"
#include "proto/sampling.h"

/* Bounds our memory while the daemon does not read. */
#define UNSENT_MAX (8 << 20)

int outbox_init(struct outbox *outbox, int fd)
{
    *outbox = (struct outbox){.lock = PTHREAD_MUTEX_INITIALIZER};
    wire_init(&outbox->wire, fd, SAMPLING_MESSAGE_MAX);
    outbox->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return outbox->wake_fd < 0 ? -errno : 0;
}

void outbox_wake(struct outbox *outbox)
{
    eventfd_write(outbox->wake_fd, 1);
}

static void outbox_check(struct outbox *outbox, int result)
{
    if (result < 0 && outbox->error == 0) {
        outbox->error = result;
        outbox_wake(outbox);
    }
}

void outbox_fail(struct outbox *outbox, int error)
{
    LOCKED(&outbox->lock);
    outbox_check(outbox, error);
}

static void outbox_queue(struct outbox *outbox, const struct schema *schema, const void *message)
{
    outbox_check(outbox, wire_queue(&outbox->wire, schema, message));
}

void outbox_post(struct outbox *outbox, const struct schema *schema, const void *message)
{
    LOCKED(&outbox->lock);
    outbox_queue(outbox, schema, message);
    outbox_wake(outbox);
}

static void outbox_queue_written(struct outbox *outbox)
{
    struct samples_record record;
    outbox_check(outbox, samples_writer_finish(&outbox->writer, &record));
    outbox_queue(outbox, &samples_schema, &record);
    samples_writer_clear(&outbox->writer);
}

static void outbox_queue_samples(struct outbox *outbox)
{
    ARRAY_FOREACH(buffered, &outbox->buffers) {
        sample_array *samples = &(*buffered)->samples;
        if (outbox->writer.rows + samples->count > RECORD_ROWS_MAX)
            outbox_queue_written(outbox);
        samples_writer_add(&outbox->writer, (*buffered)->id, samples->items, samples->count);
        samples->count = 0;
    }
    outbox_queue_written(outbox);
}

static struct series_buffer *series_buffer_new(struct outbox *outbox)
{
    struct series_buffer *buffered = calloc(1, sizeof(*buffered));
    if (!buffered || ARRAY_PUSH(&outbox->buffers, buffered) < 0) {
        free(buffered);
        outbox_check(outbox, -ENOMEM);
        return NULL;
    }
    buffered->id = ++outbox->last_id;
    return buffered;
}

static void series_buffer_free(struct outbox *outbox, struct series_buffer *buffered)
{
    size_t index = 0;
    while (outbox->buffers.items[index] != buffered)
        index++;
    ARRAY_REMOVE(&outbox->buffers, index, 1);
    ARRAY_FREE(&buffered->samples);
    free(buffered);
}

void outbox_describe(struct outbox *outbox, struct series_buffer **buffered,
                     struct series_record record)
{
    LOCKED(&outbox->lock);
    if (!*buffered)
        *buffered = series_buffer_new(outbox);
    if (!*buffered)
        return;

    if ((*buffered)->samples.count > 0)
        outbox_queue_samples(outbox);
    record.id = (*buffered)->id;
    outbox_queue(outbox, &series_schema, &record);
    if (record.until)
        series_buffer_free(outbox, TAKE(*buffered));
    outbox_wake(outbox);
}

void outbox_add(struct outbox *outbox, struct series_buffer *buffered, struct sample sample)
{
    LOCKED(&outbox->lock);
    if (outbox->wire.out.size > UNSENT_MAX)
        outbox->dropped_since = outbox->dropped_since ?: sample.time;
    else if (buffered)
        outbox_check(outbox, ARRAY_PUSH(&buffered->samples, sample));
}

static bool outbox_queue_batch(struct outbox *outbox)
{
    if (outbox->wire.out.size > UNSENT_MAX)
        return false;
    if (outbox->dropped_since) {
        struct gap_record gap = {.start = outbox->dropped_since,
                                 .end = clock_now(),
                                 .reason = "the daemon did not take the samples"};
        outbox_queue(outbox, &gap_schema, &gap);
        outbox->dropped_since = 0;
    }
    outbox_queue_samples(outbox);
    return true;
}

void outbox_batch(struct outbox *outbox)
{
    LOCKED(&outbox->lock);
    outbox_queue_batch(outbox);
}

void outbox_send_batch(struct outbox *outbox, int64_t time)
{
    LOCKED(&outbox->lock);
    if (outbox_queue_batch(outbox))
        outbox_queue(outbox, &batched_schema, &(struct sync_message){.id = time});
    if (wire_flush(&outbox->wire) < 0)
        outbox_wake(outbox);
}

int outbox_flush(struct outbox *outbox)
{
    LOCKED(&outbox->lock);
    int r = wire_flush(&outbox->wire);
    return outbox->error ?: r;
}
