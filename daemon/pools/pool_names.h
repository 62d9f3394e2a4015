/* Names that came with their events, because the pool does not list them, on their way into
 * records. They get new numbers in every frame, so the daemon keeps nothing of them but a count. */
#pragma once

#include "proto/records.h"

#define NAME_BATCH_RECENT 1024

/* A zeroed one is empty. Set `first` before adding a process's names. */
struct name_batch {
    int64_t first;       /* the number of the first name */
    struct buffer texts; /* each ends with a NUL */
    ARRAY_OF(uint32_t) starts;
    uint32_t recent[NAME_BATCH_RECENT]; /* by hash, a guess at a name's place in `starts` */
};

/* Gives the name's number. Want of memory shows when the batch is written. */
int64_t name_batch_add(struct name_batch *batch, const char *text, size_t length);

/* Writes the names if there are any, empties the batch, and raises `first` past them. */
void name_batch_write(struct name_batch *batch, struct buffer *out, int64_t process);

void name_batch_deinit(struct name_batch *batch);
