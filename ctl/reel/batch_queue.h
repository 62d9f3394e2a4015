/* Carries items of any size from one thread to another, in order and in batches, so that the two
 * rarely meet. Its memory is bounded by a few of the largest item. */
#pragma once

#include <pthread.h>

#include "proto/base/buffer.h"

#define BATCH_QUEUE_BATCHES 4
#define CACHE_LINE 64

/* A reel smaller than this is read sooner than a second thread would pay for itself. */
#define BATCH_QUEUE_REEL_MIN (4 << 20)

struct batch_queue {
    pthread_t thread;

    /* Batches from `taken` up to `filled` are the taker's, and the rest the giver's. */
    pthread_mutex_t lock;
    pthread_cond_t changed;
    size_t taken, filled;
    bool ended, refused;
    struct batch_queue_batch {
        _Alignas(CACHE_LINE) struct buffer items;
    } batches[BATCH_QUEUE_BATCHES];

    _Alignas(CACHE_LINE) bool holding; /* the taker has batch `taken`, and `rest` of it to go */
    struct bytes rest;
};

/* Starts the thread, which may be either side. False if there is none to be had. */
bool batch_queue_start(struct batch_queue *queue, void *(*run)(void *context), void *context);

/* Waits for the thread, which batch_queue_end or batch_queue_refuse has told to finish. */
void batch_queue_join(struct batch_queue *queue);

/* For the giver. Room for one more item, aligned for 64-bit numbers; NULL if memory ran out or the
 * taker wants no more. */
void *batch_queue_give(struct batch_queue *queue, size_t size);
void batch_queue_end(struct batch_queue *queue);

/* For the taker. The next item, which lasts until the next call; NULL after the last. */
const void *batch_queue_take(struct batch_queue *queue);
void batch_queue_refuse(struct batch_queue *queue);
