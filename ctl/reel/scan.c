#include "ctl/reel/scan.h"

#define TELL_BYTES (64 << 10)

/* What reel_reader_next_frame gave, and the state that it left. */
struct frame {
    int result;
    int64_t offset, intact_end, damaged_bytes, oversized_frames;
    size_t size;
    uint8_t records[];
};

static void *scan_read_ahead(void *context)
{
    struct scan *scan = context;
    struct reel_reader *reader = &scan->ahead;
    for (int r = 1; r > 0;) {
        r = reel_reader_next_frame(reader);
        struct frame *frame = batch_queue_give(&scan->queue, sizeof(*frame) + reader->rest.size);
        if (!frame)
            break;
        *frame = (struct frame){.result = r,
                                .offset = reader->frame_offset,
                                .intact_end = reader->intact_end,
                                .damaged_bytes = reader->damaged_bytes,
                                .oversized_frames = reader->oversized_frames,
                                .size = reader->rest.size};
        if (frame->size > 0)
            memcpy(frame->records, reader->rest.data, frame->size);
    }
    batch_queue_end(&scan->queue);
    return NULL;
}

static int scan_next_frame(struct scan *scan)
{
    struct reel_reader *reader = &scan->reader;
    if (!scan->threaded)
        return reel_reader_next_frame(reader);

    const struct frame *frame = batch_queue_take(&scan->queue);
    if (!frame)
        return -ENOMEM;
    reader->rest = (struct bytes){frame->records, frame->size};
    reader->frame_offset = frame->offset;
    reader->intact_end = frame->intact_end;
    reader->damaged_bytes = frame->damaged_bytes;
    reader->oversized_frames = frame->oversized_frames;
    return frame->result;
}

void scan_init(struct scan *scan, const struct run *run, int64_t offset)
{
    *scan = (struct scan){.run = run, .told_offset = offset - TELL_BYTES};
    reel_reader_init(&scan->reader, run->fd, offset);
    reel_reader_init(&scan->ahead, run->fd, offset);
    scan->threaded = run->size - offset >= BATCH_QUEUE_REEL_MIN &&
                     batch_queue_start(&scan->queue, scan_read_ahead, scan);
}

void scan_deinit(struct scan *scan)
{
    if (scan->threaded) {
        batch_queue_refuse(&scan->queue);
        batch_queue_join(&scan->queue);
    }
    reel_reader_deinit(&scan->ahead);
    reel_reader_deinit(&scan->reader);
}

int scan_next(struct scan *scan)
{
    struct reel_reader *reader = &scan->reader;
    const struct watcher *watcher = scan->run->watcher;
    int r;
    while ((r = reel_reader_next_in_frame(reader)) == 0 && (r = scan_next_frame(scan)) > 0)
        if (watcher && reader->frame_offset - scan->told_offset >= TELL_BYTES)
            watcher->reached(watcher->context, scan->told_offset = reader->frame_offset);
    return r;
}
