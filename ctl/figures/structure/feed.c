#include "ctl/figures/structure/feed.h"

#include "proto/base/cleanup.h"

/* A sample of a stack stands for less time than this. */
#define STACK_BLUR_NS (50 * NS_PER_MS)

/* A function in which the host spends this share of the time is the job's loop. */
#define LOOP_SHARE 0.99

/* Whether a range lasts for several steps of the usual length, as an epoch's does. */
static bool feed_range_holds_steps(const struct gpu_feed *feed, const struct range *range)
{
    const struct gpu_worker *worker = feed->worker;
    if (!worker)
        return false;

    /* The steps that were queued when the host began to wait end within its range too. */
    size_t last = ARRAY_BISECT(step, &worker->steps, step->end <= range->end);
    return last >= STEPS_MIN && worker->steps.items[last - STEPS_MIN].start >= range->start &&
           range->end - worker->steps.items[last - 1].end < worker->median_ns;
}

/* By name, whether ranges are of an activity. A name of saving that comes in most steps is of the
 * model, as with checkpoints of activations, unless --trace python gave it. */
static bool *feed_range_names(const struct gpu_feed *feed, enum host_activity wanted)
{
    const struct run *run = feed->run;
    const struct gpu_worker *worker = feed->worker;
    bool *names = calloc(run->names.all.count + 1, sizeof(*names));
    for (size_t name = 0; name < run->names.all.count; name++)
        names[name] = feed->activities->of_ranges[name] & wanted;
    if (wanted != HOST_SAVES || !worker)
        return names;

    AUTO_FREE size_t *counts = calloc(run->names.all.count + 1, sizeof(*counts));
    int64_t traced = feed->samples.count > 0 ? run_phase_name(run, PHASE_CHECKPOINT) : -1;
    ARRAY_FOREACH(range, &worker->ranges)
        if ((*range)->name != traced && ++counts[(*range)->name] >= worker->steps.count)
            names[(*range)->name] = false;
    return names;
}

windows feed_ranges(const struct gpu_feed *feed, enum host_activity wanted)
{
    const struct run *run = feed->run;
    CLEANUP(array_cleanup) windows stretches = {0};
    AUTO_FREE bool *names = feed_range_names(feed, wanted);
    for (size_t i = 0; run->slices.count == 0 && i < run->ranges.count; i++) {
        const struct range *range = &run->ranges.items[i];
        if (names[range->name] &&
            feed->processes[run_process_at(run, range->stack_level)->number] &&
            !feed_range_holds_steps(feed, range))
            ARRAY_PUSH(&stretches, (struct window){range->start, range->end, 0});
    }
    bool spanned = false;
    ARRAY_FOREACH(span, &run->work.spans)
        if (feed->device == NO_DEVICE && names[span->name] && stretches.count > 0 &&
            feed->processes[run_process_at(run, span->stack_level)->number]) {
            stretches.count = spanned ? stretches.count : 0;
            spanned = true;
            ARRAY_PUSH(&stretches, (struct window){span->start, span->end, 0});
        }
    windows open = {0};
    windows_join(&open, &stretches);
    return open;
}

windows feed_sampled_time(const struct gpu_feed *feed, enum host_activity wanted)
{
    windows time = host_activity_time(feed->activities, &feed->samples, wanted);
    windows_keep(&time, &feed->scope, true);
    if ((double)windows_length(&time) > LOOP_SHARE * (double)windows_length(&feed->scope))
        time.count = 0;
    return time;
}

windows feed_input(const struct gpu_feed *feed, windows *loading)
{
    windows input = feed_ranges(feed, HOST_LOADS);
    CLEANUP(array_cleanup) windows unranged = {0};
    windows_keep(&input, &feed->scope, true);
    windows_keep(loading, &input, false);
    bool is_most = feed->device == NO_DEVICE && windows_length(loading) > windows_length(&input);
    ARRAY_FOREACH(stretch, loading)
        if (is_most || stretch->end - stretch->start >= STACK_BLUR_NS)
            windows_add(&unranged, stretch->start, stretch->end);
    windows_unite(&input, &unranged, 0);
    return input;
}

bool feed_mostly_shows(const struct gpu_feed *feed, enum host_activity wanted, const windows *time)
{
    CLEANUP(array_cleanup) windows shown = feed_sampled_time(feed, wanted);
    windows_keep(&shown, time, true);
    return windows_length(&shown) > windows_length(time) / 2;
}

/* The samples that have, or lack, some activities, if one thread's fill half of a time. */
static stack_sample_array feed_samples_in(const struct gpu_feed *feed, const windows *time,
                                          unsigned activities, bool having)
{
    stack_sample_array chosen = {0};
    AUTO_FREE int64_t *covered = calloc(feed->run->stack_levels.count + 1, sizeof(*covered));
    int64_t most = 0;
    ARRAY_FOREACH(sample, &feed->samples)
        if ((bool)(feed->activities->of_frames[(*sample)->frame] & activities) == having) {
            ARRAY_PUSH(&chosen, *sample);
            covered[(*sample)->stack_level] +=
                windows_overlap(time, (*sample)->start, (*sample)->end);
            most = MAX(most, covered[(*sample)->stack_level]);
        }
    if (most < windows_length(time) / 2)
        ARRAY_FREE(&chosen);
    return chosen;
}

struct code_line feed_find_line(const struct gpu_feed *feed, const windows *during, unsigned likely)
{
    CLEANUP(array_cleanup) stack_sample_array samples = feed_samples_in(feed, during, likely, true);
    if (!samples.items)
        samples = feed_samples_in(feed, during, HOST_AWAITS_RANKS, false);
    return code_line_during(feed->run, samples.items ? &samples : &feed->samples, during,
                            &feed->scope);
}

bool feed_waits_for_restarts(const struct gpu_feed *feed, const windows *input)
{
    CLEANUP(array_cleanup) windows restarts = feed_sampled_time(feed, HOST_RESTARTS_LOADER);
    int64_t near = 0;
    ARRAY_FOREACH(wait, input)
        if (windows_touch(&restarts, wait->start - STACK_BLUR_NS, wait->end))
            near += wait->end - wait->start;
    return near > windows_length(input) / 2;
}
