/* One GPU's causes, kernels and samples, as the figures that the rules judge. */
#include "ctl/figures/structure/analysis.h"
#include "proto/base/cleanup.h"

/* Kernels within a stall, as those that gather a checkpoint, take less than this. */
#define STALL_JOIN_NS (20 * NS_PER_MS)

/* A trace of less than this share of the steady time may have missed the stalls. */
#define WHOLE_TRACE_SHARE 0.9

/* What the GPU drew in a cause's time. Where that time has no place, it drew its least. What a
 * shared GPU drew is not the job's to save. */
static double analysis_cause_watts(const struct analysis *analysis,
                                   const struct feed_analysis *analysed, enum cause cause)
{
    const struct gpu_feed *feed = &analysed->feed;
    const windows *during = &analysed->causes.during[cause];
    if (gpu_is_shared(feed->run, feed->gpu))
        return NAN;
    if (feed->gpu == NOT_SAMPLED) {
        double watts = analysis->bins->gpu_count > 0 && feed->device == NO_DEVICE ? 0 : NAN;
        for (int gpu = 0; gpu < (int)analysis->bins->gpu_count; gpu++)
            watts += gpu_is_shared(feed->run, gpu) ? NAN : analysis_watts(analysis, gpu, during);
        return watts;
    }

    /* Readings blur a short gap with the work around it, and then show too much. */
    double blurred = tally_mean(&analysed->during[cause]),
           watts = tally_mean(&analysed->within[cause]);
    if (cause == CAUSE_PLAIN || (cause == CAUSE_STALL && analysed->causes.stalls_work))
        watts = blurred;
    else if (isnan(watts))
        watts = fmin(blurred, tally_mean(&analysed->at_rest));
    if (!isnan(watts))
        return watts * analysis_calibration(analysis, feed->gpu);
    if (during->count > 0)
        return analysis_watts(analysis, feed->gpu, during);
    return bins_extremes(feed->bins, feed->gpu, bins_watts(feed->bins, feed->gpu), &feed->scope)
               .least *
           analysis_calibration(analysis, feed->gpu);
}

/* Windows with less than `join` between them are one stretch. Gives the longest. */
static struct step cause_count_stretches(struct cause_time *spent, const windows *during,
                                         int64_t join)
{
    struct step longest = {0};
    int64_t start = 0, length = 0;
    ARRAY_FOREACH(window, during) {
        bool begins = window == during->items || window->start - window[-1].end >= join;
        start = begins ? window->start : start;
        length = (begins ? 0 : length) + (window->end - window->start);
        spent->count += begins;
        if (seconds(length) > spent->longest_s) {
            spent->longest_s = seconds(length);
            longest = (struct step){start, window->end};
        }
    }
    return longest;
}

static struct moment analysis_moment(const struct analysis *analysis, const struct gpu_feed *feed,
                                     struct step time)
{
    const struct report *report = analysis->report;
    struct moment moment = moment_of(feed->run, report_latest(report), time.start, time.end);
    moment.gpu = feed->gpu == NOT_SAMPLED ? NULL : report->gpus.items[analysis->gpus[feed->gpu]].id;
    return moment;
}

static struct cause_time analysis_describe_cause(const struct analysis *analysis,
                                                 const struct feed_analysis *analysed,
                                                 enum cause cause)
{
    const struct gpu_feed *feed = &analysed->feed;
    const windows *during = &analysed->causes.during[cause];
    struct cause_time spent = {.seconds = analysed->causes.seconds[cause]};
    if (spent.seconds > 0)
        spent.joules = spent.seconds * analysis_cause_watts(analysis, analysed, cause);
    struct step longest =
        cause_count_stretches(&spent, during, cause == CAUSE_STALL ? STALL_JOIN_NS : 0);
    if (during->count > 0)
        spent.longest = analysis_moment(analysis, feed, longest);
    unsigned likely = cause == CAUSE_INPUT ? HOST_LOADS : cause == CAUSE_STALL ? HOST_SAVES : 0;
    if (cause <= CAUSE_PAGEABLE && cause != CAUSE_DEVICE)
        spent.line = analysis_keep_line(analysis, feed_find_line(feed, during, likely));
    return spent;
}

/* Stalls are too rare to be estimated from a part of the time, so they are found in all of it, as
 * if there were no trace. */
static void analysis_describe_all_stalls(const struct analysis *analysis,
                                         const struct gpu_feed *feed, struct gpu_time *time)
{
    struct feed_analysis whole = {.feed = *feed};
    whole.feed.device = NO_DEVICE;
    whole.feed.scope = analysis->steady;
    if (feed->worker && feed->worker->source == STEPS_BY_KERNELS)
        whole.feed.worker = NULL;
    causes_find(&whole.causes, &whole.feed);
    time->causes[CAUSE_STALL] = analysis_describe_cause(analysis, &whole, CAUSE_STALL);
    time->saves = whole.causes.saves;
    causes_deinit(&whole.causes);
}

/* The time that was seen between stalls stands for all of the time between them. */
static void analysis_scale_causes(const struct analysis *analysis, const struct gpu_feed *feed,
                                  struct gpu_time *time)
{
    double seen_s = time->seen_s - time->causes[CAUSE_STALL].seconds;
    if (time->seen_s < WHOLE_TRACE_SHARE * time->steady_s)
        analysis_describe_all_stalls(analysis, feed, time);
    double scale = seen_s > 0 ? (time->steady_s - time->causes[CAUSE_STALL].seconds) / seen_s : 0;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        if (cause != CAUSE_STALL) {
            time->causes[cause].seconds *= scale;
            time->causes[cause].joules *= scale;
        }
}

static void analysis_describe_causes(const struct analysis *analysis,
                                     const struct feed_analysis *analysed, struct gpu_time *time)
{
    const struct gpu_feed *feed = &analysed->feed;
    const struct causes *causes = &analysed->causes;
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        time->causes[cause] = analysis_describe_cause(analysis, analysed, cause);

    /* DistributedDataParallel reduces gradients at the end of the backward pass. */
    const windows *waits = &causes->during[CAUSE_HOST];
    bool has_ranks = feed->worker && feed->worker->process->rank != NO_RANK;
    time->host_in_model = feed_mostly_shows(feed, HOST_IN_MODEL, waits);
    time->host_communicates =
        feed_mostly_shows(feed, HOST_AWAITS_RANKS | (has_ranks ? HOST_IN_BACKWARD : 0), waits);

    /* Where the gaps right at the synchronisations cost most, a long wait elsewhere is not to
     * blame. */
    CLEANUP(array_cleanup) windows syncing = windows_copy(&causes->during[CAUSE_SYNC]);
    if (seconds(windows_length(&syncing)) <=
        (causes->seconds[CAUSE_SYNC] + causes->seconds[CAUSE_HOST]) / 2)
        windows_unite(&syncing, &causes->blocked, 0);
    windows_keep(&syncing, &feed->scope, true);
    time->sync_line = analysis_keep_line(
        analysis, code_line_during(feed->run, &feed->samples, &syncing, &feed->scope));
    time->awaits_workers =
        feed_mostly_shows(feed, HOST_AWAITS_WORKERS, &causes->during[CAUSE_INPUT]);
    time->restarts_loader = feed_waits_for_restarts(feed, &causes->during[CAUSE_INPUT]);
    time->syncs = causes->syncs;
    time->blocked_s = seconds(windows_length(&causes->blocked));
    time->pageable_s = causes->pageable_s;
    time->pageable_bytes = causes->pageable_bytes;
    time->lacks_pinning = causes->lacks_pinning;
    time->saves = causes->saves;
    time->stalls_work = causes->stalls_work;
}

/* Where the host has no stacks, a DataLoader whose workers never rest explains the long waits. */
static void gpu_time_blame_workers(struct gpu_time *time)
{
    if (time->has_stacks || time->saves || !time->host.of_pytorch ||
        !(time->host.worker_cores >= WORKER_BEHIND_CORES))
        return;

    static const enum cause waits[] = {CAUSE_STALL, CAUSE_HOST};
    struct cause_time *input = &time->causes[CAUSE_INPUT];
    for (size_t i = 0; i < COUNT_OF(waits); i++) {
        struct cause_time *spent = &time->causes[waits[i]];
        input->seconds += spent->seconds;
        input->joules += spent->joules;
        input->count += spent->count;
        input->longest = spent->longest_s > input->longest_s ? spent->longest : input->longest;
        input->longest_s = fmax(input->longest_s, spent->longest_s);
        *spent = (struct cause_time){0};
    }
}

static void analysis_describe_kernels(const struct analysis *analysis, const struct gpu_feed *feed,
                                      struct gpu_time *time)
{
    const struct window *scope = feed->scope.items;
    int64_t start = scope->start, quarter = (scope[feed->scope.count - 1].end - start) / 4;
    struct tally first = {0}, last = {0};
    const struct kernel *plain = NULL;
    size_t workers = 0;
    ARRAY_FOREACH(worker, &analysis->workers) {
        if (worker->device != feed->device)
            continue;
        time->rank = workers++ == 0 ? worker->process->rank : NO_RANK;
        ARRAY_FOREACH(slot, &worker->kernels) {
            const struct kernel *kernel = *slot;
            double inside = seconds(windows_overlap(&feed->scope, kernel->start, kernel->end));
            struct tally *part = kernel->start < start + quarter        ? &first
                                 : kernel->start >= start + 3 * quarter ? &last
                                                                        : NULL;
            time->kernels += inside > 0;
            time->kernel_s += inside;
            time->category_s[analysis->classes[kernel->name].category] += inside;
            if (inside > 0 && analysis->classes[kernel->name].avoids_matrix_units &&
                (!plain || kernel->end - kernel->start > plain->end - plain->start))
                plain = kernel;
            if (part && inside > 0)
                tally_add(part, inside);
        }
    }
    if (plain)
        time->plain_kernel =
            texts_keep(&analysis->report->texts, texts_get(&feed->run->names, plain->name));
    time->kernel_growth = tally_mean(&last) / tally_mean(&first);
}

static void analysis_describe_samples(const struct analysis *analysis, const struct gpu_feed *feed,
                                      struct gpu_time *time)
{
    const struct run *run = analysis->run;
    const windows *steady = &analysis->steady;
    int64_t start = steady->items->start, length = steady->items[steady->count - 1].end - start;
    bool shared = gpu_is_shared(run, feed->gpu);
    for (enum binned metric = 0; metric < BINNED_COUNT; metric++)
        time->means[metric] = bins_mean(feed->bins, feed->gpu, metric, steady);
    time->greatest_clock =
        bins_extremes(feed->bins, feed->gpu, BINNED_CLOCK, &run->recording).greatest;
    time->watts = analysis_watts(analysis, feed->gpu, steady);
    for (int64_t i = 0; i < MEMORY_PARTS; i++) {
        CLEANUP(array_cleanup)
        windows part = run_recording_between(run, start + length / MEMORY_PARTS * i,
                                             start + length / MEMORY_PARTS * (i + 1));
        time->memory[i] =
            shared ? NAN : bins_extremes(feed->bins, feed->gpu, BINNED_MEMORY, &part).greatest;
    }
}

void analysis_add_gpu_time(const struct analysis *analysis, const struct feed_analysis *analysed)
{
    const struct gpu_feed *feed = &analysed->feed;
    struct gpu_time time = {
        .run = report_latest(analysis->report),
        .gpu = feed->gpu == NOT_SAMPLED ? NOT_SAMPLED : analysis->gpus[feed->gpu],
        .device = feed->device,
        .rank = NO_RANK,
        .by_kernels = feed->device != NO_DEVICE,
        .has_stacks = feed->samples.count > 0,
        .steady_s = seconds(windows_length(&analysis->steady)),
        .seen_s = seconds(windows_length(&feed->scope)),
        .kernel_growth = NAN,
        .host = host_load_of(&analysis->host, feed->processes),
    };
    analysis_describe_causes(analysis, analysed, &time);
    analysis_scale_causes(analysis, feed, &time);
    gpu_time_blame_workers(&time);
    analysis_describe_samples(analysis, feed, &time);
    if (time.by_kernels)
        analysis_describe_kernels(analysis, feed, &time);
    ARRAY_PUSH(&analysis->report->structure.gpus, time);
}
