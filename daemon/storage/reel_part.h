/* What it takes to make a new reel of the latest part of another: finding the checkpoint at which
 * that part begins, and writing the frames. All functions give negative errnos. */
#pragma once

#include "daemon/storage/store.h"
#include "proto/reel_file.h"

/* A frame that begins with a checkpoint. */
struct reel_entry {
    int64_t offset;
    struct clock_record clock;
};

/* Of a reel that is opened for reading. */
struct reel_source {
    int fd;
    int64_t size;                 /* no frame from here on is read */
    struct header_record *header; /* the first */
    struct reel_entry first;
    int64_t lead_size; /* of the first frame, if rolling has put that before the run's own */
};

#define REEL_SOURCE_NONE ((struct reel_source){.fd = -1})

/* Gives -EBADMSG if the reel has no checkpoint. Close `source` also on failure. */
int reel_source_open(struct reel_source *source, const struct store *store,
                     const struct run_key *key, int64_t size);
void reel_source_close(struct reel_source *source);

/* The last entry that is not later than `time`, or else the first. */
struct reel_entry reel_entry_at_time(const struct reel_source *source, int64_t time);

/* The first entry at or after `offset`, or else the last. */
struct reel_entry reel_entry_at_offset(const struct reel_source *source, int64_t offset);

/* The source's header, with the start of the part from `entry` on. That start is up to `margin_ns`
 * after the entry, so that each series has a sample before it. `now` is the part's end. */
struct header_record reel_part_header(const struct reel_source *source, struct reel_entry entry,
                                      int64_t margin_ns, int64_t now);

/* A reel that is being written. */
struct reel_sink {
    int fd;
    int64_t size;
    struct buffer records; /* of the next frame */
    struct write_scratch scratch;
};

#define REEL_SINK_NONE ((struct reel_sink){.fd = -1})

/* Writes `records` as a frame, and empties them. */
int reel_sink_flush(struct reel_sink *sink);
void reel_sink_deinit(struct reel_sink *sink);

/* Adds the records that open the part from `entry` on: `header`, and what the source's first frames
 * say of the whole run and no checkpoint repeats. */
void reel_sink_begin_part(struct reel_sink *sink, const struct header_record *header,
                          const struct reel_source *source, struct reel_entry entry);
