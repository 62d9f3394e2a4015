/* A reel that has been found and opened, but not yet read. */
#pragma once

#include <stdint.h>

#include "proto/base/array.h"

struct opened_reel {
    char *label;    /* for messages: NAME@RUN, or the path */
    int fd;         /* read-only, of a regular file; -1 for a folder's file that is not read */
    int64_t copied; /* its bytes, if the file is a copy in memory */

    /* Why the reel lacks its latest part if it has no stop, or NULL. For a file that is not read,
     * the whole warning. */
    char *shortfall;
};

typedef ARRAY_OF(struct opened_reel) opened_reels;
