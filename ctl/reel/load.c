#include "ctl/reel/load.h"

#include <inttypes.h>
#include <sys/stat.h>

#include "ctl/reel/directory.h"
#include "ctl/reel/names/name_folding.h"
#include "ctl/reel/record_loader.h"
#include "ctl/reel/scan.h"
#include "ctl/reel/slices.h"
#include "ctl/reel/traced_time.h"
#include "ctl/reel/weights.h"
#include "proto/base/text.h"
#include "proto/sensor_profiles.h"
#include "proto/tracers.h"

/* Past either of these, a run that has unlisted names is read again with its names folded. */
#define EXACT_NAMES_MAX 100000
#define EXACT_NAME_BYTES_MAX (64 << 20)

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
    header.profiles.count = MIN(header.profiles.count, HEADER_PROFILES_MAX);
    if (r == 0) {
        run->header = codec_clone(&header_schema, &header);
        run->size = status.st_size;
        run->start = run->end = header.start;
        return 0;
    }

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

static void run_warn_of_damage(struct run *run, const struct reel_reader *reader, bool cut_short)
{
    if (reader->damaged_bytes > 0)
        run_warn_of(run, LOSS_DAMAGE,
                    "skipped %" PRId64 " damaged bytes of the reel; if they held a pause or a "
                    "resume, the recorded time may be off too",
                    reader->damaged_bytes);
    if (cut_short)
        run_warn_of(run, LOSS_END, "the reel is cut short: skipped its last %" PRId64 " bytes",
                    run->size - reader->intact_end);
    if (reader->oversized_frames > 0)
        run_warn_of(run, LOSS_DAMAGE,
                    "refused %" PRId64 " frames that would expand past the limit of %d MiB",
                    reader->oversized_frames, REEL_FRAME_MAX >> 20);
    if (reader->bad_frames + run->bad_records > 0)
        run_warn_of(run, LOSS_DAMAGE, "skipped %" PRId64 " malformed records",
                    reader->bad_frames + run->bad_records);
}

static void run_check_profiles(struct run *run)
{
    ARRAY_FOREACH(profile, &run->header->profiles)
        if (!profile_is_sane(profile))
            run_warn(run, "a sensor profile is damaged and was not used; to replace it, run "
                          "'gpureel calibrate --forget' and then 'gpureel calibrate'");
}

static bool run_has_name_flood(const struct run *run)
{
    return run->unlisted_places > 0 && !run->folding &&
           (run->names.all.count > EXACT_NAMES_MAX || run->names.bytes > EXACT_NAME_BYTES_MAX);
}

/* The latest damaged stretch of the reel, while it is unknown whether it held a pause. */
struct damage {
    int64_t bytes;      /* skipped so far */
    int64_t time;       /* that the run had reached before it, or TIME_NEVER */
    int64_t next_frame; /* the offset of the frame after it */
    size_t changes;     /* how many came before it */

    /* The offset of the latest frame with samples since then, or 0, and the time at its end. */
    int64_t sampled_frame, sampled_until;
};

/* Call this before each record is loaded. A paused run has samples only just after its pause, so
 * if none come between damage and a resume, a pause was lost. */
static void run_restore_lost_pause(struct run *run, struct reel_reader *reader,
                                   struct damage *damage)
{
    if (damage->time != TIME_NEVER && run->changes.count > damage->changes) {
        struct change next = run->changes.items[damage->changes];
        if (next.state == RUN_RECORDING && next.time > damage->time && damage->changes > 0)
            ARRAY_PUSH(&run->changes,
                       (struct change){damage->time, run->changes.count, RUN_PAUSED});
        damage->time = TIME_NEVER;
    }
    if (reader->damaged_bytes > damage->bytes)
        *damage = (struct damage){reader->damaged_bytes, run->end, reader->frame_offset,
                                  run->changes.count, .sampled_until = run->end};
    else if (damage->time != TIME_NEVER && reader->frame_offset > damage->next_frame &&
             codec_is(&reader->record, &samples_schema))
        damage->time = TIME_NEVER;
}

/* Call this before each record is loaded; `frame` is that of the record before. A run that is
 * recording writes its last samples in the frame of its stop. So a stop without them, while damage
 * is unexplained, ends a pause that was lost. */
static void run_restore_last_pause(struct run *run, struct reel_reader *reader, int64_t frame,
                                   struct damage *damage)
{
    struct state_record state;
    if (damage->time == TIME_NEVER || run->gpus.count == 0)
        return;
    if (frame == damage->sampled_frame && reader->frame_offset != frame)
        damage->sampled_until = run->end;
    if (codec_is(&reader->record, &samples_schema))
        damage->sampled_frame = reader->frame_offset;
    if (damage->sampled_frame != reader->frame_offset &&
        record_read(&reader->record, &state_schema, &state) &&
        text_equal(state.state, STATE_STOPPED))
        ARRAY_PUSH(&run->changes,
                   (struct change){damage->sampled_until, run->changes.count, RUN_PAUSED});
}

static bool record_tells_time(const struct parsed *record)
{
    return codec_is(record, &progress_schema) || codec_is(record, &state_schema) ||
           codec_is(record, &clock_schema) || codec_is(record, &header_schema);
}

enum read_mode {
    READ_TIMES, /* only what tells the run's end and its clocks */
    READ_ALL,
    READ_IN_SLICES,
};

/* Gives -E2BIG for a flood of names. */
static int run_read(struct run *run, enum read_mode mode)
{
    CLEANUP(scan_deinit) struct scan scan;
    scan_init(&scan, run, 0, NULL);
    struct reel_reader *reader = &scan.reader;
    struct budget budget = budget_for(run->size);
    struct damage damage = {.time = TIME_NEVER};

    int r;
    for (int64_t frame = -1; (r = scan_next(&scan)) > 0; frame = reader->frame_offset) {
        if (mode == READ_IN_SLICES && reader->frame_offset != frame)
            slices_begin_frame(run, reader->frame_offset);
        run_restore_lost_pause(run, reader, &damage);
        run_restore_last_pause(run, reader, frame, &damage);
        int64_t series_changes = run->series_changes;
        if (!budget_spend(&budget, STEPS_PER_RECORD))
            r = -EFBIG;
        else if (mode != READ_TIMES || record_tells_time(&reader->record))
            r = run_load_record(run, &reader->record, &budget);
        if (run->series_changes > series_changes)
            windows_add(&run->describing, reader->frame_offset, reader->frame_offset + 1);
        if (r < 0)
            break;
        if (run_has_name_flood(run))
            return -E2BIG;
    }

    slices_finish(run);
    bool whole = r == 0;
    if (r == -EFBIG)
        run_warn_of(run, LOSS_END, BUDGET_WARNING);
    else if (r == -EXDEV)
        run_warn_of(run, LOSS_END, "the file goes on with another run, which is left out");
    else if (r < 0)
        return r;
    run_warn_of_damage(run, reader, whole && reader->intact_end < run->size);
    run->size = whole ? reader->intact_end : reader->frame_offset;
    return 0;
}

/* Forgets all that was read, and keeps which part of the reel to read. */
static void run_unload(struct run *run)
{
    struct run opened = {.fd = run->fd,
                         .size = run->size,
                         .skipped = run->skipped,
                         .watcher = run->watcher,
                         .header = TAKE(run->header),
                         .folding = TAKE(run->folding),
                         .start = run->start,
                         .end = run->start,
                         .lead = run->lead,
                         .counted = run->counted,
                         .is_steady = run->is_steady,
                         .steady_steps = run->steady_steps,
                         .warm_up_end = run->warm_up_end,
                         .from = run->from,
                         .to = run->to};
    run->skipped = (windows){0};
    run_deinit(run);
    *run = opened;
}

static void run_settle_end(struct run *run)
{
    ARRAY_FOREACH(change, &run->changes)
        run->end = MAX(run->end, change->time);
    if (run->stop)
        run->end = MAX(run->stop->time, run->start);
}

static void run_settle_times(struct run *run)
{
    run_settle_end(run);
    run->to = MIN(run->to, run->end);

    /* A pause after the start shows that the run had recorded, even if that part was skipped. */
    ARRAY_FOREACH(change, &run->changes)
        run->ever_recorded |=
            run->skipped.count > 0 && change->state == RUN_PAUSED && change->time > run->start;
    run_settle_states(run);
    if (run->counted)
        windows_keep(&run->recording, run->counted, false);
}

static int range_compare_inner_first(const void *left, const void *right, void *context)
{
    const struct range *a = left, *b = right;
    struct stack_level *const *stack_levels = context;
    return ORDER(stack_levels[b->stack_level]->depth, stack_levels[a->stack_level]->depth);
}

static void run_settle_ranges(struct run *run)
{
    ARRAY_FOREACH(process, &run->processes) {
        range_array *open = &(*process)->open;
        if ((*process)->open_partial)
            run_warn_of(run, LOSS_DETAIL, "the reel ends with more ranges open than it lists");
        if (open->count > 1)
            qsort_r(open->items, open->count, sizeof(*open->items), range_compare_inner_first,
                    run->stack_levels.items);
        ARRAY_FOREACH(range, open) {
            range->end = MAX(run->end, range->start);
            ARRAY_PUSH(&run->ranges, *range);
        }
        ARRAY_FREE(open);
    }

    ranges_cut(&run->ranges, run);
    ranges_order_by_end(&run->ranges);
    weights_finish(run);
}

#define RANGE_TRACERS (1 << TRACER_NVTX | 1 << TRACER_ITT | 1 << TRACER_ROCTX)

/* Programs seldom synchronise NVTX, ITT or ROCTx ranges with the GPU. A reel tells by process which
 * adapters it used, and an adapter names a range in a domain DOMAIN:NAME. Release 0.1.0 did not
 * tell, but `run` gave every command the adapters. */
static void run_find_unsynchronised(struct run *run)
{
    bool is_old_run =
        text_equal(run->header->release, "0.1.0") && text_equal(run->header->origin, "run");
    if ((run->work.kernels.count > 0 && !run->work.is_partial) ||
        !(is_old_run || run->traced & RANGE_TRACERS))
        return;

    CLEANUP(slice_reader_deinit) struct slice_reader slice = {.run = run};
    while (slice_reader_next(&slice))
        ARRAY_FOREACH(range, slice.ranges) {
            int64_t traced = run_process_at(run, range->stack_level)->traced;
            if (!(traced & 1 << TRACED_PLAIN_RANGE) &&
                !((is_old_run || traced & RANGE_TRACERS) &&
                  strchr(texts_get(&run->names, range->name), ':')))
                continue;
            ARRAY_EXTEND(&run->unsynchronised, range->name + 1);
            run->unsynchronised.items[range->name] = true;
        }
}

/* Compares two structures whose first member is a time. */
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
    ARRAY_KEEP(mark, &run->marks, run_holds(run, mark->time));
    ARRAY_KEEP(event, &run->events, run_holds(run, event->time));
    ARRAY_SORT(&run->marks, timed_compare);
    ARRAY_SORT(&run->events, timed_compare);
    ARRAY_SORT(&run->clocks, timed_compare);
    gaps_tidy(&run->gaps);
    run_extend_channels(run);
}

/* Converts a Unix time by the latest of the sorted `clocks` that is not past it. */
static int64_t run_time_of_unix(const struct run *run, int64_t unix_ns)
{
    struct clock_record clock = {run->start, run->header->start_unix_ns};
    ARRAY_FOREACH(later, &run->clocks)
        clock = later->unix_ns <= unix_ns ? *later : clock;
    return clock.time + (unix_ns - clock.unix_ns);
}

static int64_t run_bound_time(const struct run *run, int64_t ns, enum bound_kind kind)
{
    int64_t time = kind == BOUND_UNIX         ? run_time_of_unix(run, ns)
                   : kind == BOUND_BEFORE_END ? run->end - MIN(ns, TIME_LIMIT)
                                              : run->start + MIN(ns - run->lead, TIME_LIMIT);
    return MIN(MAX(time, run->start), run->start + TIME_LIMIT);
}

/* Sets `from` and `to`. Bounds that do not count from the start take a pass for the end and the
 * clocks. */
static int run_place_cut(struct run *run, struct cut cut)
{
    int64_t size = run->size;
    if (cut.from_kind != BOUND_SINCE_START || cut.to_kind != BOUND_SINCE_START) {
        run->from = run->to = TIME_LIMIT;
        seek_window(run);
        int r = run_read(run, READ_TIMES);
        if (r < 0)
            return r;
        run_settle_end(run);
        ARRAY_SORT(&run->clocks, timed_compare);
        cut = cut_choose_days(cut, run->header->start_unix_ns,
                              MIN(run_unix_ns(run, run->end), 4 * TIME_LIMIT));
    }
    run->from = run_bound_time(run, cut.from, cut.from_kind);
    run->to = run_bound_time(run, cut.to, cut.to_kind);
    run->size = size;
    run_unload(run);
    return 0;
}

int run_load(struct run *run, struct cut cut)
{
    int64_t size = run->size;
    int r = run_place_cut(run, cut);
    if (r < 0)
        return r;
    seek_window(run);
    enum read_mode mode = cut.in_slices ? READ_IN_SLICES : READ_ALL;
    if ((r = run_read(run, mode)) == -E2BIG) {
        run_unload(run);
        run->folding = calloc(1, sizeof(*run->folding));
        r = name_census_take(run, run->folding) ?: run_read(run, mode);
    }
    if (r == 0 && run->slices.count > 0 && run->work.kernels.count > 0) {
        run->size = size;
        run_unload(run);
        r = run_read(run, READ_ALL);
    }
    if (r < 0)
        return r;

    run_settle_times(run);
    if (run->options && run->options->deferred.size > 0)
        run_warn_of(run, LOSS_GPUS,
                    "a GPU driver was still starting, so its GPUs are not recorded; on NVIDIA, "
                    "nvidia-persistenced keeps the driver ready");
    run_check_profiles(run);
    run_settle_notes(run);
    run_settle_ranges(run);
    traced_time_settle(run);
    work_settle(run);
    stacks_settle(run);
    run_find_unsynchronised(run);
    return 0;
}

void run_deinit(struct run *run)
{
    traced_time_deinit(run);
    directory_deinit(run);
    name_folding_free(run->folding);
    work_deinit(&run->work);
    stacks_deinit(&run->stacks);
    codec_free(run->header);
    codec_free(run->options);
    codec_free(run->stop);
    ARRAY_FREE(&run->unsynchronised);
    ARRAY_FREE(&run->skipped);
    ARRAY_FREE(&run->describing);
    ARRAY_FREE(&run->recording);
    ARRAY_FREE(&run->ranges);
    ARRAY_FOREACH(slice, &run->slices)
        free(slice->edges);
    ARRAY_FREE(&run->slices);
    ARRAY_FREE(&run->weights);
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
