#include "ctl/figures/structure/steps.h"

#include <math.h>

#include "ctl/stats/distribution.h"
#include "proto/base/cleanup.h"

/* So many of the first steps can be warm-up, in which kernels are compiled and caches filled. */
#define WARM_UP_STEPS_MAX 5

/* Further workers of a run are not looked at. */
#define WORKERS_MAX 1024

static struct gpu_worker *workers_get(worker_array *workers, struct map *places,
                                      const struct process *process, int device)
{
    uint64_t key = (uint64_t)process->number << 32 | (uint32_t)device;
    size_t *place = map_get(places, key);
    if (!place && workers->count < WORKERS_MAX) {
        if (ARRAY_EXTEND(workers, workers->count + 1) < 0 || !workers->items)
            return NULL;
        place = map_add_new(places, key, sizeof(*place));
        *place = workers->count - 1;
        workers->items[*place] = (struct gpu_worker){process, .device = device};
    }
    return place && *place < workers->count ? &workers->items[*place] : NULL;
}

/* A process's ranges go to the worker that launched its first kernel. The kernels that a
 * filter has left do not show a job's steps. */
static void workers_gather(worker_array *workers, const struct run *run)
{
    CLEANUP(map_free_all) struct map places = {0};
    AUTO_FREE size_t *of_process = calloc(run->processes.count + 1, sizeof(*of_process));
    ARRAY_FOREACH(kernel, &run->work.kernels) {
        const struct process *process = run_process_at(run, kernel->stack_level);
        struct gpu_worker *worker = kernel->is_copy || run->work.is_filtered
                                        ? NULL
                                        : workers_get(workers, &places, process, kernel->device);
        if (!worker)
            continue;
        ARRAY_PUSH(&worker->kernels, kernel);
        worker->kernel_ns += kernel->end - kernel->start;
        of_process[process->number] =
            of_process[process->number] ?: (size_t)(worker - workers->items) + 1;
    }
    if (run->slices.count > 0)
        return;
    ARRAY_FOREACH(range, &run->ranges) {
        const struct stack_level *level = run->stack_levels.items[range->stack_level];
        size_t *place = &of_process[level->process->number];
        if (*place == 0 && workers_get(workers, &places, level->process, NO_DEVICE))
            *place = workers->count;
        if (*place > 0 && !level->unfinished)
            ARRAY_PUSH(&workers->items[*place - 1].ranges, range);
    }
}

static void worker_drop_warm_up(struct gpu_worker *worker, const struct run *run)
{
    CLEANUP(distribution_deinit) struct distribution lengths = {0};
    step_array *steps = &worker->steps;
    size_t early = MIN(WARM_UP_STEPS_MAX, steps->count / STEPS_MIN), dropped = 0;
    for (size_t i = early; i < steps->count; i++)
        distribution_add(&lengths, step_length(run, &steps->items[i]));
    double median = distribution_quantile(&lengths, 0.5);
    double usual = 1.25 * distribution_quantile(&lengths, 0.9);
    for (size_t i = 0; i < early; i++) {
        /* The very first step may also be short, as it lacks the wait before it. */
        const struct step *step = &steps->items[i];
        double length = (double)step_length(run, step);
        bool odd = i == 0 ? fabs(length - median) > 0.1 * median : length > usual;
        if (run->is_steady ? step->start + (step->end - step->start) / 2 < run->warm_up_end : odd)
            dropped = i + 1;
    }
    ARRAY_REMOVE(steps, 0, dropped);
    worker->median_ns = (int64_t)median;
}

static int worker_compare_leader_first(const void *left, const void *right)
{
    const struct gpu_worker *a = left, *b = right;
    return ORDER(b->steps.count > 0, a->steps.count > 0)
               ?: ORDER(b->kernel_ns, a->kernel_ns)
                      ?: ORDER(b->ranges.count, a->ranges.count)
                             ?: ORDER(a->process->number, b->process->number);
}

static void worker_find_steps(struct gpu_worker *worker, const struct run *run)
{
    steps_from_ranges(worker, run, true);
    if (worker->steps.count == 0) {
        steps_from_kernels(worker);
        steps_prefer_model_calls(worker, run);
    }
    if (worker->steps.count == 0)
        steps_from_ranges(worker, run, false);
    if (worker->steps.count > 0)
        worker_drop_warm_up(worker, run);
}

worker_array workers_find(const struct run *run)
{
    worker_array workers = {0};
    workers_gather(&workers, run);
    ARRAY_FOREACH(worker, &workers)
        worker_find_steps(worker, run);
    ARRAY_SORT(&workers, worker_compare_leader_first);
    return workers;
}

void workers_deinit(worker_array *workers)
{
    ARRAY_FOREACH(worker, workers) {
        ARRAY_FREE(&worker->kernels);
        ARRAY_FREE(&worker->ranges);
        ARRAY_FREE(&worker->steps);
    }
    ARRAY_FREE(workers);
}
