#include "ctl/reel/batch_queue.h"

#include <sys/param.h>

#define BATCH_BYTES (1 << 20)

bool batch_queue_start(struct batch_queue *queue, void *(*run)(void *context), void *context)
{
    *queue = (struct batch_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                                  .changed = PTHREAD_COND_INITIALIZER};
    return pthread_create(&queue->thread, NULL, run, context) == 0;
}

void batch_queue_join(struct batch_queue *queue)
{
    pthread_join(queue->thread, NULL);
    for (size_t i = 0; i < BATCH_QUEUE_BATCHES; i++)
        buffer_deinit(&queue->batches[i].items);
}

/* Hands over the giver's batch, and waits for an empty one. */
static bool batch_queue_pass(struct batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->filled += !queue->refused;
    pthread_cond_signal(&queue->changed);
    while (queue->filled - queue->taken == BATCH_QUEUE_BATCHES && !queue->refused)
        pthread_cond_wait(&queue->changed, &queue->lock);
    bool wanted = !queue->refused;
    pthread_mutex_unlock(&queue->lock);
    if (wanted)
        buffer_clear(&queue->batches[queue->filled % BATCH_QUEUE_BATCHES].items);
    return wanted;
}

void *batch_queue_give(struct batch_queue *queue, size_t size)
{
    if (queue->batches[queue->filled % BATCH_QUEUE_BATCHES].items.size >= BATCH_BYTES &&
        !batch_queue_pass(queue))
        return NULL;

    /* An item follows its size, which includes both. */
    struct buffer *items = &queue->batches[queue->filled % BATCH_QUEUE_BATCHES].items;
    size = sizeof(uint64_t) + roundup(size, sizeof(uint64_t));
    uint64_t *item = (uint64_t *)buffer_reserve(items, size);
    if (!item)
        return NULL;
    items->size += *item = size;
    return item + 1;
}

void batch_queue_end(struct batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->filled += !queue->refused;
    queue->ended = true;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}

/* Hands back the taker's batch, and waits for a full one. */
static bool batch_queue_fetch(struct batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->taken += queue->holding;
    pthread_cond_signal(&queue->changed);
    while (queue->taken == queue->filled && !queue->ended)
        pthread_cond_wait(&queue->changed, &queue->lock);
    queue->holding = queue->taken < queue->filled;
    pthread_mutex_unlock(&queue->lock);
    if (queue->holding)
        queue->rest = buffer_bytes(&queue->batches[queue->taken % BATCH_QUEUE_BATCHES].items);
    return queue->holding;
}

const void *batch_queue_take(struct batch_queue *queue)
{
    while (queue->rest.size == 0)
        if (!batch_queue_fetch(queue))
            return NULL;
    const uint64_t *item = (const uint64_t *)queue->rest.data;
    queue->rest.data += *item;
    queue->rest.size -= *item;
    return item + 1;
}

void batch_queue_refuse(struct batch_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->refused = true;
    pthread_cond_signal(&queue->changed);
    pthread_mutex_unlock(&queue->lock);
}
