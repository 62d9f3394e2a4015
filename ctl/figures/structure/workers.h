/* A worker is one process on one device, or a process that has ranges and no traced kernels. Each
 * has steps of its own. */
#pragma once

#include "ctl/reel/run.h"

#define NO_DEVICE (-1)

/* Fewer repetitions are not taken for steps. */
#define STEPS_MIN 4

enum step_source {
    STEPS_NONE,
    STEPS_BY_RANGES,
    STEPS_BY_TOKENS, /* the `decode` ranges of a language model */
    STEPS_BY_KERNELS,
};

struct step {
    int64_t start, end;
};

typedef ARRAY_OF(struct step) step_array;

struct gpu_worker {
    const struct process *process;
    int device;                              /* a number in the run's devices, or NO_DEVICE */
    ARRAY_OF(const struct kernel *) kernels; /* without copies, by start */
    ARRAY_OF(const struct range *) ranges;   /* its process's finished ones, by end */
    int64_t kernel_ns;

    step_array steps; /* in order, without the warm-up */
    enum step_source source;
    int64_t median_ns;
};

typedef ARRAY_OF(struct gpu_worker) worker_array;

/* The first worker leads: of those with steps, it has the most work. A run that holds only some of
 * its ranges (see slices.h) has no steps from them. */
worker_array workers_find(const struct run *run);
void workers_deinit(worker_array *workers);

/* The run's leading worker, or NULL if none has steps. */
static inline const struct gpu_worker *workers_leader(const worker_array *workers)
{
    return workers->count > 0 && workers->items->steps.count > 0 ? workers->items : NULL;
}

static inline int64_t step_length(const struct run *run, const struct step *step)
{
    return windows_overlap(&run->recording, step->start, step->end);
}

/* The number of the worker's kernels that start before a time. */
static inline size_t worker_kernels_before(const struct gpu_worker *worker, int64_t time)
{
    return ARRAY_BISECT(kernel, &worker->kernels, (*kernel)->start < time);
}
