/* The open ranges that are on no thread's stack, in the pool's `opens`: begun ranges, and the
 * pushes that a stack cannot describe. Any thread may call these; none takes a lock. */
#pragma once

#include "libclient/bitmap.h"
#include "libclient/names.h"

/* A zeroed one is empty. Unlike the pool, it is out of reach of other processes. */
struct open_ranges {
    BITMAP(POOL_OPENS) taken;
    BITMAP(POOL_CHUNKS) chunks_taken;
    struct open_place {
        _Atomic uint64_t generation; /* odd while the range is open */
        uint64_t outer;              /* the caller's; see struct open_range */
        uint32_t text;               /* as in the pool */
    } places[POOL_OPENS];
};

struct open_range {
    struct name name;
    uint32_t thread, depth;
    uint64_t outer; /* kept for the caller: the handle of the push that this one lies in */
    uint64_t start; /* set by open_ranges_end */
    uint32_t text;  /* also set by open_ranges_end */
};

/* Gives the pool_text() of a copy in the pool's chunks, or 0 if there is no room. */
uint32_t open_ranges_store_text(struct open_ranges *ranges, struct pool *pool, const char *text,
                                size_t length);

/* Takes such a number, which may be 0. */
void open_ranges_free_text(struct open_ranges *ranges, uint32_t text);

/* Opens a range now. Gives a handle that is not 0, or 0 if there is no room. */
static inline uint64_t open_ranges_begin(struct open_ranges *ranges, struct pool *pool, bool cycles,
                                         const struct open_range *range)
{
    uint32_t text = range->name.listed ? 0
                                       : open_ranges_store_text(ranges, pool, range->name.text,
                                                                range->name.length);
    int number = range->name.listed || text != 0 ? BITMAP_TAKE(&ranges->taken, 1) : -1;
    if (number < 0) {
        open_ranges_free_text(ranges, text);
        return 0;
    }

    struct pool_extension *extension = pool_extension(pool);
    struct pool_wide_open *open = &extension->opens[number];
    struct open_place *place = &ranges->places[number];
    uint64_t generation = place->generation + 1;
    pool_raise(&extension->opens_used, number + 1);
    place->outer = range->outer;
    place->text = text;
    atomic_store_explicit(&open->depth, range->depth, memory_order_relaxed);
    atomic_store_explicit(&open->text, text, memory_order_relaxed);
    atomic_store_explicit(&open->range.start, pool_tick(cycles), memory_order_relaxed);
    atomic_store_explicit(&open->range.tag,
                          pool_tag(range->thread, generation / 2, range->name.number),
                          memory_order_release);
    atomic_store_explicit(&place->generation, generation, memory_order_release);
    return generation * POOL_OPENS + number;
}

static inline bool open_ranges_hold(const struct open_ranges *ranges, uint64_t handle)
{
    return ranges->places[handle % POOL_OPENS].generation == handle / POOL_OPENS;
}

/* Ends a range and fills in `range`; false for any number but an open range's handle. The caller
 * frees the range's `text`. */
static inline bool open_ranges_end(struct open_ranges *ranges, struct pool *pool, uint64_t handle,
                                   struct open_range *range)
{
    unsigned number = handle % POOL_OPENS;
    uint64_t generation = handle / POOL_OPENS;
    struct open_place *place = &ranges->places[number];
    if (generation % 2 == 0 ||
        !atomic_compare_exchange_strong(&place->generation, &generation, generation + 1))
        return false;

    struct pool_extension *extension = pool_extension(pool);
    struct pool_wide_open *open = &extension->opens[number];
    uint64_t tag = open->range.tag;
    *range = (struct open_range){
        .name = {.text = extension->chunks + pool_text_chunk(place->text) * POOL_CHUNK_BYTES,
                 .length = pool_text_length(place->text),
                 .number = pool_tag_name(tag),
                 .listed = place->text == 0},
        .thread = pool_tag_thread(tag),
        .depth = open->depth,
        .outer = place->outer,
        .start = open->range.start,
        .text = place->text,
    };
    atomic_store_explicit(&open->range.tag, 0, memory_order_release);
    BITMAP_RETURN(&ranges->taken, number, 1);
    return true;
}
