#include "ctl/figures/structure/causes.h"

#include <math.h>

#include "proto/base/cleanup.h"
#include "proto/tracers.h"

/* A kernel that is launched on an idle GPU starts within this time. One that waits longer was
 * queued, and the wait is the device's. */
#define LAUNCH_LATENCY_NS (30 * NS_PER_US)

/* Launching one kernel takes a host less than this, also from Python. */
#define LAUNCH_GAP_MAX_NS NS_PER_MS

/* If the host launches nothing for this long, and goes on just as the GPU runs dry, it waited. */
#define SYNC_WAIT_MIN_NS (300 * NS_PER_US)

/* A shorter matrix product would be little faster on any units. */
#define PRODUCT_MIN_NS (20 * NS_PER_US)

/* Smaller copies are of single numbers, where pinning saves nothing. */
#define BULK_COPY_BYTES (64 << 10)

/* A step is long at LONG_STEP times the median. Long steps are stalls if at most one in RARE_STEPS
 * is long. If the GPU works in it, as in evaluation, a stall needs WORKING_STALL times the median.
 */
#define LONG_STEP 1.5
#define RARE_STEPS 3
#define WORKING_STALL 3

/* A host's scheduler alone can delay a step by less than this. */
#define STALL_MIN_NS (10 * NS_PER_MS)

/* Without a trace, on a GPU that is busier than FULL_BUSY, a step of up to LARGE_STEP times the
 * median may just have a large batch. */
#define FULL_BUSY 0.9
#define LARGE_STEP 10

/* A loader with several workers runs out of batches in bursts, up to so many steps apart. */
#define BURST_STEPS 8

/* Where there are no steps, a stall is a pause of this length between longer stretches of work. */
#define STALL_NS (300 * NS_PER_MS)
#define STALL_BUSY 0.1

/* The gaps between one device's kernels and copies, and what ran there. */
struct device_timeline {
    windows kernels, copies, pageable, downloads, plain;
    windows queued, synced, waited, launching;
    windows before_upload; /* those of `waited` that a copy to the device ends */
};

static void timeline_deinit(struct device_timeline *timeline)
{
    windows *sets[] = {&timeline->kernels,      &timeline->copies, &timeline->pageable,
                       &timeline->downloads,    &timeline->plain,  &timeline->queued,
                       &timeline->synced,       &timeline->waited, &timeline->launching,
                       &timeline->before_upload};
    for (size_t i = 0; i < COUNT_OF(sets); i++)
        ARRAY_FREE(sets[i]);
}

static bool copy_is(const struct run *run, const struct kernel *work, const char *name)
{
    return work->is_copy && text_equal(texts_get(&run->names, work->name), name);
}

/* Classifies the gap from the end of `last` to the start of `next`. */
static void timeline_add_gap(struct device_timeline *timeline, struct causes *causes,
                             const struct gpu_feed *feed, const struct kernel *last,
                             const struct kernel *next)
{
    int64_t start = last->end, end = MIN(next->start, next->launch + 4 * LAUNCH_LATENCY_NS);
    if (next->launch + LAUNCH_LATENCY_NS <= start) {
        windows_add(&timeline->queued, start, next->start);
        return;
    }

    bool read_back = copy_is(feed->run, last, COPY_TO_HOST);
    int64_t blocked = last->end - last->launch;
    bool resumes = blocked >= SYNC_WAIT_MIN_NS && end - start < MIN(blocked / 2, LAUNCH_GAP_MAX_NS);
    bool synced = next->launch > start && (read_back || resumes);
    if (synced && windows_hold(&feed->scope, start)) {
        windows_add(&causes->blocked, last->launch, start);
        causes->syncs++;
    }
    if (end - start >= LAUNCH_GAP_MAX_NS) {
        windows_add(&timeline->waited, start, end);
        if (!read_back && copy_is(feed->run, next, COPY_TO_DEVICE))
            windows_add(&timeline->before_upload, start, end);
    } else if (synced || copy_is(feed->run, next, COPY_TO_HOST)) {
        windows_add(&timeline->synced, start, end);
    } else {
        windows_add(&timeline->launching, start, end);
    }
    windows_add(&timeline->queued, end, next->start);
}

static void timeline_build(struct device_timeline *timeline, struct causes *causes,
                           const struct gpu_feed *feed)
{
    const struct kernel *last = NULL;
    ARRAY_FOREACH(work, &feed->run->work.kernels) {
        if (work->device != feed->device)
            continue;
        if (last && work->start > last->end)
            timeline_add_gap(timeline, causes, feed, last, work);
        last = !last || work->end > last->end ? work : last;

        windows_add(work->is_copy ? &timeline->copies : &timeline->kernels, work->start, work->end);
        if (!work->is_copy && feed->classes[work->name].avoids_matrix_units &&
            work->end - work->start >= PRODUCT_MIN_NS)
            windows_add(&timeline->plain, work->start, work->end);
        if (copy_is(feed->run, work, COPY_TO_HOST))
            windows_add(&timeline->downloads, work->start, work->end);
        causes->lacks_pinning |= work->pinned < 0 && (copy_is(feed->run, work, COPY_TO_HOST) ||
                                                      copy_is(feed->run, work, COPY_TO_DEVICE));
        if (work->is_copy && work->pinned == 0 && work->bytes >= BULK_COPY_BYTES &&
            windows_touch(&feed->scope, work->start, work->end)) {
            windows_add(&timeline->pageable, work->start, work->end);
            causes->pageable_bytes += (double)work->bytes;
            causes->pageable_s += seconds(work->end - work->start);
        }
    }
    windows_keep(&timeline->pageable, &timeline->kernels, false);
    windows_keep(&timeline->copies, &timeline->kernels, false);
}

/* Gives a cause whatever part of a time no cause has yet. */
static void causes_claim(struct causes *causes, enum cause cause, const windows *time,
                         windows *left)
{
    CLEANUP(array_cleanup) windows claimed = windows_select(time, left, true);
    windows_keep(left, &claimed, false);
    windows_unite(&causes->during[cause], &claimed, 0);
    causes->seconds[cause] += seconds(windows_length(&claimed));
}

/* The part of a long step that is a stall: its pauses, if they make up half of the excess, or else
 * its beginning, if much other work ran in it. */
static void step_add_stall(const struct gpu_feed *feed, const struct step *step, int64_t excess,
                           const windows *pauses, double busy, windows *stalls)
{
    const struct gpu_worker *worker = feed->worker;
    CLEANUP(array_cleanup) windows own = {0};
    for (size_t i = windows_find(pauses, step->start);
         i < pauses->count && pauses->items[i].start < step->end; i++) {
        int64_t start = MAX(pauses->items[i].start, step->start);
        int64_t end = MIN(pauses->items[i].end, step->end);
        if (end - start >= excess / 20)
            windows_add(&own, start, end);
    }

    double launches = (double)(worker_kernels_before(worker, step->end) -
                               worker_kernels_before(worker, step->start));
    if (windows_length(&own) >= excess / 2) {
        ARRAY_FOREACH(pause, &own)
            windows_add(stalls, pause->start,
                        MIN(pause->end, pause->start + excess - pause->before));
    } else if (feed->device == NO_DEVICE
                   ? excess > (busy > FULL_BUSY ? LARGE_STEP - 1 : 1) * worker->median_ns
                   : excess > (WORKING_STALL - 1) * worker->median_ns &&
                         launches * (double)worker->steps.count >
                             (WORKING_STALL - 1) * (double)worker->kernels.count) {
        windows_add(stalls, step->start, step->start + excess);
    }
}

/* `pauses` are the times in which the GPU is known to have run no kernel. Sets `long_steps`. */
static windows feed_stalls(const struct gpu_feed *feed, const windows *pauses, const windows *input,
                           size_t *long_steps)
{
    const struct gpu_worker *worker = feed->worker;
    double busy = bins_mean(feed->bins, feed->gpu, BINNED_BUSY, &feed->scope);
    windows stalls = {0};
    *long_steps = 0;
    if (!worker) {
        ARRAY_FOREACH(pause, pauses)
            if (pause->end - pause->start >= STALL_NS)
                windows_add(&stalls, pause->start, pause->end);
        if (windows_length(&feed->scope) - windows_length(&stalls) <
            (int64_t)stalls.count * STALL_NS)
            stalls.count = 0;
        return stalls;
    }

    ARRAY_FOREACH(step, &worker->steps) {
        int64_t length =
            step_length(feed->run, step) - windows_overlap(input, step->start, step->end);
        if ((double)length <= LONG_STEP * (double)worker->median_ns ||
            length - worker->median_ns < STALL_MIN_NS)
            continue;
        ++*long_steps;
        step_add_stall(feed, step, length - worker->median_ns, pauses, busy, &stalls);
    }
    if (*long_steps * RARE_STEPS > worker->steps.count + RARE_STEPS)
        stalls.count = 0;
    return stalls;
}

/* A stack sample's edges are blurred, so a long gap is taken whole if most of it was loading. */
static windows feed_traced_input(const struct gpu_feed *feed,
                                 const struct device_timeline *timeline)
{
    CLEANUP(array_cleanup) windows loading = feed_sampled_time(feed, HOST_LOADS);
    CLEANUP(array_cleanup) windows ranged = feed_input(feed, &loading);
    CLEANUP(array_cleanup) windows gaps = {0};
    windows input = {0};
    ARRAY_FOREACH(gap, &timeline->waited)
        if (windows_overlap(&loading, gap->start, gap->end) > (gap->end - gap->start) / 2)
            windows_add(&input, gap->start, gap->end);
    windows_unite(&input, &ranged, 0);
    windows_unite(&gaps, &timeline->waited, 0);
    windows_unite(&gaps, &timeline->launching, 0);
    windows_unite(&gaps, &timeline->synced, 0);
    windows_keep(&input, &gaps, true);
    return input;
}

static void causes_from_trace(struct causes *causes, const struct gpu_feed *feed, windows *left)
{
    CLEANUP(timeline_deinit) struct device_timeline timeline = {0};
    timeline_build(&timeline, causes, feed);
    CLEANUP(array_cleanup) windows input = feed_traced_input(feed, &timeline);
    CLEANUP(array_cleanup) windows saving = feed_ranges(feed, HOST_SAVES);
    CLEANUP(array_cleanup) windows pauses = windows_select(&feed->scope, &timeline.kernels, false);
    windows_keep(&saving, &pauses, true);
    size_t long_steps;
    CLEANUP(array_cleanup) windows stalls = feed_stalls(feed, &pauses, &input, &long_steps);

    int64_t downloading = 0, working = 0;
    ARRAY_FOREACH(stall, &stalls) {
        downloading += windows_overlap(&timeline.downloads, stall->start, stall->end);
        working += windows_overlap(&timeline.kernels, stall->start, stall->end);
    }
    causes->stalls_work = working > windows_length(&stalls) / 2;
    causes->saves = saving.count > 0 ? windows_length(&saving) > windows_length(&stalls) / 2
                                     : downloading > windows_length(&stalls) / 100 ||
                                           feed_mostly_shows(feed, HOST_SAVES, &stalls);
    causes_claim(causes, CAUSE_INPUT, &input, left);
    causes_claim(causes, CAUSE_STALL, &saving, left);

    /* With no word from the host, a wait that ends with an upload is taken to be for a batch. */
    bool guesses = input.count == 0 && feed->samples.count == 0;
    if (guesses && !causes->saves && long_steps > STEPS_MIN &&
        (long_steps + 1) * BURST_STEPS > feed->worker->steps.count)
        causes_claim(causes, CAUSE_INPUT, &timeline.before_upload, left);
    causes_claim(causes, CAUSE_STALL, &stalls, left);
    if (guesses)
        causes_claim(causes, CAUSE_INPUT, &timeline.before_upload, left);
    causes_claim(causes, CAUSE_PAGEABLE, &timeline.pageable, left);
    causes_claim(causes, CAUSE_SYNC, &timeline.synced, left);
    causes_claim(causes, CAUSE_HOST, &timeline.waited, left);
    causes_claim(causes, CAUSE_LAUNCH, &timeline.launching, left);
    causes_claim(causes, CAUSE_DEVICE, &timeline.queued, left);
    causes_claim(causes, CAUSE_COPY, &timeline.copies, left);
    causes_claim(causes, CAUSE_PLAIN, &timeline.plain, left);

    /* The GPU also rests just before its first work and after its last. */
    const windows *kernels = &timeline.kernels;
    if (kernels->count > 0) {
        int64_t start = kernels->items[0].start, end = kernels->items[kernels->count - 1].end;
        windows_add(&causes->rests, start - STALL_NS, start);
        windows_add(&causes->rests, end, end + STALL_NS);
    }
    windows_unite(&causes->rests, &timeline.waited, 0);
    windows_keep(&causes->rests, &feed->run->work.traced_time, true);

    /* A host that never waited would have been ahead by that time, and hidden as many launches. */
    CLEANUP(array_cleanup) windows synchronising = feed_sampled_time(feed, HOST_SYNCHRONISES);
    windows_unite(&causes->blocked, &synchronising, 0);
    windows_keep(&causes->blocked, &causes->during[CAUSE_STALL], false);
    double hidden = fmin(causes->seconds[CAUSE_LAUNCH], seconds(windows_length(&causes->blocked)));
    causes->seconds[CAUSE_LAUNCH] -= hidden;
    causes->seconds[CAUSE_SYNC] += hidden;
}

/* The stretches of the scope in which `busy` is well below its mean and reaches nearly 0. Its
 * readings may happen to fall only in the gaps of a quick loop, so a stretch with more than the
 * usual power is left out. */
static windows feed_sampled_pauses(const struct gpu_feed *feed, double busy)
{
    const struct bins *bins = feed->bins;
    CLEANUP(array_cleanup) windows pauses = {0};
    double least = NAN;
    for (size_t i = 0, first = 0; i <= bins->count; i++) {
        double value = bins_value(bins, feed->gpu, BINNED_BUSY, i);
        if (value < fmax(busy, 0.5) * 0.8) {
            least = fmin(least, value);
            continue;
        }
        if (least < STALL_BUSY * busy)
            windows_add(&pauses, bins_time(bins, first), bins_time(bins, i));
        first = i + 1;
        least = NAN;
    }

    enum binned metric = bins_watts(bins, feed->gpu);
    double usual = bins_mean(bins, feed->gpu, metric, &feed->scope);
    windows quiet = {0};
    ARRAY_FOREACH(pause, &pauses) {
        windows one = {.items = &(struct window){pause->start, pause->end, 0}, .count = 1};
        if (!(round(bins_mean(bins, feed->gpu, metric, &one)) > round(usual)))
            windows_add(&quiet, pause->start, pause->end);
    }
    windows_keep(&quiet, &feed->scope, true);
    return quiet;
}

static void causes_from_samples(struct causes *causes, const struct gpu_feed *feed, windows *left)
{
    double busy = gpu_is_shared(feed->run, feed->gpu)
                      ? NAN
                      : bins_mean(feed->bins, feed->gpu, BINNED_BUSY, &feed->scope);
    double idle_s = (1 - busy) * seconds(windows_length(&feed->scope));
    CLEANUP(array_cleanup) windows loading = feed_sampled_time(feed, HOST_LOADS);
    CLEANUP(array_cleanup) windows input = feed_input(feed, &loading);
    CLEANUP(array_cleanup) windows saving = feed_ranges(feed, HOST_SAVES);
    CLEANUP(array_cleanup)
    windows pauses = busy > 0 ? feed_sampled_pauses(feed, busy) : (windows){0};
    windows_keep(&saving, &feed->scope, true);
    causes_claim(causes, CAUSE_INPUT, &input, left);
    size_t long_steps;
    CLEANUP(array_cleanup)
    windows stalls = feed_stalls(feed, saving.count > 0 ? &saving : &pauses,
                                 &causes->during[CAUSE_INPUT], &long_steps);
    causes_claim(causes, CAUSE_STALL, &saving, left);
    causes_claim(causes, CAUSE_STALL, &stalls, left);
    causes->saves = windows_length(&saving) > windows_length(&stalls) / 2 ||
                    feed_mostly_shows(feed, HOST_SAVES, &stalls);
    if (isnan(idle_s))
        return;

    /* The host's waits cost only as much as the GPU was idle. */
    causes->seconds[CAUSE_INPUT] = fmin(causes->seconds[CAUSE_INPUT], idle_s);
    idle_s -= causes->seconds[CAUSE_INPUT];
    if (!feed->worker || causes->saves)
        causes->seconds[CAUSE_STALL] = fmin(causes->seconds[CAUSE_STALL], idle_s);
    causes->seconds[CAUSE_HOST] =
        fmin(fmax(idle_s - causes->seconds[CAUSE_STALL], 0), seconds(windows_length(left)));
}

void causes_find(struct causes *causes, const struct gpu_feed *feed)
{
    CLEANUP(array_cleanup) windows left = windows_copy(&feed->scope);
    *causes = (struct causes){0};
    if (feed->device == NO_DEVICE)
        causes_from_samples(causes, feed, &left);
    else
        causes_from_trace(causes, feed, &left);
}

void causes_deinit(struct causes *causes)
{
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        ARRAY_FREE(&causes->during[cause]);
    ARRAY_FREE(&causes->blocked);
    ARRAY_FREE(&causes->rests);
}
