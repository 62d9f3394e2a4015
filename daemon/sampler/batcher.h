/* When the regular batches go. The last GPU's thread to finish its reads sends one, which spares
 * the main thread a wake-up. A timer stands in for a thread that is late or has nothing to read.
 * All but batcher_init need the host's lock. */
#pragma once

#include "daemon/sampler/outbox.h"

struct batcher {
    struct outbox *outbox;
    int timer_fd; /* readable when a batch can wait no longer */
    int64_t due;  /* TIME_NEVER while nothing is wanted */
};

/* Gives 0 or a negative errno. */
int batcher_init(struct batcher *batcher, struct outbox *outbox);

/* Starts the batches, or ends them with what is left. */
void batcher_switch(struct batcher *batcher, bool on);

/* Sends the batch that is due. */
void batcher_send(struct batcher *batcher);

/* For when `timer_fd` was readable. */
void batcher_expire(struct batcher *batcher);
