#include "ctl/reel/slices.h"

#include <err.h>

#include "ctl/reel/names/aliases.h"
#include "ctl/reel/record_loader.h"
#include "ctl/reel/scan.h"

#define SLICE_RANGES (1 << 20)
#define HELD_RANGES_MAX (16 << 20) /* their edges can double the memory */

/* A merge sort that moves only what overlaps. A reel is out of order only within each frame, so
 * this takes a fraction of qsort's time and almost none of its memory. */
static void ranges_sort(struct range *ranges, size_t count, range_array *spare)
{
    size_t middle = count / 2, to = middle;
    if (count < 2)
        return;
    ranges_sort(ranges, middle, spare);
    ranges_sort(ranges + middle, count - middle, spare);

    while (to > 0 && ranges[to - 1].end > ranges[middle].end)
        to--;
    size_t moved = middle - to;
    if (moved == 0)
        return;
    ARRAY_RESERVE(spare, moved);
    memcpy(spare->items, ranges + to, moved * sizeof(*ranges));
    for (size_t left = 0, right = middle; left < moved; to++)
        ranges[to] = right < count && ranges[right].end < spare->items[left].end
                         ? ranges[right++]
                         : spare->items[left++];
}

void ranges_order_by_end(range_array *ranges)
{
    CLEANUP(array_cleanup) range_array spare = {0};
    ranges_sort(ranges->items, ranges->count, &spare);
}

void ranges_cut(range_array *ranges, struct run *run)
{
    ARRAY_KEEP(range, ranges, windows_touch(&run->recording, range->start, range->end));
    ARRAY_FOREACH(range, ranges)
        range->name = aliases_resolve(run, range->name);

    /* What follows the last optimizer step is no step. */
    int step = run_phase_name(run, PHASE_STEP);
    if (step >= 0)
        ARRAY_KEEP(range, ranges,
                   range->name != (uint32_t)step ||
                       !run->stack_levels.items[range->stack_level]->unfinished);
}

static bool slice_can_reload(const struct range_slice *slice, const struct range *range)
{
    return range->start > slice->after && !(range->name & REFERS_TO_NAME);
}

static uint64_t range_checksum(const struct range *range)
{
    return (uint64_t)range->start * 3 + (uint64_t)range->end +
           ((uint64_t)range->name << 32 | range->stack_level);
}

/* Takes out of the run the ranges that can be read again. */
static void slices_drop_ranges(struct run *run)
{
    range_array *ranges = &run->ranges;
    size_t kept = run->slices.items[run->slices_dropped].first_range, index = kept;
    for (; run->slices_dropped + 1 < run->slices.count; run->slices_dropped++) {
        struct range_slice *slice = &run->slices.items[run->slices_dropped];
        for (; index < slice[1].first_range; index++) {
            if (!slice_can_reload(slice, &ranges->items[index])) {
                ranges->items[kept++] = ranges->items[index];
                continue;
            }
            slice->dropped++;
            slice->checksum += range_checksum(&ranges->items[index]);
        }
    }
    ranges->count = run->slices.items[run->slices_dropped].first_range = kept;
}

/* The newest slice is still being read. Kernels are tied to ranges in memory, so with kernels no
 * range is dropped. */
void slices_begin_frame(struct run *run, int64_t offset)
{
    if (run->slices.count == 0)
        ARRAY_PUSH(&run->slices, (struct range_slice){.after = -TIME_LIMIT});
    const struct range_slice *newest = &run->slices.items[run->slices.count - 1];
    if (run->ranges.count - newest->first_range < SLICE_RANGES || run->work.kernels.count > 0)
        return;

    struct range_slice next = {
        .offset = offset, .after = newest->after, .first_range = run->ranges.count};
    for (size_t i = newest->first_range; i < run->ranges.count; i++)
        next.after = MAX(next.after, run->ranges.items[i].end);
    ARRAY_PUSH(&run->slices, next);
    if (run->slices_dropped > 0 || run->ranges.count > HELD_RANGES_MAX)
        slices_drop_ranges(run);
}

void slices_finish(struct run *run)
{
    if (run->slices_dropped == 0) {
        ARRAY_FREE(&run->slices);
        return;
    }
    run->ranges.capacity = run->ranges.count + 1;
    run->ranges.items = reallocarray(run->ranges.items, run->ranges.capacity, sizeof(struct range));
    texts_add(&run->names, NAME_UNKNOWN); /* reading again must add no name */
}

/* Reads the dropped ranges of a slice that is not the last into the empty `ranges`. */
static void slice_reload(const struct range_slice *slice, struct run *run, range_array *ranges)
{
    static const struct schema *const wanted[] = {&ranges_schema, NULL};
    CLEANUP(scan_deinit) struct scan scan;
    scan_init(&scan, run, slice->offset, wanted);
    scan.reported_offset = INT64_MAX; /* this is part of another pass */
    struct budget budget = budget_for(run->size);
    range_array held = run->ranges;
    run->ranges = *ranges;
    for (int r = 0; r == 0 && scan_next(&scan) > 0 && scan.reader.frame_offset < slice[1].offset;)
        if (codec_is(&scan.reader.record, &ranges_schema))
            r = run_load_record(run, &scan.reader.record, &budget);
    *ranges = run->ranges;
    run->ranges = held;

    uint64_t checksum = 0;
    ARRAY_KEEP(range, ranges, slice_can_reload(slice, range));
    ARRAY_FOREACH(range, ranges)
        checksum += range_checksum(range);
    if (ranges->count != slice->dropped || checksum != slice->checksum)
        errx(EXIT_FAILURE, "the reel changed, or could not be read again; try once more");
    ranges_cut(ranges, run);
}

bool slice_reader_next(struct slice_reader *reader)
{
    struct run *run = reader->run;
    if (run->slices.count == 0) {
        reader->ranges = &run->ranges;
        reader->ending = run->ranges.count;
        return reader->next++ == 0;
    }
    if (reader->next == run->slices.count)
        return false;

    const struct range_slice *slice = &run->slices.items[reader->next++];
    int64_t until = reader->next < run->slices.count ? slice[1].after : TIME_NEVER;
    range_array *ranges = &reader->loaded;
    ranges->count = 0;
    if (slice->dropped > 0)
        slice_reload(slice, run, ranges);
    ARRAY_FOREACH(range, &run->ranges)
        if (range->end > slice->after && range->start <= until)
            ARRAY_PUSH(ranges, *range);
    ranges_order_by_end(ranges);

    reader->ranges = ranges;
    reader->ending = ranges->count;
    while (reader->ending > 0 && ranges->items[reader->ending - 1].end > until)
        reader->ending--;
    return true;
}

void slice_reader_deinit(struct slice_reader *reader)
{
    ARRAY_FREE(&reader->loaded);
}
