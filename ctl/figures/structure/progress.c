#include "ctl/figures/structure/analysis.h"

#include "proto/base/cleanup.h"

#define HANG_NS_MIN (HANG_S_MIN * NS_PER_S)

/* A range is overdue at these multiples of its longest and of its mean instance. */
#define OVERDUE_LONGEST 2
#define OVERDUE_MEAN 10

/* A time without progress is unusual at this multiple of the longest one after the start-up, for
 * which the first part of all progress is left out. */
#define UNUSUAL_WAIT 3
#define STARTUP_PARTS 10

#define OPEN_RANGES_MAX 16 /* of a process: the latest to begin */
#define COUNTED_NAMES_MAX 64
#define STACK_FRAMES_MAX 12

/* A thread stands still if one line has this share of its time, which allows for polling. */
#define STILL_SHARE 0.5

#define ANY_THREAD (-1)

/* What a run has of one process. */
struct process_work {
    const struct process *process;
    const struct gpu_worker *worker;     /* that has its ranges; NULL if it has no work */
    bool *gpus;                          /* by the run's GPU: whether it is known to use that */
    int64_t kernels_until, begun_until;  /* its latest kernel's end, and range's beginning */
    ARRAY_OF(const struct range *) open; /* the latest to begin first */
    stack_sample_array samples;
    int64_t thread; /* whose ranges count, or ANY_THREAD */
};

static int64_t range_thread(const struct run *run, const struct range *range)
{
    return run->stack_levels.items[range->stack_level]->thread;
}

static int64_t recorded_ns(const struct run *run, int64_t start, int64_t end)
{
    return windows_overlap(&run->recording, start, end);
}

static void works_gather(struct process_work *works, const struct analysis *analysis)
{
    const struct run *run = analysis->run;
    ARRAY_FOREACH(worker, &analysis->workers) {
        struct process_work *work = &works[worker->process->number];
        work->process = worker->process;
        work->worker = !work->worker || worker->ranges.count > 0 ? worker : work->worker;
        work->gpus = work->gpus ?: run_process_gpus(run, worker->process->pid);
        work->thread = ANY_THREAD;
        if (worker->device != NO_DEVICE &&
            run->work.devices.items[worker->device].gpu != NOT_SAMPLED)
            work->gpus[run->work.devices.items[worker->device].gpu] = true;
        ARRAY_FOREACH(kernel, &worker->kernels)
            work->kernels_until = MAX(work->kernels_until, (*kernel)->end);
        ARRAY_FOREACH(range, &worker->ranges)
            work->begun_until = MAX(work->begun_until, (*range)->start);
    }
    ARRAY_FOREACH(range, &run->ranges) {
        const struct stack_level *level = run->stack_levels.items[range->stack_level];
        if (level->unfinished)
            ARRAY_PUSH(&works[level->process->number].open, range);
    }
    ARRAY_FOREACH(sample, &run->stacks.samples)
        ARRAY_PUSH(&works[run_process_at(run, sample->stack_level)->number].samples, sample);
}

/* A timeout or an interrupt ends the ranges in which a process hung, as the process dies. */
static bool range_was_unwound(const struct run *run, const struct process_work *work,
                              const struct range *range)
{
    const struct process *process = work->process;
    return range->end - work->begun_until >= HANG_NS_MIN &&
           (process->is_abrupt || process->exit_status.value != 0 || run_command_has_failed(run));
}

static int range_compare_latest_first(const void *left, const void *right)
{
    const struct range *const *a = left, *const *b = right;
    return ORDER((*b)->start, (*a)->start) ?: ORDER(*a, *b);
}

static void work_settle_open(struct process_work *work, const struct run *run)
{
    for (size_t i = work->worker->ranges.count;
         i-- > 0 && range_was_unwound(run, work, work->worker->ranges.items[i]);)
        ARRAY_PUSH(&work->open, work->worker->ranges.items[i]);
    ARRAY_SORT(&work->open, range_compare_latest_first);
    work->open.count = MIN(work->open.count, OPEN_RANGES_MAX);
}

/* A range that later ones of its name have passed was only never ended. */
static bool range_is_overdue(const struct run *run, const struct process_work *work,
                             const struct range *open)
{
    int64_t length = recorded_ns(run, open->start, open->end), count = 0;
    double sum = 0;
    if (length < HANG_NS_MIN || range_awaits_work(texts_get(&run->names, open->name)))
        return false;
    ARRAY_FOREACH(slot, &work->worker->ranges) {
        const struct range *range = *slot;
        if (range->name != open->name || range == open)
            continue;
        if (range->start > open->start || OVERDUE_LONGEST * (range->end - range->start) > length)
            return false;
        count++;
        sum += (double)(range->end - range->start);
    }
    return count >= STEPS_MIN - 1 && OVERDUE_MEAN * sum / (double)count <= (double)length;
}

/* Another thread's ranges, such as a monitor's, do not hide an overdue one. */
static void work_choose_thread(struct process_work *work, const struct run *run)
{
    ARRAY_FOREACH(open, &work->open)
        if (work->thread == ANY_THREAD && range_is_overdue(run, work, *open))
            work->thread = range_thread(run, *open);
    ARRAY_KEEP(open, &work->open,
               work->thread == ANY_THREAD || range_thread(run, *open) == work->thread);
}

static int64_t work_last_time(const struct process_work *work, const struct run *run)
{
    int64_t last = MAX(work->kernels_until, work->open.count > 0 ? work->open.items[0]->start : 0);
    for (size_t i = work->worker->ranges.count; i-- > 0;) {
        const struct range *range = work->worker->ranges.items[i];
        if (!range_was_unwound(run, work, range) &&
            (work->thread == ANY_THREAD || range_thread(run, range) == work->thread))
            return MAX(last, range->end);
    }
    return last;
}

/* The longest recording time without progress, after the start-up and before `last`. */
static int64_t worker_longest_wait(const struct gpu_worker *worker, const struct run *run,
                                   int64_t last)
{
    size_t count = worker->ranges.count ?: worker->kernels.count;
    int64_t longest = count < STEPS_MIN ? TIME_LIMIT / UNUSUAL_WAIT : 0, before = TIME_LIMIT;
    for (size_t i = count / STARTUP_PARTS; i < count; i++) {
        int64_t end =
            worker->ranges.count > 0 ? worker->ranges.items[i]->end : worker->kernels.items[i]->end;
        if (end - before > longest && end <= last)
            longest = MAX(longest, recorded_ns(run, before, end));
        before = end;
    }
    return longest;
}

/* What some stack samples saw of a function. */
struct function_time {
    int64_t ns;
    int last_line;
    const struct stack_sample *counted; /* the latest, which may hold it many times */
};

static void function_times_add(struct map *functions, const struct stack_frame *frame,
                               const struct stack_sample *sample)
{
    uint64_t key = frame_function_key(frame);
    struct function_time *time =
        map_get(functions, key) ?: map_add_new(functions, key, sizeof(*time));
    if (time->counted != sample)
        *time = (struct function_time){time->ns + sample->end - sample->start,
                                       MAX(time->last_line, frame->line), sample};
}

/* Whether a stack is within the loop that took the steps. The loop's function is the innermost in
 * which the steps spent most of their time, and the loop ends at the last line seen there. */
static bool frame_is_in_loop(const struct run *run, const stack_sample_array *samples,
                             const struct stack_frame *frame, const struct gpu_worker *worker)
{
    if (worker->steps.count == 0)
        return false;
    int64_t start = worker->steps.items[0].start;
    int64_t end = worker->steps.items[worker->steps.count - 1].end;
    CLEANUP(map_free_all) struct map functions = {0};
    int64_t all = 0;
    ARRAY_FOREACH(slot, samples) {
        const struct stack_sample *sample = *slot;
        if (!sample->main || sample->start < start || sample->end > end)
            continue;
        all += sample->end - sample->start;
        for (const struct stack_frame *seen = stacks_frame(&run->stacks, sample->frame); seen;
             seen = stacks_frame(&run->stacks, seen->caller))
            if (seen->own)
                function_times_add(&functions, seen, sample);
    }
    for (; frame; frame = stacks_frame(&run->stacks, frame->caller)) {
        const struct function_time *time = map_get(&functions, frame_function_key(frame));
        if (time && time->ns > all / 2)
            return frame->line <= time->last_line;
    }
    return false;
}

static const char *frame_describe_stack(const struct analysis *analysis,
                                        const struct stack_frame *frame)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (int depth = 0; frame && depth < STACK_FRAMES_MAX; depth++) {
        buffer_printf(&text, "%s%s (%s:%d)", depth > 0 ? " < " : "", frame->function, frame->file,
                      frame->line);
        frame = stacks_frame(&analysis->run->stacks, frame->caller);
    }
    return texts_keep(&analysis->report->texts, buffer_text(&text));
}

/* The stack that a thread had longest after `since`, or else its last. `share` is that of the
 * stack's own line in that time. */
static const struct stack_frame *work_find_stack(const struct process_work *work,
                                                 const struct run *run, int64_t since,
                                                 double *share)
{
    CLEANUP(map_free_all) struct map times = {0};
    const struct stack_frame *found = NULL;
    double longest = 0, all = 0, same = 0;
    ARRAY_FOREACH(slot, &work->samples) {
        const struct stack_sample *sample = *slot;
        const struct stack_frame *frame = stacks_frame(&run->stacks, sample->frame);
        if (work->thread == ANY_THREAD
                ? !sample->main
                : run->stack_levels.items[sample->stack_level]->thread != work->thread)
            continue;
        if (sample->end <= since) {
            found = frame->place != NO_FRAME || !found ? frame : found;
            continue;
        }
        double *time =
            map_get(&times, frame->number) ?: map_add_new(&times, frame->number, sizeof(*time));
        *time += (double)(sample->end - MAX(sample->start, since));
        found = *time > longest ? frame : found;
        longest = fmax(longest, *time);
    }
    MAP_FOREACH(entry, &times) {
        double time = *(const double *)entry->value;
        all += time;
        same += found && stacks_frame(&run->stacks, (uint32_t)entry->key)->place == found->place
                    ? time
                    : 0;
    }
    *share = same / all;
    return found;
}

static void progress_add_stack(struct last_progress *progress, const struct analysis *analysis,
                               const struct process_work *work, int64_t last)
{
    const struct run *run = analysis->run;
    double share;
    const struct stack_frame *frame =
        work_find_stack(work, run, progress->silent_s >= HANG_S_MIN ? last : TIME_LIMIT, &share);
    if (!frame)
        return;
    const struct stack_frame *place = stacks_frame(&run->stacks, frame->place);
    progress->stack = frame_describe_stack(analysis, frame);
    if (place)
        progress->line = analysis_keep_line(
            analysis, (struct code_line){place->file, place->function, place->line, share});
    if (isnan(share))
        return;

    unsigned activities = analysis->activities.of_frames[frame->number];
    progress->stack_moves = share < STILL_SHARE || activities & HOST_COMPILES;
    progress->saves |= !!(activities & HOST_SAVES);
    progress->awaits_ranks |= !!(activities & HOST_AWAITS_RANKS);
    progress->awaits_gpu = activities & (HOST_SYNCHRONISES | HOST_IN_BACKWARD);
    progress->in_loop =
        progress->trains && frame_is_in_loop(run, &work->samples, frame, work->worker);
}

static void progress_count_range(struct last_progress *progress, const char *name)
{
    ARRAY_FOREACH(counted, &progress->begun)
        if (counted->name == name) {
            counted->count++;
            return;
        }
    if (progress->begun.count < COUNTED_NAMES_MAX)
        ARRAY_PUSH(&progress->begun, (struct range_count){name, 1});
}

static void progress_count_ranges(struct last_progress *progress, const struct analysis *analysis,
                                  const struct process_work *work)
{
    const struct run *run = analysis->run;
    if (run->from > work->process->joined || run->recording.count != 1 || work->process->dropped)
        return;
    ARRAY_FOREACH(range, &work->worker->ranges)
        progress_count_range(progress, texts_get(&run->names, (*range)->name));
    ARRAY_FOREACH(range, &work->open)
        if (run->stack_levels.items[(*range)->stack_level]->unfinished)
            progress_count_range(progress, texts_get(&run->names, (*range)->name));
    ARRAY_FOREACH(counted, &progress->begun)
        counted->name = texts_keep(&analysis->report->texts, counted->name);
}

/* Where nothing tells which GPU is the process's, any that works may be. */
static void progress_add_gpu(struct last_progress *progress, const struct analysis *analysis,
                             const bool *used, int64_t last, int64_t until)
{
    int count = (int)analysis->bins->gpu_count;
    bool known = count == 1 || memchr(used, true, (size_t)count);
    for (int gpu = 0; gpu < count; gpu++) {
        if (known && count > 1 && !used[gpu])
            continue;
        struct gpu_activity activity = progress->silent_s >= HANG_S_MIN
                                           ? gpu_activity_between(analysis->bins, gpu, last, until)
                                           : progress->activity;
        if (known && (progress->gpu == NOT_SAMPLED || activity.state > progress->activity.state))
            progress->gpu = analysis->gpus[gpu];
        if (activity.state > progress->activity.state)
            progress->activity = activity;
    }
}

static struct last_progress progress_between(const struct analysis *analysis, int64_t last,
                                             int64_t until)
{
    const struct run *run = analysis->run;
    return (struct last_progress){report_latest(analysis->report),
                                  .rank = NO_RANK,
                                  .gpu = NOT_SAMPLED,
                                  .time_s = seconds(last - run->start),
                                  .unix_ns = run_unix_ns(run, last),
                                  .until_unix_ns = run_unix_ns(run, until),
                                  .silent_s = seconds(recorded_ns(run, last, until)),
                                  .silence =
                                      moment_of(run, report_latest(analysis->report), last, until),
                                  .activity = {GPU_UNKNOWN, NAN, NAN}};
}

static bool run_lacks_start(const struct run *run)
{
    return run->from > run->start || run->header->dropped_ns > 0;
}

static void analysis_add_process(const struct analysis *analysis, struct process_work *work)
{
    const struct run *run = analysis->run;
    const struct process *process = work->process;
    work_settle_open(work, run);
    work_choose_thread(work, run);
    int64_t until = MIN(process->left ?: run->to, run->to);
    int64_t last = MIN(work_last_time(work, run), until);

    struct last_progress progress = progress_between(analysis, last, until);
    progress.begin_unix_ns = run_unix_ns(run, MAX(process->joined, run->start));
    progress.pid = process->pid;
    progress.rank = process->rank;
    progress.has_left = until < run->to;
    if (work->open.count > 0)
        progress.range =
            texts_keep(&analysis->report->texts, texts_get(&run->names, work->open.items[0]->name));
    if (progress.silent_s >= HANG_S_MIN) {
        progress.is_overdue = work->thread != ANY_THREAD;
        progress.is_unusual = recorded_ns(run, last, until) >=
                              UNUSUAL_WAIT * worker_longest_wait(work->worker, run, last);
        progress.trains = run_phase_name(run, PHASE_OPTIMIZER) >= 0;
        progress.saves = progress.range &&
                         analysis->activities.of_ranges[work->open.items[0]->name] & HOST_SAVES;
        progress.awaits_ranks = progress.range && range_awaits_ranks(progress.range);
        progress_count_ranges(&progress, analysis, work);
    }
    progress_add_stack(&progress, analysis, work, last);
    progress_add_gpu(&progress, analysis, work->gpus, last, until);
    ARRAY_FOREACH(other, &analysis->workers)
        progress.is_helper |= process->rank != NO_RANK && other->process->rank == process->rank &&
                              other->process->joined < process->joined &&
                              (other->process->left ?: run->to) >= until;

    struct structure *structure = &analysis->report->structure;
    structure->lacks_last_progress |=
        run_lacks_start(run) && process->joined < run->from && progress.silent_s >= HANG_S_MIN &&
        progress.activity.state != GPU_WORKS &&
        (work->worker->ranges.count ?: work->worker->kernels.count) < STEPS_MIN;
    ARRAY_PUSH(&structure->progress, progress);
}

static void analysis_add_gpus(const struct analysis *analysis)
{
    const struct run *run = analysis->run;
    bool any_works = false;
    for (int gpu = 0; gpu < (int)analysis->bins->gpu_count; gpu++) {
        any_works |=
            gpu_activity_between(analysis->bins, gpu, run->from, run->to).state == GPU_WORKS;
        struct gpu_stop stop = gpu_find_stop(analysis->bins, gpu);
        if (stop.worked_until == run->from || gpu_is_shared(run, gpu))
            continue;
        int64_t until = stop.spun_until > stop.worked_until ? stop.spun_until : run->to;
        struct last_progress progress = progress_between(analysis, stop.worked_until, until);
        progress.gpu = analysis->gpus[gpu];
        progress.is_unusual = true;
        progress.activity = gpu_activity_between(analysis->bins, gpu, stop.worked_until, until);
        ARRAY_PUSH(&analysis->report->structure.progress, progress);
    }
    analysis->report->structure.lacks_last_progress |= run_lacks_start(run) && !any_works;
}

void analysis_add_progress(const struct analysis *analysis)
{
    const struct run *run = analysis->run;
    AUTO_FREE struct process_work *works = calloc(run->processes.count + 1, sizeof(*works));
    size_t before = analysis->report->structure.progress.count;
    if (run->slices.count == 0)
        works_gather(works, analysis);

    /* Kernels that were traced in only a part of the time do not tell when work stopped. */
    for (struct process_work *work = works; work < works + run->processes.count; work++) {
        if (work->worker && (work->worker->ranges.count > 0 || work->process->untraced.count == 0))
            analysis_add_process(analysis, work);
        free(work->gpus);
        ARRAY_FREE(&work->open);
        ARRAY_FREE(&work->samples);
    }
    if (analysis->report->structure.progress.count == before)
        analysis_add_gpus(analysis);
}
