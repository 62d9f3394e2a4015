#include "ctl/reel/scan.h"

#include "ctl/reel/budget.h"
#include "ctl/reel/series.h"
#include "proto/base/text.h"
#include "proto/column.h"

/* Data comes up to REEL_LATE_NS after its time, and a frame holds 20 s. */
#define MARGIN_NS (2 * REEL_LATE_NS)

/* A smaller difference between two checkpoints' clocks is no step of the wall clock. */
#define CLOCK_STEP_NS NS_PER_MS

#define REPORT_BYTES (64 << 10) /* between two calls of the watcher */

/* What the frame that begins a checkpoint tells. */
struct checkpoint {
    int64_t offset, end; /* of the frame */
    int64_t time, unix_offset;
    int64_t revised, next_id; /* `revised` is 0 if the writer did not tell */
    int64_t timeout;          /* the longest of any series */
    int64_t open; /* ranges that began by the window's end; negative if some are not listed */
};

struct seeker {
    struct run *run;
    struct reel_reader reader;
    struct budget budget;
    bool failed;
};

/* A process's later "open" record replaces its earlier one, so a frame with two has no count. */
static void checkpoint_count_open(struct checkpoint *checkpoint, struct seeker *seeker,
                                  const struct open_record *record, struct map *processes)
{
    if (record->partial || map_get(processes, (uint64_t)record->process))
        checkpoint->open = -1;
    map_put(processes, (uint64_t)record->process, checkpoint);
    struct column_reader starts = column_read(record->starts);
    for (int64_t start;
         checkpoint->open >= 0 && budget_spend(&seeker->budget, 1) && column_next(&starts, &start);)
        checkpoint->open += start <= seeker->run->to + NS_PER_MS;
}

/* Reads the reader's frame, and says whether it begins a checkpoint. */
static bool checkpoint_read(struct checkpoint *checkpoint, struct seeker *seeker)
{
    struct reel_reader *reader = &seeker->reader;
    struct parsed *parsed = &reader->record;
    struct header_record header;
    struct clock_record clock;
    if (reel_reader_next_in_frame(reader) <= 0 || !record_read(parsed, &header_schema, &header))
        return false;
    seeker->failed |= !text_equal(header.id, seeker->run->header->id);
    if (reel_reader_next_in_frame(reader) <= 0 || !record_read(parsed, &clock_schema, &clock) ||
        !time_is_sane(clock.time) || !unix_ns_is_sane(clock.unix_ns))
        return false;

    *checkpoint = (struct checkpoint){.offset = reader->frame_offset,
                                      .end = reader->intact_end,
                                      .time = clock.time,
                                      .unix_offset = clock.unix_ns - clock.time,
                                      .next_id = header.next_id};
    CLEANUP(map_deinit) struct map processes = {0};
    while (budget_spend(&seeker->budget, STEPS_PER_RECORD) &&
           reel_reader_next_in_frame(reader) > 0) {
        struct series_record series;
        struct open_record open;
        struct progress_record revised;
        if (record_read(parsed, &revised_schema, &revised))
            checkpoint->revised = revised.time;
        else if (record_read(parsed, &series_schema, &series))
            checkpoint->timeout = MAX(checkpoint->timeout, series_timeout(&series));
        else if (record_read(parsed, &open_schema, &open))
            checkpoint_count_open(checkpoint, seeker, &open, &processes);
    }
    return true;
}

/* Finds the first checkpoint that begins between two offsets. */
static bool checkpoint_find(struct checkpoint *checkpoint, struct seeker *seeker, int64_t from,
                            int64_t to)
{
    struct reel_reader *reader = &seeker->reader;
    reader->intact_end = from;
    while (reel_reader_next_frame(reader) > 0 && reader->frame_offset < to &&
           budget_spend(&seeker->budget, reader->rest.size / STEPS_PER_ROW))
        if (checkpoint_read(checkpoint, seeker))
            return true;
    return false;
}

/* Whether nothing between two checkpoints bears on the window. */
static bool stretch_is_needless(const struct run *run, const struct checkpoint *first,
                                const struct checkpoint *last)
{
    int64_t margin = MARGIN_NS + first->timeout;
    return first->revised != 0 && first->revised == last->revised &&
           first->next_id == last->next_id &&
           llabs(first->unix_offset - last->unix_offset) < CLOCK_STEP_NS &&
           (last->time + margin < run->from ||
            (first->time - margin > run->to && first->open >= 0 && first->open == last->open));
}

/* No checkpoint begins between the offset `limit` and `last`. */
static void seeker_bisect(struct seeker *seeker, const struct checkpoint *first,
                          const struct checkpoint *last, int64_t limit)
{
    struct run *run = seeker->run;
    seeker->failed |= last->time < first->time;
    if (seeker->failed || (first->time >= run->from && last->time <= run->to))
        return;
    if (stretch_is_needless(run, first, last)) {
        /* A checkpoint's own frame is skipped only if the stretches on both its sides are. */
        bool joins = run->skipped.count > 0 &&
                     run->skipped.items[run->skipped.count - 1].end == first->offset;
        windows_add(&run->skipped, joins ? first->offset : first->end, last->offset);
        return;
    }

    struct checkpoint middle;
    int64_t half = first->end + (limit - first->end) / 2;
    if (checkpoint_find(&middle, seeker, half, limit)) {
        seeker_bisect(seeker, first, &middle, half);
        seeker_bisect(seeker, &middle, last, limit);
    } else if (half < limit && checkpoint_find(&middle, seeker, first->end, half)) {
        seeker_bisect(seeker, first, last, half);
    }
}

void seek_window(struct run *run)
{
    struct seeker seeker = {.run = run, .budget = budget_for(run->size)};
    struct checkpoint first, end = {.offset = run->size, .time = TIME_LIMIT};
    run->skipped.count = 0;
    reel_reader_init(&seeker.reader, run->fd, 0);
    if (checkpoint_find(&first, &seeker, 0, 1) && first.revised != 0)
        seeker_bisect(&seeker, &first, &end, run->size);
    reel_reader_deinit(&seeker.reader);
    if (seeker.failed || seeker.budget.steps < 0)
        run->skipped.count = 0;
}

void scan_init(struct scan *scan, const struct run *run, int64_t offset,
               const struct schema *const *wanted)
{
    *scan = (struct scan){.run = run, .wanted = wanted, .reported_offset = offset - REPORT_BYTES};
    reel_reader_init(&scan->reader, run->fd, offset);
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
        reader->wanted = scan->wanted;
        if (watcher && reader->frame_offset - scan->reported_offset >= REPORT_BYTES)
            watcher->reached(watcher->context, scan->reported_offset = reader->frame_offset);
    }
    return r;
}
