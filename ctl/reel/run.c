#include "ctl/reel/run.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>

#include "ctl/reel/aliases.h"
#include "ctl/reel/directory.h"
#include "ctl/reel/name_census.h"
#include "ctl/reel/range_order.h"
#include "ctl/reel/range_sources.h"
#include "ctl/reel/record_loader.h"
#include "ctl/reel/scan.h"
#include "proto/base/text.h"

/* Past either of these, a run that has unlisted names is read again with its names folded. */
#define EXACT_NAMES_MAX 100000
#define EXACT_NAME_BYTES_MAX (64 << 20)

const char *run_state_name(enum run_state state)
{
    static const char *const names[] = {[RUN_PAUSED] = STATE_PAUSED,
                                        [RUN_RECORDING] = STATE_RECORDING,
                                        [RUN_STOPPED] = STATE_STOPPED};
    return names[state];
}

int run_warn_of(struct run *run, unsigned losses, const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof(text), format, arguments);
    va_end(arguments);

    const char *warning = text;
    run->losses |= losses;
    if (texts_keep(&run->texts, &warning) < 0)
        return -ENOMEM;
    ARRAY_FOREACH(earlier, &run->warnings)
        if (*earlier == warning)
            return 0;
    return ARRAY_PUSH(&run->warnings, warning);
}

/* Looks past damage, since every checkpoint repeats the header. */
static int header_find(struct reel_reader *reader, int64_t size, struct header_record *header)
{
    struct budget budget = budget_for(size);
    int r;
    while ((r = reel_reader_next(reader)) > 0 && budget_spend(&budget, STEPS_PER_RECORD)) {
        /* A newer header may not fit the schema, but it begins with these two keys. */
        if (!codec_is(&reader->record, &header_schema))
            continue;
        bool whole = codec_decode(&reader->record, &header_schema, header) == 0;
        if (!text_equal(header->format, REEL_FORMAT))
            continue;
        if (header->version > REEL_VERSION)
            return -EPROTONOSUPPORT;
        if (whole && time_is_sane(header->start) && unix_ns_is_sane(header->start_unix_ns))
            return 0;
    }
    return r < 0 ? r : reader->oversized_frames > 0 ? -EFBIG : -EBADMSG;
}

int run_open(struct run *run, int fd, struct buffer *problem)
{
    *run = (struct run){.fd = fd};
    CLEANUP(reel_reader_deinit) struct reel_reader reader;
    reel_reader_init(&reader, fd, 0);

    struct stat status;
    struct header_record header = {0};
    int r = fstat(fd, &status) < 0    ? -errno
            : S_ISREG(status.st_mode) ? header_find(&reader, status.st_size, &header)
                                      : -ESPIPE;
    header.name = header.name ?: "unnamed";
    header.host = header.host ?: "";
    if (r == 0 && (run->header = codec_clone(&header_schema, &header))) {
        run->size = status.st_size;
        run->start = run->end = header.start;
        return 0;
    }

    r = r ?: -ENOMEM;
    if (r == -EPROTONOSUPPORT)
        buffer_printf(problem,
                      "the reel has format version %" PRId64 ", which is newer than this gpureel "
                      "can read (version %d); upgrade gpureel",
                      header.version, REEL_VERSION);
    else if (r == -EFBIG)
        buffer_printf(problem, "not a reel: a frame would expand past the limit of %d MiB",
                      REEL_FRAME_MAX >> 20);
    else if (r == -EBADMSG)
        buffer_printf(problem, "not a reel: it has no intact gpureel header");
    else if (r == -ESPIPE)
        buffer_printf(problem, "not a reel: a reel must be a regular file");
    else
        buffer_printf(problem, "%s", strerror(-r));
    return r;
}

static int run_warn_of_damage(struct run *run, const struct reel_reader *reader, bool cut_short)
{
    int r = 0;
    if (reader->damaged_bytes > 0)
        r = run_warn_of(run, LOSS_DAMAGE,
                        "skipped %" PRId64 " damaged bytes of the reel; if they held a pause or a "
                        "resume, the recorded time may be off too",
                        reader->damaged_bytes);
    if (r == 0 && cut_short)
        r = run_warn_of(run, LOSS_END, "the reel is cut short: skipped its last %" PRId64 " bytes",
                        run->size - reader->intact_end);
    if (r == 0 && reader->oversized_frames > 0)
        r = run_warn_of(run, LOSS_DAMAGE,
                        "refused %" PRId64 " frames that would expand past the limit of %d MiB",
                        reader->oversized_frames, REEL_FRAME_MAX >> 20);
    if (r == 0 && reader->bad_frames + run->bad_records > 0)
        r = run_warn_of(run, LOSS_DAMAGE, "skipped %" PRId64 " malformed records",
                        reader->bad_frames + run->bad_records);
    return r;
}

static bool run_has_name_flood(const struct run *run)
{
    return run->unlisted_places > 0 && !run->folding &&
           (run->names.all.count > EXACT_NAMES_MAX || run->names.bytes > EXACT_NAME_BYTES_MAX);
}

/* The latest damage, for as long as it may have held a pause that still lasts. */
struct damage {
    int64_t bytes;      /* skipped so far */
    int64_t time;       /* that the run had reached before it, or TIME_NEVER */
    int64_t next_frame; /* the offset of the frame after it */
    size_t changes;     /* how many came before it */
};

/* Call this before each record is absorbed. A paused run has samples only just after its pause, so
 * if none come between damage and a resume, a pause was lost. */
static int run_restore_lost_pause(struct run *run, struct reel_reader *reader,
                                  struct damage *damage)
{
    int r = 0;
    if (damage->time != TIME_NEVER && run->changes.count > damage->changes) {
        struct change next = run->changes.items[damage->changes];
        if (next.state == RUN_RECORDING && next.time > damage->time && damage->changes > 0)
            r = ARRAY_PUSH(&run->changes,
                           (struct change){damage->time, run->changes.count, RUN_PAUSED});
        damage->time = TIME_NEVER;
    }
    if (reader->damaged_bytes > damage->bytes)
        *damage = (struct damage){reader->damaged_bytes, run->end, reader->frame_offset,
                                  run->changes.count};
    else if (damage->time != TIME_NEVER && reader->frame_offset > damage->next_frame &&
             codec_is(&reader->record, &samples_schema))
        damage->time = TIME_NEVER;
    return r;
}

/* Gives -E2BIG for a flood of names. */
static int run_read(struct run *run)
{
    CLEANUP(scan_deinit) struct scan scan;
    scan_init(&scan, run, 0);
    struct reel_reader *reader = &scan.reader;
    struct budget budget = budget_for(run->size);
    struct damage damage = {.time = TIME_NEVER};

    int r;
    while ((r = scan_next(&scan)) > 0) {
        r = budget_spend(&budget, STEPS_PER_RECORD)
                ? run_restore_lost_pause(run, reader, &damage)
                      ?: run_load_record(run, &reader->record, &budget)
                : -EFBIG;
        if (r < 0)
            break;
        if (run_has_name_flood(run))
            return -E2BIG;
    }

    bool whole = r == 0;
    if (r == -EFBIG)
        r = run_warn_of(run, LOSS_END, BUDGET_WARNING);
    else if (r == -EXDEV)
        r = run_warn_of(run, LOSS_END, "the file goes on with another run, which is left out");
    if (r == 0)
        r = run_warn_of_damage(run, reader, whole && reader->intact_end < run->size);
    run->size = whole ? reader->intact_end : reader->frame_offset;
    return r;
}

static int64_t run_cut_time(const struct run *run, int64_t since_job_start)
{
    return run->start + MIN(MAX(since_job_start - run->lead, 0), TIME_LIMIT);
}

static int run_read_again_folded(struct run *run, struct cut cut)
{
    struct run opened = {.fd = run->fd,
                         .size = run->size,
                         .watcher = run->watcher,
                         .header = TAKE(run->header),
                         .start = run->start,
                         .end = run->start,
                         .lead = run->lead,
                         .counted = run->counted,
                         .folding = calloc(1, sizeof(*run->folding))};
    run_deinit(run);
    *run = opened;
    if (!run->folding)
        return -ENOMEM;
    return name_census_take(run, run_cut_time(run, cut.from), run_cut_time(run, cut.to),
                            run->folding)
               ?: run_read(run);
}

const char *run_folding_note(const struct run *run)
{
    if (!run->folding || !run->folding->folds)
        return NULL;
    return "there are too many names to show each, so most that are alike count together under a "
           "name with a *, or as " NAME_OF_THE_REST "; the reel has them all, and a short time "
           "chosen with --from and --to shows them";
}

static int change_compare(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return ORDER(a->time, b->time) ?: ORDER(a->order, b->order);
}

int run_settle_states(struct run *run)
{
    ARRAY_SORT(&run->changes, change_compare);
    run->recording.count = 0;
    run->state = RUN_PAUSED;
    for (size_t i = 0; i < run->changes.count && run->state != RUN_STOPPED; i++) {
        const struct change *change = &run->changes.items[i];
        int64_t until = i + 1 < run->changes.count ? MIN(change[1].time, run->to) : run->to;
        run->state = change->state;
        if (change->state != RUN_RECORDING)
            continue;
        run->ever_recorded = true;
        if (windows_add(&run->recording, MAX(change->time, run->from), until) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int run_settle_times(struct run *run, struct cut cut)
{
    ARRAY_FOREACH(change, &run->changes)
        run->end = MAX(run->end, change->time);
    if (run->stop)
        run->end = MAX(run->stop->time, run->start);
    run->from = run_cut_time(run, cut.from);
    run->to = MIN(run_cut_time(run, cut.to), run->end);
    int r = run_settle_states(run);
    return r == 0 && run->counted ? windows_keep(&run->recording, run->counted, false) : r;
}

static int range_compare_inner_first(const void *left, const void *right, void *context)
{
    const struct range *a = left, *b = right;
    struct stack_level *const *stack_levels = context;
    return ORDER(stack_levels[b->stack_level]->depth, stack_levels[a->stack_level]->depth);
}

static int run_settle_ranges(struct run *run)
{
    ARRAY_FOREACH(process, &run->processes) {
        range_array *open = &(*process)->open;
        if ((*process)->open_partial &&
            run_warn_of(run, LOSS_DETAIL, "the reel ends with more ranges open than it lists") < 0)
            return -ENOMEM;
        if (open->count > 1)
            qsort_r(open->items, open->count, sizeof(*open->items), range_compare_inner_first,
                    run->stack_levels.items);
        ARRAY_FOREACH(range, open) {
            range->end = MAX(run->end, range->start);
            if (ARRAY_PUSH(&run->ranges, *range) < 0)
                return -ENOMEM;
        }
        ARRAY_FREE(open);
    }

    size_t kept = 0;
    ARRAY_FOREACH(range, &run->ranges) {
        if (!windows_touch(&run->recording, range->start, range->end))
            continue;
        int name = aliases_resolve(run, range->name);
        if (name < 0)
            return name;
        range->name = (uint32_t)name;
        run->ranges.items[kept++] = *range;
    }
    run->ranges.count = kept;
    return ranges_order_by_end(&run->ranges);
}

/* For any structure that begins with a time. */
static int timed_compare(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

/* A GPU was wanted during its gaps, also those from before the daemon could describe its series. */
static void run_extend_channels(struct run *run)
{
    const struct gap *previous = NULL;
    ARRAY_FOREACH(gap, &run->gaps) {
        if (gap->gpu == GAP_ALL || gap->metric != GAP_ALL ||
            (previous && previous->gpu == gap->gpu))
            continue;
        previous = gap;
        ARRAY_FOREACH(channel, &run->channels)
            if ((*channel)->gpu == gap->gpu && channel_gives_energy(*channel))
                (*channel)->from = MIN((*channel)->from, gap->start);
    }
}

static void run_settle_notes(struct run *run)
{
    size_t kept = 0;
    ARRAY_FOREACH(mark, &run->marks)
        if (run_holds(run, mark->time))
            run->marks.items[kept++] = *mark;
    run->marks.count = kept;

    kept = 0;
    ARRAY_FOREACH(event, &run->events)
        if (run_holds(run, event->time))
            run->events.items[kept++] = *event;
    run->events.count = kept;

    ARRAY_SORT(&run->marks, timed_compare);
    ARRAY_SORT(&run->events, timed_compare);
    ARRAY_SORT(&run->clocks, timed_compare);
    gaps_tidy(&run->gaps);
    run_extend_channels(run);
}

int run_load(struct run *run, struct cut cut)
{
    int r = run_read(run);
    if (r == -E2BIG)
        r = run_read_again_folded(run, cut);
    if (r < 0 || (r = run_settle_times(run, cut)) < 0)
        return r;
    if (run->options && run->options->deferred.size > 0 &&
        run_warn_of(run, LOSS_GPUS,
                    "a GPU driver was still starting, so its GPUs are not recorded; on NVIDIA, "
                    "nvidia-persistenced keeps the driver ready") < 0)
        return -ENOMEM;
    run_settle_notes(run);
    return run_settle_ranges(run) ?: work_settle(run) ?: range_sources_settle(run);
}

int64_t run_unix_ns(const struct run *run, int64_t time)
{
    size_t low = 0, high = run->clocks.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (run->clocks.items[middle].time <= time)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == 0)
        return run->header->start_unix_ns + (time - run->start);
    return run->clocks.items[low - 1].unix_ns + (time - run->clocks.items[low - 1].time);
}

void run_deinit(struct run *run)
{
    directory_deinit(run);
    name_folding_free(run->folding);
    work_deinit(&run->work);
    codec_free(run->header);
    codec_free(run->options);
    codec_free(run->stop);
    free(run->unsynchronised);
    ARRAY_FREE(&run->recording);
    ARRAY_FREE(&run->ranges);
    ARRAY_FREE(&run->marks);
    ARRAY_FREE(&run->events);
    ARRAY_FREE(&run->gaps);
    ARRAY_FREE(&run->traces);
    ARRAY_FREE(&run->refusals);
    ARRAY_FREE(&run->warnings);
    ARRAY_FREE(&run->changes);
    ARRAY_FREE(&run->clocks);
    *run = (struct run){.fd = -1};
}
