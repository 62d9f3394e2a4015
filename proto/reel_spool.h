/* A live reel's spool: a file beside it with the latest short frames, which wait there to be folded
 * into one long one. Each begins with a "spool" record that says where in the reel it belongs. */
#pragma once

#include "proto/base/buffer.h"

/* After the reel's own name. */
#define REEL_SPOOL_SUFFIX ".spool"

/* The most that a spool's frames expand to, together. */
#define REEL_SPOOL_MAX (1 << 20)

/* A zeroed one is empty. */
struct reel_spool {
    int64_t offset;        /* the size of the reel that it continues */
    int64_t size;          /* of its intact frames */
    struct buffer records; /* theirs, without the "spool" records */
};

/* Reads up to the first frame that is torn or belongs elsewhere. Gives 0 or a negative errno. */
int reel_spool_read(struct reel_spool *spool, int fd);
void reel_spool_deinit(struct reel_spool *spool);
