#include "daemon/storage/trim.h"

#include <fcntl.h>

#include "daemon/storage/free_space.h"
#include "daemon/storage/reel_part.h"
#include "proto/base/text.h"

static void draft_remove(struct trim_draft *draft, const struct store *store,
                         const struct run_key *key)
{
    (void)unlinkat(store->fd, store_part_path(key).text, 0);
    fd_close(&draft->fd);
}

/* The draft may use the room that is kept free, since it is about to give back more. */
static int trim_write_draft(struct trim *trim, const struct store *store,
                            const struct reel_source *source, struct reel_entry entry)
{
    CLEANUP(reel_sink_deinit) struct reel_sink sink = REEL_SINK_NONE;
    struct header_record header = reel_part_header(source, entry, trim->margin_ns, trim->now);
    int64_t kept = source->size - entry.offset;
    header.dropped_bytes += entry.offset - source->lead_size;

    int r = free_space_check(source->fd, 0, 0, kept);
    if (r < 0)
        return r;
    sink.fd = store_open_at(store, store_part_path(&trim->key), O_RDWR | O_CREAT | O_TRUNC);
    if (sink.fd < 0)
        return sink.fd;
    reel_sink_begin_part(&sink, &header, source, entry);
    r = reel_sink_flush(&sink) ?: file_copy(sink.fd, sink.size, source->fd, entry.offset, kept);
    if (r < 0 || fdatasync(sink.fd) < 0)
        return r ?: -errno;
    trim->draft = (struct trim_draft){fd_take(&sink.fd), sink.size + kept, source->size};
    trim->held_from = header.start;
    return 0;
}

void trim_prepare(struct disk_job *job, const struct store *store)
{
    struct trim *trim = (struct trim *)job;
    CLEANUP(reel_source_close) struct reel_source source = REEL_SOURCE_NONE;
    trim->draft.fd = -1;
    trim->error = reel_source_open(&source, store, &trim->key, trim->size);
    if (trim->error == 0 && trim->id && !text_equal(source.header->id, trim->id))
        trim->error = -ESTALE;
    if (trim->error < 0)
        return;

    struct reel_entry entry = source.first;
    if (trim->keep_from > entry.clock.time)
        entry = reel_entry_at_time(&source, trim->keep_from - trim->margin_ns);
    if (source.size - entry.offset > trim->keep_bytes)
        entry = reel_entry_at_offset(&source, source.size - trim->keep_bytes);
    trim->held_from = source.header->start;
    if (entry.clock.time > source.first.clock.time &&
        (trim->error = trim_write_draft(trim, store, &source, entry)) < 0)
        draft_remove(&trim->draft, store, &trim->key);
}

void trim_abandon(struct disk_job *job, const struct store *store)
{
    struct trim *trim = (struct trim *)job;
    draft_remove(&trim->draft, store, &trim->key);
}

int trim_install(struct trim_draft *draft, const struct store *store, const struct run_key *key,
                 struct reel_files *files)
{
    int64_t gained = files->size - draft->copied;
    int r = gained < 0 || files->spool_size > 0
                ? -ESTALE
                : file_copy(draft->fd, draft->size, files->fd, draft->copied, gained);
    if (r < 0 || (r = store_install_part(store, key)) < 0) {
        draft_remove(draft, store, key);
        return r;
    }
    fd_close(&files->fd);
    files->fd = fd_take(&draft->fd);
    files->size = draft->size + gained;
    return 0;
}
