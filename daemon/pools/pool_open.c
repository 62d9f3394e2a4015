#include "daemon/pools/pool_open.h"

#include <errno.h>

#include "proto/base/text.h"

/* Names that are not UTF-8 grow by being escaped. Once the texts take this much, such a name is cut
 * to its size in the pool, so only a pool whose entries share their texts can pass the maximum. */
#define TEXTS_GROWTH_BYTES (7 << 20)
#define TEXTS_BYTES_MAX (24 << 20)

int open_ranges_capture(struct pool_open_ranges *open, const struct pool_open *entry,
                        unsigned depth, uint64_t before)
{
    struct pool_open_range range = {.tag = atomic_load(&entry->tag), .depth = depth};
    range.tick = atomic_load(&entry->start);
    return range.tag != 0 && range.tick <= before ? ARRAY_PUSH(&open->all, range) : 0;
}

static int open_ranges_capture_entry(struct pool_open_ranges *open,
                                     const struct pool_extension *extension,
                                     const struct pool_wide_open *entry, uint64_t before)
{
    struct pool_open_range range = {.tag = atomic_load(&entry->range.tag)};
    if (range.tag == 0)
        return 0;
    range.tick = atomic_load(&entry->range.start);
    range.depth = atomic_load(&entry->depth);
    uint32_t text = atomic_load(&entry->text);
    size_t start = pool_text_chunk(text) * POOL_CHUNK_BYTES, length = pool_text_length(text);
    if (length > POOL_TEXT_MAX || start + length > sizeof(extension->chunks))
        return -EBADMSG;

    /* What was read belongs to one range if its entry is still the same afterwards. */
    uint64_t name[POOL_TEXT_MAX / sizeof(uint64_t)];
    const uint64_t *words = (const uint64_t *)(extension->chunks + start);
    for (size_t i = 0; i * sizeof(*name) < length; i++)
        name[i] = __atomic_load_n(&words[i], __ATOMIC_ACQUIRE);
    if (range.tick > before || atomic_load(&entry->range.tag) != range.tag ||
        atomic_load(&entry->range.start) != range.tick)
        return 0;

    if (length > 0) {
        range.text = open->texts.size;
        text_append_valid(&open->texts, (const char *)name, length);
        range.length = (uint32_t)(open->texts.size - range.text);
        if (range.text > TEXTS_GROWTH_BYTES && range.length > length) {
            range.length = text_cut(open_range_text(open, &range), range.length, length);
            open->texts.size = range.text + range.length;
        }
    }
    if (open->texts.size > TEXTS_BYTES_MAX)
        return -EBADMSG;
    return open->texts.failed ? -ENOMEM : ARRAY_PUSH(&open->all, range);
}

int open_ranges_capture_wide(struct pool_open_ranges *open, const struct pool_extension *extension,
                             uint64_t before)
{
    uint32_t used = atomic_load(&extension->opens_used);
    int r = used > POOL_OPENS ? -EBADMSG : 0;
    for (uint32_t i = 0; r == 0 && i < used; i++)
        r = open_ranges_capture_entry(open, extension, &extension->opens[i], before);
    return r;
}

static int open_range_compare_inner_first(const void *left, const void *right)
{
    const struct pool_open_range *a = left, *b = right;
    return ORDER(b->depth, a->depth) ?: ORDER(b->tick, a->tick);
}

void open_ranges_sort_inner_first(struct pool_open_ranges *open)
{
    ARRAY_SORT(&open->all, open_range_compare_inner_first);
}

void open_ranges_clear(struct pool_open_ranges *open)
{
    open->all.count = 0;
    buffer_clear(&open->texts);
}

void open_ranges_deinit(struct pool_open_ranges *open)
{
    ARRAY_FREE(&open->all);
    buffer_deinit(&open->texts);
}
