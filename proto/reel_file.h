/* A reel on disk: zstd frames with checksums, each holding whole records. */
#pragma once

#include <zstd.h>

#include "proto/base/clock.h"
#include "proto/records.h"

/* The most that a frame may expand to. */
#define REEL_FRAME_MAX (64 << 20)

/* Data that is written this long after its time is late. */
#define REEL_LATE_NS (30 * NS_PER_S)

/* Whether a frame holds a record that affects another part of the run, such as a late range, and
 * that no later checkpoint repeats. A reader of a window must not skip such a frame. The next
 * checkpoints' "revised" record then has that frame's time. */
bool reel_records_revise(struct bytes records, int64_t now);

/* These are zstd's levels. */
enum frame_effort {
    FRAME_QUICK = -1000, /* next to no compression, for a frame that is not kept */
    FRAME_DENSE = 1,
};

/* Replaces the contents of `frame` with `records`, compressed. Gives 0, -EMSGSIZE or -ENOMEM. */
int reel_frame_encode(ZSTD_CCtx *context, struct bytes records, enum frame_effort effort,
                      struct buffer *frame);

/* Reads through pread, so readers can share a descriptor. After the end it can be called again, and
 * then finds what a live reel has gained. */
struct reel_reader {
    int fd;                   /* borrowed */
    int64_t frame_offset;     /* of the frame that `record` came from */
    int64_t intact_end;       /* of the last whole frame; any bytes after it are torn or damaged */
    int64_t damaged_bytes;    /* skipped between whole frames */
    int64_t oversized_frames; /* refused for REEL_FRAME_MAX */
    int64_t bad_frames;       /* whole, but holding something that is not records */
    struct parsed record;
    const struct schema *const *wanted; /* if set, records of other types may be passed over */

    ZSTD_DCtx *context;
    struct buffer window, frame;
    int64_t window_offset, oversized_offset;
    struct bytes rest;
};

/* Reading starts at the first whole frame at or after `offset`. */
void reel_reader_init(struct reel_reader *reader, int fd, int64_t offset);
void reel_reader_deinit(struct reel_reader *reader);

/* Parses the next intact record into `reader->record` and gives 1; 0 at the end; or a negative
 * errno if the file cannot be read. */
int reel_reader_next(struct reel_reader *reader);

/* The two steps of reel_reader_next. The first gives 1 with the next whole frame's records in
 * `rest`, and the second gives 1 with the next of those in `record`. */
int reel_reader_next_frame(struct reel_reader *reader);
int reel_reader_next_in_frame(struct reel_reader *reader);

/* A live reel's spool is a file beside it, named with this suffix. The latest short frames wait
 * there to be joined into one long frame. Each begins with a "spool" record that says where in the
 * reel it belongs. */
#define REEL_SPOOL_SUFFIX ".spool"

/* The most that a spool's frames expand to, together. */
#define REEL_SPOOL_MAX (1 << 20)

/* A zeroed spool is empty. */
struct reel_spool {
    int64_t offset;        /* the size of the reel that it continues */
    int64_t size;          /* of its intact frames */
    struct buffer records; /* theirs, without the "spool" records */
};

/* Reads up to the first frame that is torn or belongs elsewhere. Gives 0 or a negative errno. */
int reel_spool_read(struct reel_spool *spool, int fd);
void reel_spool_deinit(struct reel_spool *spool);
