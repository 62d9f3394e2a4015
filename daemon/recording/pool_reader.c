#include "daemon/recording/pool_reader.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>

int pool_map(int fd, const struct pool_offer *offer, struct pool **pool, struct buffer *why)
{
    if (offer->version != POOL_VERSION)
        return FAIL(why, -EPROTONOSUPPORT,
                    "this daemon reads pool version %d, not %jd; upgrade the gpureel service",
                    POOL_VERSION, (intmax_t)offer->version);

    /* The seals come first: only a memfd has them, and any other file might block in fstat. Huge
     * pages can fault for want of memory, so they are refused with the rest. */
    struct stat status;
    struct statfs system;
    int seals = fd < 0 ? -1 : fcntl(fd, F_GET_SEALS);
    if (seals < 0 || !(seals & F_SEAL_SHRINK) || fstat(fd, &status) < 0 ||
        status.st_size < (off_t)sizeof(struct pool) || fstatfs(fd, &system) < 0 ||
        system.f_type != TMPFS_MAGIC || offer->token == 0)
        return FAIL(
            why, -EINVAL,
            "a pool needs a token and a memfd of %zu bytes that is sealed against shrinking",
            sizeof(struct pool));

    void *memory = mmap(NULL, sizeof(struct pool), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return FAIL(why, -EIO, "cannot map the pool: %s", strerror(errno));
    (void)madvise(memory, sizeof(struct pool), MADV_DONTDUMP);
    *pool = memory;
    return 0;
}

void pool_unmap(struct pool *pool)
{
    if (pool)
        munmap(pool, sizeof(*pool));
}

/* The reel may be ahead of what a killed daemon released, but never truly behind it. */
static void ring_cursor_catch_up(struct ring_cursor *cursor, const struct pool_ring *ring)
{
    uint64_t released = atomic_load(&ring->released);
    if (released > cursor->read)
        *cursor = (struct ring_cursor){released, released, released};
}

void pool_reader_attach(struct pool_reader *reader, struct pool *pool,
                        const struct pool_offer *offer, int64_t offset)
{
    if (!reader->pool)
        ticks_init(&reader->ticks, offer, offset);
    pool_unmap(reader->pool);
    reader->pool = pool;
    reader->requests_read = MAX(reader->requests_read, atomic_load(&pool->requests_released));
    for (size_t i = 0; i < reader->rings.count; i++)
        ring_cursor_catch_up(&reader->rings.items[i], &pool->rings[i]);
    pool_reader_checkpoint(reader);
}

void pool_reader_deinit(struct pool_reader *reader)
{
    pool_unmap(reader->pool);
    ARRAY_FREE(&reader->turns);
    ARRAY_FREE(&reader->rings);
    ARRAY_FREE(&reader->open);
    ARRAY_FREE(&reader->open_described);
    *reader = (struct pool_reader){.dropped = reader->dropped};
}

int pool_reader_next_request(struct pool_reader *reader, int64_t *time, bool *recording)
{
    const struct pool *pool = reader->pool;
    uint64_t waiting = atomic_load(&pool->requests_written) - reader->requests_read;
    if (waiting == 0)
        return 0;
    if (waiting > POOL_REQUESTS)
        return -EBADMSG;

    uint64_t request =
        __atomic_load_n(&pool->requests[reader->requests_read++ % POOL_REQUESTS], __ATOMIC_RELAXED);
    uint64_t tick = request >> 1;
    if (tick > reader->ticks.anchors[reader->ticks.count - 1].tick)
        ticks_advance(&reader->ticks);
    *time = turns_add(&reader->turns, tick, ticks_to_time(&reader->ticks, tick));
    *recording = request & 1;
    reader->cursor_stale = true;
    return 1;
}

bool pool_reader_has_request_under_way(const struct pool_reader *reader)
{
    return atomic_load(&reader->pool->requests_begun) != reader->requests_read;
}

void pool_reader_publish(struct pool_reader *reader, enum pool_state state, bool locked, bool quiet)
{
    struct pool *pool = reader->pool;
    atomic_store(&pool->quiet_since, quiet ? ticks_now(&reader->ticks) : POOL_NEVER_QUIET);
    atomic_store(&pool->locked, locked);
    atomic_store(&pool->state, state);
    atomic_store(&pool->requests_applied, reader->requests_read);
}

bool pool_reader_is_filling(const struct pool_reader *reader)
{
    struct pool *pool = reader->pool;
    if (reader->requests_read - reader->requests_framed > POOL_REQUESTS / 4)
        return true;

    uint32_t used = atomic_load(&pool->rings_used);
    for (unsigned i = 0; i < MIN(used, POOL_RINGS); i++) {
        uint64_t written = pool_position_written(atomic_load(&pool->rings[i].position));
        uint64_t read = i < reader->rings.count ? reader->rings.items[i].read : 0;
        if (written - read > pool_ring_span(pool, i).mask / POOL_FILLING_PART)
            return true;
    }
    return false;
}

/* An entry that was written after `before` may have replaced one that we meant to read. */
static int pool_reader_capture_open(struct pool_reader *reader, const struct pool_open *entry,
                                    unsigned depth, uint64_t before)
{
    struct open_range range = {.tag = atomic_load(&entry->tag), .depth = depth};
    range.tick = atomic_load(&entry->start);
    return range.tag != 0 && range.tick <= before ? ARRAY_PUSH(&reader->open, range) : 0;
}

static int pool_reader_capture_ring(struct pool_reader *reader, unsigned index, uint64_t before)
{
    const struct pool_ring *ring = &reader->pool->rings[index];
    if (index == reader->rings.count) {
        if (ARRAY_PUSH(&reader->rings, (struct ring_cursor){0}) < 0)
            return -ENOMEM;
        ring_cursor_catch_up(&reader->rings.items[index], ring);
    }

    struct ring_cursor *cursor = &reader->rings.items[index];
    uint64_t position = atomic_load(&ring->position);
    uint64_t written = pool_position_written(position);
    if (written < cursor->read ||
        written - cursor->committed > pool_ring_span(reader->pool, index).mask + 1)
        return -EBADMSG;
    cursor->captured = written;

    int r = 0;
    for (unsigned level = 0; r == 0 && level < pool_position_depth(position); level++)
        r = pool_reader_capture_open(reader, &ring->stack[level], level + 1, before);
    return r;
}

int pool_reader_capture(struct pool_reader *reader)
{
    const struct pool *pool = reader->pool;
    uint64_t before = ticks_now(&reader->ticks);
    reader->in_flight = atomic_load(&pool->in_flight); /* first, so that no launch goes unseen */
    uint32_t rings = atomic_load(&pool->rings_used);
    uint32_t async = atomic_load(&pool->async_used);
    int r = rings > POOL_RINGS || async > POOL_ASYNC_MAX ? -EBADMSG : 0;

    /* Rings before async slots, and names last: then no range is both open and in a ring, and every
     * name that was seen has its text. */
    reader->open.count = 0;
    for (unsigned i = 0; r == 0 && i < rings; i++)
        r = pool_reader_capture_ring(reader, i, before);
    for (unsigned i = 0; r == 0 && i < async; i++)
        r = pool_reader_capture_open(reader, &pool->async[i], 0, before);
    uint32_t names = atomic_load(&pool->names_written);
    if (r < 0 || names > POOL_NAMES_MAX || names < reader->names_captured)
        return r < 0 ? r : -EBADMSG;
    uint32_t devices = atomic_load(&pool->devices_written);
    if (devices > POOL_DEVICES_MAX || devices < reader->devices_captured)
        return -EBADMSG;
    reader->names_captured = names;
    reader->devices_captured = devices;
    uint64_t now = ticks_advance(&reader->ticks);
    if (reader->turns.count > 0 && reader->turns.items[reader->turns.count - 1].tick > now)
        reader->turns.count = 0; /* the counter has started again, as it may after a suspend */

    int64_t dropped = (int64_t)(atomic_load(&pool->dropped) & (INT64_MAX >> 16));
    reader->cursor_stale |= dropped != reader->dropped;
    reader->dropped = dropped;
    return 0;
}

void pool_reader_commit(struct pool_reader *reader)
{
    for (size_t i = 0; i < reader->rings.count; i++) {
        struct ring_cursor *cursor = &reader->rings.items[i];
        cursor->committed = cursor->read;
        if (reader->pool)
            atomic_store(&reader->pool->rings[i].released, cursor->committed);
    }
    if (reader->pool && reader->requests_framed > atomic_load(&reader->pool->requests_released))
        atomic_store(&reader->pool->requests_released, reader->requests_framed);
}

void pool_reader_rewind(struct pool_reader *reader)
{
    ARRAY_FOREACH(cursor, &reader->rings)
        cursor->read = cursor->committed;
}

void pool_reader_checkpoint(struct pool_reader *reader)
{
    reader->names_described = reader->devices_described = 0;
    reader->open_stale = reader->cursor_stale = true;
}

int pool_reader_restore(struct pool_reader *reader, const struct cursor_record *cursor)
{
    struct column_reader rings = column_read(cursor->rings);
    reader->requests_read = reader->requests_framed = (uint64_t)cursor->requests;
    reader->dropped = cursor->dropped;
    reader->rings.count = 0;
    for (int64_t at; reader->rings.count < POOL_RINGS && column_next(&rings, &at);)
        if (ARRAY_PUSH(&reader->rings, (struct ring_cursor){at, at, at}) < 0)
            return -ENOMEM;
    return 0;
}
