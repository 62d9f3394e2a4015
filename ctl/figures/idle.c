#include "ctl/figures/idle.h"

#include "proto/base/text.h"

/* A sample of compute.active below this is idle. Even one busy unit among hundreds reads higher. */
#define IDLE_ACTIVE 0.001

/* Counters are used only if they cover this share of the time that `busy` covers. */
#define COUNTERS_COVERAGE_MIN 0.9

/* A trace that may lack work is still used if `busy` shows at most this much more. */
#define UNTRACED_BUSY_MAX 0.05

void idle_merge(struct idle *idle, const struct idle *more)
{
    if (tally_is_empty(&more->time))
        return;
    idle->source = tally_is_empty(&idle->time) ? more->source : MIN(idle->source, more->source);
    tally_merge(&idle->time, &more->time);
}

bool idle_misses_waits(const struct idle *idle, const struct tally *busy)
{
    return idle->source == IDLE_BY_BUSY &&
           tally_mean(busy) + tally_mean(&idle->time) < 1 - IDLE_BUSY;
}

const char *idle_source_name(const struct idle *idle)
{
    static const char *const names[] = {
        [IDLE_BY_BUSY] = "busy", [IDLE_BY_COUNTERS] = "counters", [IDLE_BY_KERNELS] = "kernels"};
    return isnan(tally_integral(&idle->time)) ? NULL : names[idle->source];
}

struct tally *idle_flag_readings(struct idle_readings *idle, const struct run *run,
                                 const struct readings *readings, double *flags)
{
    const struct channel *channel = readings->series->channel;
    bool is_busy = channel->known == METRIC_BUSY;
    if (channel->pid != 0 ||
        !(is_busy || text_equal(texts_get(&run->metrics, channel->metric), "compute.active")))
        return NULL;
    for (size_t i = 0; i < readings->count; i++)
        flags[i] = readings->values[i] < (is_busy ? IDLE_BUSY : IDLE_ACTIVE);
    return is_busy ? &idle->by_busy : &idle->by_counters;
}

/* Finds when the GPU ran a kernel or a copy, and the pids of the processes that launched those. */
static void traced_gather(const struct run *run, int gpu, windows *working, struct map *pids)
{
    const struct traced_work *work = &run->work;
    CLEANUP(array_cleanup) windows all = {0};
    size_t previous = SIZE_MAX;
    ARRAY_FOREACH(kernel, &work->kernels) {
        if (work->devices.items[kernel->device].gpu != gpu)
            continue;

        /* Work that was launched in a pause is not traced, but the next kernel queues behind it. */
        struct window window = {kernel->start, kernel->end, 0};
        size_t stretch = windows_find(&run->recording, kernel->launch);
        if (stretch != previous && stretch < run->recording.count &&
            run->recording.items[stretch].start > run->from)
            window.start = MIN(window.start, kernel->launch);
        previous = stretch;
        uint64_t pid = (uint64_t)run_process_at(run, kernel->stack_level)->pid;
        ARRAY_PUSH(&all, window);
        map_put(pids, pid, pids);
    }
    ARRAY_FOREACH(kernel, &work->carried_over)
        if (work->devices.items[kernel->device].gpu == gpu)
            ARRAY_PUSH(&all, (struct window){kernel->start, kernel->end, 0});
    windows_join(working, &all);
}

static bool traced_may_lack_work(const struct run *run, int gpu, const struct map *pids)
{
    const struct reel_gpu *card = &run->gpus.items[gpu];
    bool may = MIN(card->shared_since, card->unsure_since) <= run->to || card->partitioned ||
               (!run->stop && run->to == run->end) || run->overlapped ||
               (run->losses & LOSS_OF_DATA) || run->refusals.count > 0;
    ARRAY_FOREACH(process, &run->processes)
        may |= (*process)->dropped > 0;
    ARRAY_FOREACH(gap, &run->gaps)
        may |= gap->gpu == GAP_ALL && windows_touch(&run->recording, gap->start, gap->end);
    ARRAY_FOREACH(slot, &run->channels) {
        const struct channel *channel = *slot;
        may |= channel->gpu == gpu && channel->pid != 0 &&
               windows_touch(&run->recording, channel->from, channel->until) &&
               !map_get(pids, (uint64_t)channel->pid);
    }
    return may;
}

void idle_measure(struct idle *idle, const struct run *run, int gpu,
                  const struct idle_readings *readings, const struct tally *busy)
{
    CLEANUP(array_cleanup) windows traced = {0};
    CLEANUP(map_deinit) struct map pids = {0};
    traced_gather(run, gpu, &traced, &pids);
    int64_t recorded = windows_length(&run->recording), working = 0;
    ARRAY_FOREACH(window, &traced)
        working += windows_overlap(&run->recording, window->start, window->end);

    if (working > 0 && !run->work.is_partial &&
        (!traced_may_lack_work(run, gpu, &pids) ||
         tally_mean(busy) <= (double)working / recorded + UNTRACED_BUSY_MAX)) {
        struct tally time = {.seconds = seconds(recorded), .integral = seconds(recorded - working)};
        *idle = (struct idle){time, IDLE_BY_KERNELS};
    } else if (readings->by_counters.seconds > COUNTERS_COVERAGE_MIN * busy->seconds) {
        *idle = (struct idle){readings->by_counters, IDLE_BY_COUNTERS};
    } else {
        /* A low reading just outside recording time lowers the mean, but is no idle time. */
        *idle = (struct idle){readings->by_busy, IDLE_BY_BUSY};
        if (tally_lacks_mean(busy))
            idle->time = (struct tally){0};
        else if (tally_min(busy) >= IDLE_BUSY)
            idle->time.integral = 0;
    }
}
