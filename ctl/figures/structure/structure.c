#include "ctl/figures/structure/analysis.h"
#include "ctl/figures/structure/steady.h"
#include "proto/base/cleanup.h"

/* A GPU that is less busy than this while the job is steady takes no part in it. */
#define WORKING_BUSY_MIN 0.005

/* A trace lacks work if `busy` shows this much more than it does. */
#define UNTRACED_BUSY_MAX 0.25

/* A reading of power reaches at least this far to each side, and a GPU's power takes as long again
 * to settle after its work. */
#define REACH_NS (20 * NS_PER_MS)

static void analysis_deinit(struct analysis *analysis)
{
    ARRAY_FOREACH(analysed, &analysis->feeds) {
        causes_deinit(&analysed->causes);
        free((void *)analysed->feed.processes);
        ARRAY_FREE(&analysed->feed.samples);
        ARRAY_FREE(&analysed->feed.scope);
    }
    workers_deinit(&analysis->workers);
    ARRAY_FREE(&analysis->feeds);
    ARRAY_FREE(&analysis->steady);
    ARRAY_FREE(&analysis->host.channels);
    free(analysis->launches);
    host_activities_deinit(&analysis->activities);
}

/* The energy of the run's GPUs in a time. With `counted_until`, only of what is new on each. */
static double analysis_joules(const struct analysis *analysis, struct step time,
                              int64_t *counted_until)
{
    const struct run *run = analysis->run;
    double joules = analysis->bins->gpu_count > 0 ? 0 : NAN;
    for (int gpu = 0; gpu < (int)analysis->bins->gpu_count; gpu++) {
        int64_t start = run_unix_ns(run, time.start), unknown = 0;
        int64_t *until = counted_until ? &counted_until[analysis->gpus[gpu]] : &unknown;
        CLEANUP(array_cleanup)
        windows part = run_recording_between(run, time.start + MAX(*until - start, 0), time.end);
        *until = MAX(*until, run_unix_ns(run, time.end));
        if (part.count > 0)
            joules += analysis_watts(analysis, gpu, &part) * seconds(windows_length(&part));
    }
    return joules;
}

/* A run that is steady along with an earlier one is another rank or host of the same job, and has
 * the same steps. */
static void analysis_add_steady(struct analysis *analysis, struct step steady)
{
    struct structure *structure = &analysis->report->structure;
    const struct run *run = analysis->run;
    const struct gpu_worker *leader = workers_leader(&analysis->workers);
    int64_t shift = run_unix_offset(run), length = windows_length(&analysis->steady);
    if (structure->steady.count == 0) {
        structure->startup_s = seconds(windows_overlap(&run->recording, run->from, steady.start));
        structure->startup =
            moment_of(run, report_latest(analysis->report), run->from, steady.start);
        structure->startup_j =
            analysis_joules(analysis, (struct step){run->from, steady.start}, NULL);
    }
    bool repeats =
        structure->steps.count > 0 &&
        windows_overlap(&structure->steady, steady.start + shift, steady.end + shift) > length / 2;
    windows_unite(&structure->steady, &analysis->steady, shift);
    ARRAY_EXTEND(&structure->counted_until, analysis->report->gpus.count + 1);
    structure->steady_j += analysis_joules(analysis, steady, structure->counted_until.items);
    if (!leader || repeats)
        return;

    ARRAY_FOREACH(step, &leader->steps)
        distribution_add(&structure->steps, step_length(run, step));
    structure->step_count += run->steady_steps ?: steady_count_steps(run, leader, steady);
    structure->step_source = leader->source;
    structure->trains = run_phase_name(run, PHASE_OPTIMIZER) >= 0;
}

static void analysis_find_launching_threads(struct analysis *analysis)
{
    const struct run *run = analysis->run;
    analysis->launches = calloc(run->stack_levels.count + 1, sizeof(*analysis->launches));
    ARRAY_FOREACH(kernel, &run->work.kernels)
        analysis->launches[kernel->stack_level] |= !kernel->is_copy;
}

/* The stack samples of some processes' main threads, and of their others that launch kernels. */
static stack_sample_array analysis_feeding_samples(const struct analysis *analysis,
                                                   const bool *processes)
{
    const struct run *run = analysis->run;
    stack_sample_array samples = {0};
    ARRAY_FOREACH(sample, &run->stacks.samples)
        if (processes[run_process_at(run, sample->stack_level)->number] &&
            (sample->main || analysis->launches[sample->stack_level]))
            ARRAY_PUSH(&samples, sample);
    return samples;
}

/* The steady time in which a device's work is known. When tracing begins, the device may still have
 * untraced work in its queue, so each stretch counts from its first kernel. */
static windows analysis_scope(const struct analysis *analysis, int device)
{
    const struct traced_work *work = &analysis->run->work;
    windows scope = {0};
    size_t next = 0;
    ARRAY_FOREACH(kernel, &work->kernels) {
        size_t stretch = windows_find(&work->traced_time, kernel->launch);
        if (kernel->device != device || stretch < next || stretch == work->traced_time.count ||
            kernel->launch < work->traced_time.items[stretch].start)
            continue;
        windows_add(&scope, kernel->start, work->traced_time.items[stretch].end);
        next = stretch + 1;
    }
    windows_keep(&scope, &analysis->steady, true);
    return scope;
}

/* A traced device is fed by its workers. Without a trace, nothing tells which process feeds which
 * GPU, so the leader stands for all; with no leader, the first process that has stacks does. The
 * feed gets a copy of `scope`. */
static void analysis_add_feed(struct analysis *analysis, int gpu, int device, const windows *scope)
{
    const struct run *run = analysis->run;
    const struct gpu_worker *leader = workers_leader(&analysis->workers);
    bool *processes = calloc(run->processes.count + 1, sizeof(*processes));
    struct gpu_feed feed = {
        run,    analysis->bins, device == NO_DEVICE ? leader : NULL, gpu,
        device, processes,      .classes = analysis->classes,        &analysis->activities};
    ARRAY_FOREACH(worker, &analysis->workers)
        if (device == NO_DEVICE ? worker == leader || !leader : worker->device == device) {
            processes[worker->process->number] = true;
            feed.worker = feed.worker ?: worker->steps.count > 0 ? worker : NULL;
        }
    if (analysis->workers.count == 0 && run->stacks.samples.count > 0)
        processes[run_process_at(run, run->stacks.samples.items->stack_level)->number] = true;
    feed.samples = analysis_feeding_samples(analysis, processes);
    feed.scope = windows_copy(scope);

    ARRAY_PUSH(&analysis->feeds, (struct feed_analysis){.feed = feed});
    struct feed_analysis *added = &analysis->feeds.items[analysis->feeds.count - 1];
    causes_find(&added->causes, &added->feed);
}

/* Whether a device ran kernels in steady time, and its trace has all of the job's work there. A
 * trace that lacks some would show a GPU at work as idle. */
static bool analysis_trusts_device(const struct analysis *analysis, int device,
                                   const windows *scope)
{
    const struct run *run = analysis->run;
    if (run->work.is_filtered)
        return false;
    int gpu = run->work.devices.items[device].gpu;
    CLEANUP(array_cleanup) windows working = {0};
    ARRAY_FOREACH(worker, &analysis->workers)
        if (worker->device == device &&
            (double)worker->process->dropped > 0.01 * (double)worker->kernels.count)
            return false;

    /* `busy` counts a short gap between two kernels as work. */
    size_t kernels = 0;
    ARRAY_FOREACH(kernel, &run->work.kernels)
        if (kernel->device == device) {
            windows_add(&working, kernel->start, kernel->end + NS_PER_MS);
            kernels += !kernel->is_copy && windows_hold(scope, kernel->start);
        }
    windows_keep(&working, scope, true);
    return kernels > 0 && (gpu == NOT_SAMPLED || gpu_has_tenants(&run->gpus.items[gpu], run->to) ||
                           !(bins_mean(analysis->bins, gpu, BINNED_BUSY, scope) >
                             (double)windows_length(&working) / (double)windows_length(scope) +
                                 UNTRACED_BUSY_MAX));
}

static void analysis_find_feeds(struct analysis *analysis)
{
    const struct run *run = analysis->run;
    int gpu_count = (int)analysis->bins->gpu_count;
    AUTO_FREE bool *traced = calloc((size_t)gpu_count + 1, sizeof(*traced));
    AUTO_FREE bool *tried = calloc(run->work.devices.count + 1, sizeof(*tried));
    ARRAY_FOREACH(worker, &analysis->workers) {
        if (worker->device == NO_DEVICE || tried[worker->device])
            continue;
        tried[worker->device] = true;
        int gpu = run->work.devices.items[worker->device].gpu;
        CLEANUP(array_cleanup) windows scope = analysis_scope(analysis, worker->device);
        if (analysis_trusts_device(analysis, worker->device, &scope)) {
            analysis_add_feed(analysis, gpu, worker->device, &scope);
            traced[gpu == NOT_SAMPLED ? gpu_count : gpu] = true;
        }
    }
    for (int gpu = 0; gpu < gpu_count; gpu++)
        if (!traced[gpu] && !gpu_is_shared(run, gpu) &&
            bins_mean(analysis->bins, gpu, BINNED_BUSY, &analysis->steady) >= WORKING_BUSY_MIN)
            analysis_add_feed(analysis, gpu, NO_DEVICE, &analysis->steady);

    /* Ranges alone still tell of waits. */
    if (analysis->feeds.count == 0)
        analysis_add_feed(analysis, NOT_SAMPLED, NO_DEVICE, &analysis->steady);
}

static void tally_add_settled(struct tally *tally, const windows *time,
                              const struct readings *readings)
{
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        int64_t at = readings->times[i],
                reach = MAX(readings->series->record.window_ns / 2, REACH_NS);
        double watts = readings->values[i];
        if (windows_overlap(time, at - reach - REACH_NS, at + reach) == 2 * reach + REACH_NS)
            tally_add(tally, watts);
    }
}

static void analysis_take_power(void *context, const struct readings *readings)
{
    const struct analysis *analysis = context;
    const struct channel *channel = readings->series->channel;
    ARRAY_FOREACH(analysed, &analysis->feeds) {
        if (analysed->feed.gpu != channel->gpu || analysed->feed.device == NO_DEVICE ||
            channel->pid != 0 || channel->known != METRIC_POWER)
            continue;
        tally_add_settled(&analysed->at_rest, &analysed->causes.rests, readings);
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
            tally_add_settled(&analysed->within[cause], &analysed->causes.during[cause], readings);
            tally_add_during(&analysed->during[cause], &analysed->causes.during[cause], readings);
        }
    }
}

static void analysis_take_host(void *context, const struct readings *readings)
{
    host_tallies_add(&((struct analysis *)context)->host, readings);
}

/* A trace's gaps are finer than a long run's bins, and a wait for input needs the host's load. Only
 * those take another pass over the samples. */
static int analysis_stream(struct analysis *analysis)
{
    bool needed = run_has_pytorch_workers(analysis->run);
    ARRAY_FOREACH(analysed, &analysis->feeds)
        needed |= analysed->feed.device != NO_DEVICE || analysed->causes.seconds[CAUSE_INPUT] > 0;
    analysis->host = (struct host_tallies){analysis->run, .time = &analysis->steady};
    struct stream_visitor visitor = {
        .readings = analysis_take_power, .device_readings = analysis_take_host, .gathers = true};
    return needed ? run_stream(analysis->run, &visitor, analysis) : 0;
}

static void analysis_add_pace(const struct analysis *analysis, const struct gpu_worker *worker)
{
    const struct run *run = analysis->run;
    struct report *report = analysis->report;
    int gpu =
        worker->device == NO_DEVICE ? NOT_SAMPLED : run->work.devices.items[worker->device].gpu;
    struct worker_pace pace = {
        report_latest(report), gpu == NOT_SAMPLED ? NOT_SAMPLED : analysis->gpus[gpu],
        worker->device,        worker->process->rank,
        worker->process->pid,  .machine = texts_keep(&report->texts, run_machine(run))};
    pace_measure(&pace, run, worker, analysis->classes, &report->texts);

    AUTO_FREE bool *only = calloc(run->processes.count + 1, sizeof(*only));
    only[worker->process->number] = true;
    CLEANUP(array_cleanup) stack_sample_array samples = analysis_feeding_samples(analysis, only);
    pace_measure_waits(&pace, run, worker, &analysis->activities, &samples);
    pace.lines = code_lines_busiest(run, &samples, &analysis->steady);
    ARRAY_FOREACH(line, &pace.lines)
        *line = analysis_keep_line(analysis, *line);
    ARRAY_PUSH(&report->structure.paces, pace);
}

int structure_add(struct report *report, struct run *run, const struct bins *bins, const int *gpus,
                  const struct meter *meters, const struct kernel_class *classes)
{
    CLEANUP(analysis_deinit)
    struct analysis analysis = {
        report, run, bins, gpus, meters, classes, .workers = workers_find(run)};
    struct step steady =
        run->is_steady ? (struct step){run->from, run->to} : steady_find(bins, &analysis.workers);
    analysis.steady = run_recording_between(run, steady.start, steady.end);
    host_activities_init(&analysis.activities, run);
    analysis_add_progress(&analysis);
    analysis_add_endings(&analysis);
    if (analysis.steady.count == 0)
        return 0;

    analysis_add_steady(&analysis, steady);
    analysis_find_launching_threads(&analysis);
    analysis_find_feeds(&analysis);
    int r = analysis_stream(&analysis);
    ARRAY_FOREACH(analysed, &analysis.feeds)
        analysis_add_gpu_time(&analysis, analysed);
    ARRAY_FOREACH(worker, &analysis.workers)
        if (worker->steps.count > 0)
            analysis_add_pace(&analysis, worker);
    return r;
}

void structure_finish(struct structure *structure)
{
    structure->median_s = distribution_quantile(&structure->steps, 0.5) / NS_PER_S;
    structure->p95_s = distribution_quantile(&structure->steps, 0.95) / NS_PER_S;

    double gpu_s = 0;
    ARRAY_FOREACH(time, &structure->gpus)
        gpu_s += time->steady_s;
    ARRAY_FOREACH(time, &structure->gpus)
        for (enum cause cause = 0; cause < CAUSE_COUNT; cause++) {
            const struct cause_time *spent = &time->causes[cause];
            structure->causes[cause].seconds +=
                spent->seconds / gpu_s * structure_steady_s(structure);
            structure->causes[cause].joules += spent->joules;
        }
}

void structure_deinit(struct structure *structure)
{
    ARRAY_FOREACH(pace, &structure->paces)
        pace_deinit(pace);
    ARRAY_FREE(&structure->paces);
    ARRAY_FOREACH(progress, &structure->progress)
        ARRAY_FREE(&progress->begun);
    ARRAY_FREE(&structure->progress);
    ARRAY_FREE(&structure->endings);
    ARRAY_FREE(&structure->gpus);
    ARRAY_FREE(&structure->steady);
    ARRAY_FREE(&structure->counted_until);
    distribution_deinit(&structure->steps);
}
