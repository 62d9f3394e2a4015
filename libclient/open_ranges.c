#include "libclient/open_ranges.h"

static unsigned chunks_for(size_t length)
{
    return (length + POOL_CHUNK_BYTES - 1) / POOL_CHUNK_BYTES;
}

uint32_t open_ranges_store_text(struct open_ranges *ranges, struct pool *pool, const char *text,
                                size_t length)
{
    int chunk = BITMAP_TAKE(&ranges->chunks_taken, chunks_for(length));
    if (chunk < 0)
        return 0;
    memcpy(pool_extension(pool)->chunks + (size_t)chunk * POOL_CHUNK_BYTES, text, length);
    return pool_text(chunk, length);
}

void open_ranges_free_text(struct open_ranges *ranges, uint32_t text)
{
    if (text != 0)
        BITMAP_RETURN(&ranges->chunks_taken, pool_text_chunk(text),
                      chunks_for(pool_text_length(text)));
}
