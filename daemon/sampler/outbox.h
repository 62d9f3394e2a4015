/* All that goes to the daemon. Any thread may add to it without waiting; the main thread sends
 * what outbox_send_batch does not. */
#pragma once

#include <pthread.h>

#include "proto/samples.h"
#include "proto/wire.h"

/* The samples of one series that wait for the next batch. */
struct series_buffer {
    int64_t id;
    sample_array samples;
};

struct outbox {
    pthread_mutex_t lock; /* for all below, but for the wire's incoming side; taken last of all */
    struct wire wire;
    int wake_fd; /* readable when the main thread has something to do */
    ARRAY_OF(struct series_buffer *) buffers;
    int64_t last_id;
    struct samples_writer writer;
    int64_t dropped_since; /* 0 unless samples are being dropped */
    int error;
};

/* Takes ownership of the socket. Gives 0 or a negative errno. */
int outbox_init(struct outbox *outbox, int fd);
void outbox_wake(struct outbox *outbox);

/* Ends the sampler at the next outbox_flush, as any failure of the functions below does. */
void outbox_fail(struct outbox *outbox, int error);

void outbox_post(struct outbox *outbox, const struct schema *schema, const void *message);

/* Describes the series of `*buffered`, which is made if it is NULL. Samples that were added
 * under an earlier description go out first. A record with `until` ends the series buffer, and
 * leaves it NULL. */
void outbox_describe(struct outbox *outbox, struct series_buffer **buffered,
                     struct series_record record);
void outbox_add(struct outbox *outbox, struct series_buffer *buffered, struct sample sample);

/* Queues one "samples" message with all that was added. */
void outbox_batch(struct outbox *outbox);

/* The same for the regular batch of `time`, which it sends as far as it can without waiting. */
void outbox_send_batch(struct outbox *outbox, int64_t time);

/* As wire_flush. */
int outbox_flush(struct outbox *outbox);
