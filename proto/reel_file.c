#include "proto/reel_file.h"

#include "proto/column.h"

#define READ_SIZE (256 << 10)
#define FRAME_HEADER_MAX 18
#define FRAME_STORED_MAX ZSTD_COMPRESSBOUND(REEL_FRAME_MAX)

static const uint8_t frame_magic[] = {0x28, 0xb5, 0x2f, 0xfd};

/* Whether any of the first rows began before `time`. Without durations, they begin as they end. */
static bool rows_begin_before(struct bytes ends, struct bytes durations, size_t rows, int64_t time)
{
    struct column_reader times = column_read(ends), lengths = column_read(durations);
    for (int64_t end, length = 0; rows-- > 0 && column_next(&times, &end);) {
        column_next(&lengths, &length);
        if (end < time || end - time < length)
            return true;
    }
    return false;
}

/* Ranges and numbers are written late only in a backlog, so their first row is enough to check. */
static bool record_revises(struct parsed *parsed, int64_t late)
{
    union {
        struct series_record series;
        struct process_record process;
        struct gap_record gap;
        struct ranges_record ranges;
        struct numbers_record numbers;
        struct kernels_record kernels;
        struct calls_record calls;
        struct progress_record progress;
    } as;
#define IS(type, member)                                                                           \
    (codec_is(parsed, &type##_schema) && codec_decode(parsed, &member##_schema, &as) == 0)
    struct bytes none = {0};
    if (IS(ranges, ranges))
        return rows_begin_before(as.ranges.ends, none, 1, late);
    if (IS(values, values) || IS(counts, values))
        return rows_begin_before(as.numbers.times, none, 1, late);
    if (IS(kernels, kernels) || IS(copies, kernels) || IS(spans, kernels))
        return rows_begin_before(as.kernels.launches, none, RECORD_ROWS_MAX, late);
    if (IS(calls, calls))
        return rows_begin_before(as.calls.ends, as.calls.durations, RECORD_ROWS_MAX, late);
    if (IS(mark, progress) || IS(event, progress) || IS(state, progress) || IS(stacks, progress))
        return as.progress.time < late;
    if (IS(series, series))
        return as.series.until;
    if (IS(process, process))
        return as.process.left;
    if (IS(gap, gap))
        return !as.gap.gpu;
#undef IS
    return codec_is(parsed, &warning_schema) || codec_is(parsed, &shared_schema) ||
           codec_is(parsed, &trace_schema) || codec_is(parsed, &refusal_schema);
}

bool reel_records_revise(struct bytes records, int64_t now)
{
    static const struct schema *const revising[] = {
        &series_schema, &ranges_schema,  &values_schema, &counts_schema,  &kernels_schema,
        &copies_schema, &spans_schema,   &calls_schema,  &mark_schema,    &event_schema,
        &state_schema,  &process_schema, &gap_schema,    &warning_schema, &shared_schema,
        &trace_schema,  &refusal_schema, &header_schema, &stacks_schema,  NULL};

    /* A `series` record revises only if it has the key `until`. A checkpoint has hundreds that do
     * not, so they are parsed only if that key's bytes occur. */
    bool may_end_series = records.size > 0 && memmem(records.data, records.size, "\xa5until", 6);
    const struct schema *const *wanted = may_end_series ? revising : revising + 1;
    CLEANUP(parsed_deinit) struct parsed parsed = {0};
    int repeated_states = 0; /* a checkpoint repeats the latest state, however old */
    for (codec_skip_others(&records, wanted); records.size > 0;
         codec_skip_others(&records, wanted)) {
        if (codec_parse(&parsed, &records) < 0)
            return true;
        repeated_states += codec_is(&parsed, &header_schema);
        if (record_revises(&parsed, now - REEL_LATE_NS) &&
            !(codec_is(&parsed, &state_schema) && repeated_states-- > 0))
            return true;
    }
    return false;
}

int reel_frame_encode(ZSTD_CCtx *context, struct bytes records, enum frame_effort effort,
                      struct buffer *frame)
{
    if (records.size > REEL_FRAME_MAX)
        return -EMSGSIZE;

    size_t room = ZSTD_compressBound(records.size);
    buffer_clear(frame);
    if (!buffer_reserve(frame, room))
        return -ENOMEM;
    ZSTD_CCtx_setParameter(context, ZSTD_c_compressionLevel, effort);
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(context, frame->data, room, records.data, records.size);
    if (ZSTD_isError(size))
        return -ENOMEM;
    frame->size = size;
    return 0;
}

void reel_reader_init(struct reel_reader *reader, int fd, int64_t offset)
{
    *reader = (struct reel_reader){.fd = fd, .intact_end = offset, .oversized_offset = -1};
}

void reel_reader_deinit(struct reel_reader *reader)
{
    ZSTD_freeDCtx(TAKE(reader->context));
    buffer_deinit(&reader->window);
    buffer_deinit(&reader->frame);
    parsed_deinit(&reader->record);
}

/* Shows the file from `offset` on: at least `size` bytes, unless the file ends sooner. */
static int reader_view(struct reel_reader *reader, int64_t offset, size_t size, struct bytes *view)
{
    struct buffer *window = &reader->window;
    int64_t skip = offset - reader->window_offset;
    if (skip < 0 || (size_t)skip + size > window->size) {
        buffer_consume(window, skip < 0 ? window->size : MIN((size_t)skip, window->size));
        reader->window_offset = offset;
        skip = 0;
    }

    while (window->size < (size_t)skip + size) {
        size_t room = MAX(READ_SIZE, size - window->size);
        uint8_t *end = buffer_reserve(window, room);
        if (!end)
            return -ENOMEM;
        ssize_t got = TEMP_FAILURE_RETRY(pread(reader->fd, end, room, offset + window->size));
        if (got < 0)
            return -errno;
        if (got == 0)
            break;
        window->size += (size_t)got;
    }
    *view = (struct bytes){window->data + skip, window->size - (size_t)skip};
    return 0;
}

/* Moves `*offset` to the next place that begins like a frame and gives 1, or 0 if there is none. */
static int reader_find_magic(struct reel_reader *reader, int64_t *offset)
{
    for (;;) {
        struct bytes view = {0};
        int r = reader_view(reader, *offset, sizeof(frame_magic), &view);
        if (r < 0 || view.size < sizeof(frame_magic))
            return r;

        const uint8_t *found = memmem(view.data, view.size, frame_magic, sizeof(frame_magic));
        if (found) {
            *offset += found - view.data;
            return 1;
        }
        *offset += (int64_t)(view.size - sizeof(frame_magic) + 1);
    }
}

static int reader_refuse_oversized(struct reel_reader *reader, int64_t offset)
{
    if (offset > reader->oversized_offset) {
        reader->oversized_offset = offset;
        reader->oversized_frames++;
    }
    return -EBADMSG;
}

/* Expands the frame at `offset` and gives its stored size, or -EBADMSG if it is not whole. */
static int64_t reader_expand(struct reel_reader *reader, int64_t offset)
{
    struct bytes view = {0};
    int r = reader_view(reader, offset, FRAME_HEADER_MAX, &view);
    if (r < 0)
        return r;
    unsigned long long claimed = ZSTD_getFrameContentSize(view.data, view.size);
    if (claimed == ZSTD_CONTENTSIZE_ERROR)
        return -EBADMSG;
    if (claimed != ZSTD_CONTENTSIZE_UNKNOWN && claimed > REEL_FRAME_MAX)
        return reader_refuse_oversized(reader, offset);

    struct buffer *frame = &reader->frame;
    int64_t stored = 0;
    buffer_clear(frame);
    ZSTD_DCtx_reset(reader->context, ZSTD_reset_session_only);
    for (size_t hint = 1; hint != 0;) {
        r = reader_view(reader, offset + stored, 1, &view);
        if (r < 0)
            return r;
        if (view.size == 0 || (size_t)stored > FRAME_STORED_MAX)
            return -EBADMSG;
        if (!buffer_reserve(frame, ZSTD_BLOCKSIZE_MAX))
            return -ENOMEM;

        ZSTD_inBuffer in = {view.data, view.size, 0};
        ZSTD_outBuffer out = {frame->data, MIN(frame->capacity, REEL_FRAME_MAX + 1), frame->size};
        hint = ZSTD_decompressStream(reader->context, &out, &in);
        if (ZSTD_isError(hint))
            return -EBADMSG;
        if (out.pos > REEL_FRAME_MAX)
            return reader_refuse_oversized(reader, offset);
        frame->size = out.pos;
        stored += (int64_t)in.pos;
    }
    return stored;
}

int reel_reader_next_frame(struct reel_reader *reader)
{
    reader->rest.size = 0;
    if (!reader->context && !(reader->context = ZSTD_createDCtx()))
        return -ENOMEM;

    for (int64_t offset = reader->intact_end;; offset++) {
        int r = reader_find_magic(reader, &offset);
        if (r <= 0) {
            /* The writer may yet replace a torn end, so those bytes are read again next time. */
            buffer_clear(&reader->window);
            return r;
        }

        int64_t stored = reader_expand(reader, offset);
        if (stored == -EBADMSG)
            continue;
        if (stored < 0)
            return (int)stored;
        reader->damaged_bytes += offset - reader->intact_end;
        reader->frame_offset = offset;
        reader->intact_end = offset + stored;
        reader->rest = buffer_bytes(&reader->frame);
        return 1;
    }
}

int reel_reader_next_in_frame(struct reel_reader *reader)
{
    if (reader->wanted)
        codec_skip_others(&reader->rest, reader->wanted);
    if (reader->rest.size == 0)
        return 0;

    int r = codec_parse(&reader->record, &reader->rest);
    if (r != -EBADMSG)
        return r ?: 1;
    reader->bad_frames++;
    reader->rest.size = 0;
    return 0;
}

int reel_reader_next(struct reel_reader *reader)
{
    int r;
    while ((r = reel_reader_next_in_frame(reader)) == 0)
        if ((r = reel_reader_next_frame(reader)) <= 0)
            break;
    return r;
}

/* Gives 1 if the reader's frame continues the spool, and has been added. */
static int spool_take_frame(struct reel_spool *spool, struct reel_reader *reader)
{
    struct spool_record record;
    int r = reel_reader_next_in_frame(reader);
    if (r <= 0)
        return r;
    if (reader->frame_offset != spool->size || !codec_is(&reader->record, &spool_schema) ||
        codec_decode(&reader->record, &spool_schema, &record) < 0 ||
        (spool->size > 0 && record.offset != spool->offset) ||
        spool->records.size + reader->rest.size > REEL_SPOOL_MAX)
        return 0;

    buffer_append(&spool->records, reader->rest.data, reader->rest.size);
    spool->offset = record.offset;
    spool->size = reader->intact_end;
    return spool->records.failed ? -ENOMEM : 1;
}

int reel_spool_read(struct reel_spool *spool, int fd)
{
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    reel_reader_init(&reader, fd, 0);

    int r;
    while ((r = reel_reader_next_frame(&reader)) > 0)
        if ((r = spool_take_frame(spool, &reader)) <= 0)
            break;
    return r;
}

void reel_spool_deinit(struct reel_spool *spool)
{
    buffer_deinit(&spool->records);
    *spool = (struct reel_spool){0};
}
