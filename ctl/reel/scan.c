#include "ctl/reel/scan.h"

#define TELL_BYTES (64 << 10)

void scan_init(struct scan *scan, const struct run *run, int64_t offset,
               const struct schema *const *wanted)
{
    *scan = (struct scan){.run = run, .told_offset = offset - TELL_BYTES};
    reel_reader_init(&scan->reader, run->fd, offset);
    scan->reader.wanted = wanted;
}

void scan_deinit(struct scan *scan)
{
    reel_reader_deinit(&scan->reader);
}

int scan_next(struct scan *scan)
{
    struct reel_reader *reader = &scan->reader;
    const struct watcher *watcher = scan->run->watcher;
    const windows *skipped = &scan->run->skipped;
    int r;
    while ((r = reel_reader_next_in_frame(reader)) == 0) {
        if (windows_hold(skipped, reader->intact_end))
            reader->intact_end = skipped->items[windows_find(skipped, reader->intact_end)].end;
        if ((r = reel_reader_next_frame(reader)) <= 0)
            break;
        if (watcher && reader->frame_offset - scan->told_offset >= TELL_BYTES)
            watcher->reached(watcher->context, scan->told_offset = reader->frame_offset);
    }
    return r;
}
