#include "daemon/storage/reel_part.h"

#include <fcntl.h>
#include <sys/stat.h>

/* How far into a reel the records about the whole run are looked for, and how many bytes of them
 * are carried over. */
#define LASTING_SEARCH_BYTES (16 << 10)
#define LASTING_BYTES_MAX (16 << 10)

static bool reader_take(struct reel_reader *reader, const struct schema *schema, void *record)
{
    return reel_reader_next_in_frame(reader) > 0 && codec_is(&reader->record, schema) &&
           codec_decode(&reader->record, schema, record) == 0;
}

/* Finds the first entry between two offsets. If `header` is not NULL, it gets a clone. */
static bool reader_find_entry(struct reel_reader *reader, int64_t from, int64_t to,
                              struct reel_entry *entry, struct header_record **header)
{
    reader->intact_end = from;
    while (reel_reader_next_frame(reader) > 0 && reader->frame_offset < to) {
        struct header_record read;
        if (!reader_take(reader, &header_schema, &read))
            continue;
        if (header && !*header)
            *header = codec_clone(&header_schema, &read);
        entry->offset = reader->frame_offset;
        if (reader_take(reader, &clock_schema, &entry->clock))
            return true;
    }
    return false;
}

int reel_source_open(struct reel_source *source, const struct store *store,
                     const struct run_key *key, int64_t size)
{
    *source = (struct reel_source){.fd = store_open_reel(store, key, O_RDONLY), .size = size};
    if (source->fd < 0)
        return source->fd;

    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    reel_reader_init(&reader, source->fd, 0);
    if (!reader_find_entry(&reader, 0, size, &source->first, &source->header))
        return -EBADMSG;
    if (!source->header)
        return -ENOMEM;
    source->lead_size = source->header->dropped_bytes ? reader.intact_end : 0;
    return 0;
}

void reel_source_close(struct reel_source *source)
{
    fd_close(&source->fd);
    codec_free(TAKE(source->header));
}

struct reel_entry reel_entry_at_time(const struct reel_source *source, int64_t time)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    struct reel_entry best = source->first, found;
    reel_reader_init(&reader, source->fd, 0);
    for (int64_t low = best.offset + 1, high = source->size; low < high;) {
        int64_t middle = low + (high - low) / 2;
        if (reader_find_entry(&reader, middle, high, &found, NULL) && found.clock.time <= time) {
            best = found;
            low = found.offset + 1;
        } else {
            high = middle;
        }
    }
    return best;
}

struct reel_entry reel_entry_at_offset(const struct reel_source *source, int64_t offset)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    struct reel_entry found;
    reel_reader_init(&reader, source->fd, 0);
    return reader_find_entry(&reader, offset, source->size, &found, NULL)
               ? found
               : reel_entry_at_time(source, TIME_NEVER);
}

struct header_record reel_part_header(const struct reel_source *source, struct reel_entry entry,
                                      int64_t margin_ns, int64_t now)
{
    struct header_record header = *source->header;
    int64_t start = entry.clock.time + MIN(margin_ns, MAX(now - entry.clock.time, 0) / 2);
    if (entry.clock.time > source->first.clock.time && start > header.start) {
        header.dropped_ns += start - header.start;
        header.start = start;
        header.start_unix_ns = start + (entry.clock.unix_ns - entry.clock.time);
    }
    return header;
}

int reel_sink_flush(struct reel_sink *sink)
{
    const struct buffer *frame = &sink->scratch.frame;
    int r = write_scratch_encode(&sink->scratch, &sink->records, FRAME_DENSE)
                ?: file_write(sink->fd, frame, sink->size);
    if (r == 0)
        sink->size += (int64_t)frame->size;
    buffer_clear(&sink->records);
    return r;
}

void reel_sink_deinit(struct reel_sink *sink)
{
    fd_close(&sink->fd);
    buffer_deinit(&sink->records);
    write_scratch_deinit(&sink->scratch);
}

void reel_sink_begin_part(struct reel_sink *sink, const struct header_record *header,
                          const struct reel_source *source, struct reel_entry entry)
{
    static const struct schema *const lasting[] = {&warning_schema, &trace_schema, &refusal_schema,
                                                   NULL};
    struct buffer *out = &sink->records;
    codec_encode(out, &header_schema, header);
    codec_encode(out, &clock_schema, &entry.clock);

    /* No other checkpoint has this time, so a reader never skips the one that follows. */
    codec_encode(out, &revised_schema, &(struct progress_record){1});

    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    size_t begun = out->size;
    reel_reader_init(&reader, source->fd, 0);
    while (reader.intact_end < MIN(entry.offset, LASTING_SEARCH_BYTES) &&
           reel_reader_next_frame(&reader) > 0) {
        for (codec_skip_others(&reader.rest, lasting); reader.rest.size > 0;
             codec_skip_others(&reader.rest, lasting)) {
            const uint8_t *record = reader.rest.data;
            if (reel_reader_next_in_frame(&reader) <= 0)
                break;
            size_t size = (size_t)(reader.rest.data - record);
            if (!out->failed && out->size - begun + size <= LASTING_BYTES_MAX &&
                !memmem(out->data, out->size, record, size))
                buffer_append(out, record, size);
        }
    }
}
