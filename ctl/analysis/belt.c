#include "ctl/analysis/belt.h"

#include <sys/param.h>

#define BATCH_BYTES (1 << 20)

bool belt_start(struct belt *belt, void *(*run)(void *context), void *context)
{
    *belt = (struct belt){.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
    return pthread_create(&belt->thread, NULL, run, context) == 0;
}

void belt_join(struct belt *belt)
{
    pthread_join(belt->thread, NULL);
    for (size_t i = 0; i < BELT_BATCHES; i++)
        buffer_deinit(&belt->batches[i].items);
}

/* Hands over the giver's batch, and waits for an empty one. */
static bool belt_pass(struct belt *belt)
{
    pthread_mutex_lock(&belt->lock);
    belt->filled += !belt->refused;
    pthread_cond_signal(&belt->changed);
    while (belt->filled - belt->taken == BELT_BATCHES && !belt->refused)
        pthread_cond_wait(&belt->changed, &belt->lock);
    bool wanted = !belt->refused;
    pthread_mutex_unlock(&belt->lock);
    if (wanted)
        buffer_clear(&belt->batches[belt->filled % BELT_BATCHES].items);
    return wanted;
}

void *belt_give(struct belt *belt, size_t size)
{
    if (belt->batches[belt->filled % BELT_BATCHES].items.size >= BATCH_BYTES && !belt_pass(belt))
        return NULL;

    /* An item follows its size, which includes both. */
    struct buffer *items = &belt->batches[belt->filled % BELT_BATCHES].items;
    size = sizeof(uint64_t) + roundup(size, sizeof(uint64_t));
    uint64_t *item = (uint64_t *)buffer_reserve(items, size);
    if (!item)
        return NULL;
    items->size += *item = size;
    return item + 1;
}

void belt_end(struct belt *belt)
{
    pthread_mutex_lock(&belt->lock);
    belt->filled += !belt->refused;
    belt->ended = true;
    pthread_cond_signal(&belt->changed);
    pthread_mutex_unlock(&belt->lock);
}

/* Hands back the taker's batch, and waits for a full one. */
static bool belt_fetch(struct belt *belt)
{
    pthread_mutex_lock(&belt->lock);
    belt->taken += belt->holding;
    pthread_cond_signal(&belt->changed);
    while (belt->taken == belt->filled && !belt->ended)
        pthread_cond_wait(&belt->changed, &belt->lock);
    belt->holding = belt->taken < belt->filled;
    pthread_mutex_unlock(&belt->lock);
    if (belt->holding)
        belt->rest = buffer_bytes(&belt->batches[belt->taken % BELT_BATCHES].items);
    return belt->holding;
}

const void *belt_take(struct belt *belt)
{
    while (belt->rest.size == 0)
        if (!belt_fetch(belt))
            return NULL;
    const uint64_t *item = (const uint64_t *)belt->rest.data;
    belt->rest.data += *item;
    belt->rest.size -= *item;
    return item + 1;
}

void belt_refuse(struct belt *belt)
{
    pthread_mutex_lock(&belt->lock);
    belt->refused = true;
    pthread_cond_signal(&belt->changed);
    pthread_mutex_unlock(&belt->lock);
}
