/* A copy of the ranges that were open in a pool at one instant. The client goes on meanwhile, so an
 * entry that was written after the tick `before` is left for the next copy. */
#pragma once

#include "proto/base/array.h"
#include "proto/base/buffer.h"
#include "proto/pool.h"

/* It has no padding, so two can be compared as bytes. */
struct pool_open_range {
    uint64_t tick;
    uint64_t tag;
    uint64_t text;   /* where its name is in `texts` */
    uint32_t length; /* of that; 0 if the tag gives a listed name */
    uint32_t depth;
};

typedef ARRAY_OF(struct pool_open_range) open_range_array;

/* A zeroed one is empty. */
struct pool_open_ranges {
    open_range_array all;
    struct buffer texts;
};

/* These add one entry of a stack, and all of the extension's. They give 0, -EBADMSG or -ENOMEM. */
int open_ranges_capture(struct pool_open_ranges *open, const struct pool_open *entry,
                        unsigned depth, uint64_t before);
int open_ranges_capture_wide(struct pool_open_ranges *open, const struct pool_extension *extension,
                             uint64_t before);

/* Puts each range before those that it lies in. */
void open_ranges_sort_inner_first(struct pool_open_ranges *open);

void open_ranges_clear(struct pool_open_ranges *open);
void open_ranges_deinit(struct pool_open_ranges *open);

/* Not ended by a NUL. */
static inline const char *open_range_text(const struct pool_open_ranges *open,
                                          const struct pool_open_range *range)
{
    return range->length > 0 ? (const char *)open->texts.data + range->text : NULL;
}
