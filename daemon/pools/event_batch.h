/* One process's events, on their way from its pool's rings into the records of a frame. */
#pragma once

#include "daemon/pools/ticks.h"
#include "daemon/record_rows.h"
#include "proto/pool.h"

#define BATCH_RECENT_NAMES 1024
#define EVENT_KINDS (POOL_SPAN + 1)

/* The record for each kind of event; NULL for a kind that is not written as rows. */
extern const struct schema *const event_schemas[EVENT_KINDS];

/* A zeroed batch is empty. Its memory is kept from one use to the next. */
struct event_batch {
    struct record_rows events[EVENT_KINDS]; /* by enum pool_event_kind */
    struct record_rows weights;
    struct record_rows scratch; /* for the "open" and "cursor" records */

    /* Names that came with their events, because the pool does not list them. They get new numbers
     * in every frame, so the daemon keeps nothing of them but a count. */
    int64_t first_name;  /* the number of the first; set it before adding a process's names */
    struct buffer texts; /* each ends with a NUL */
    ARRAY_OF(uint32_t) starts;
    uint32_t recent[BATCH_RECENT_NAMES]; /* by hash, a guess at a name's place in `starts` */
};

/* Ticks whose ranges need no checks one by one: time runs evenly, and all of it is recorded. */
struct plain_stretch {
    uint64_t from;
    struct anchor end;
    uint32_t names; /* how many the pool lists */
};

/* Adds up to `most` slots from `first` on, for as long as they are ranges that lie in the stretch,
 * and gives how many. Nearly all events of a busy thread go this way. */
size_t event_batch_add_plain(struct event_batch *batch, const struct plain_stretch *stretch,
                             struct pool_span span, uint64_t first, size_t most);

/* Gives the name's number. A failed allocation shows when the names are written. */
int64_t event_batch_add_name(struct event_batch *batch, const char *text, size_t length);

/* Writes and forgets the names, and raises `first_name` past them. */
void event_batch_write_names(struct event_batch *batch, struct buffer *out, int64_t process);

/* Writes and forgets the events. Write their names first. */
void event_batch_write_events(struct event_batch *batch, struct buffer *out, int64_t process);

void event_batch_deinit(struct event_batch *batch);
