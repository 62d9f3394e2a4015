/* One metric of one GPU: which source serves it, and what the daemon has been told. */
#pragma once

#include "daemon/sampler/outbox.h"
#include "daemon/sampler/reading.h"

struct process_series {
    int64_t pid;
    char name[32];
    struct series_buffer *buffered;
    bool listed;
};

struct metric_channel {
    struct outbox *outbox;
    const char *gpu;
    enum metric metric;
    bool expected; /* the daemon is told of it even if no source offers it */

    const struct feed *server; /* NULL while none can serve it */
    struct series_record *described;
    struct series_buffer *buffered;
    int64_t last_time;
    ARRAY_OF(struct process_series) processes;
    struct reason lacking; /* for when no source offers it */
};

/* Picks the server, and describes the series if anything about it has changed. */
void channel_choose(struct metric_channel *channel, const feed_array *feeds, int64_t wanted_ns);

/* Sends on the server's new values. With `unbroken`, its previous read was recorded too. */
void channel_record(struct metric_channel *channel, const struct reading *reading, bool unbroken);

/* Notes a gap for what a buffer held when it failed, if another source serves in its place. */
void channel_lose_buffer(struct metric_channel *channel, const struct feed *feed);

/* Ends all its series, and frees what it holds. */
void channel_end(struct metric_channel *channel);

/* Ends the series of the processes that are not `listed`: between reads, all of them. */
void channel_end_processes(struct metric_channel *channel);
