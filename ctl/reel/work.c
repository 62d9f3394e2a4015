/* Finds which ranges launched each kernel: those open on its thread at the launch.
 *
 * Frameworks also launch on threads of their own while the caller waits inside a range, as PyTorch
 * does in a backward pass. So a worker with no range open, and a delegate always, takes the ranges
 * of another thread of its process: of those that have one open, the last to have launched, or else
 * the last to have opened one. */
#include <stdio.h>

#include "ctl/reel/directory.h"
#include "ctl/reel/names/aliases.h"
#include "ctl/reel/precision.h"
#include "proto/base/text.h"

typedef ARRAY_OF(const struct range *) range_refs;

struct thread {
    range_refs open; /* outermost first; some may have ended since it was last pruned */
    int64_t launched_at;
    bool listed; /* in its process's `callers` */
};

typedef ARRAY_OF(struct thread *) thread_refs;

/* A walk through the launches in order of time. */
struct sweep {
    struct run *run;
    struct budget budget;
    range_refs ranges; /* by start */
    size_t admitted;
    struct map threads;
    thread_refs *callers; /* by process: its threads that may have a range open */
};

static void sweep_deinit(struct sweep *sweep)
{
    MAP_FOREACH(thread, &sweep->threads)
        ARRAY_FREE(&((struct thread *)thread->value)->open);
    for (size_t i = 0; i < sweep->run->processes.count; i++)
        ARRAY_FREE(&sweep->callers[i]);
    map_free_all(&sweep->threads);
    ARRAY_FREE(&sweep->ranges);
    free(sweep->callers);
}

static struct thread *sweep_thread(struct sweep *sweep, const struct stack_level *stack_level)
{
    uint64_t key = (uint64_t)stack_level->process->number << 32 | (uint64_t)stack_level->thread;
    return map_get(&sweep->threads, key)
               ?: map_add_new(&sweep->threads, key, sizeof(struct thread));
}

/* Forgets the thread's ranges that have ended, and says whether any is still open. */
static bool sweep_prune(struct sweep *sweep, struct thread *thread, int64_t time)
{
    budget_spend(&sweep->budget, 1 + thread->open.count);
    ARRAY_KEEP(range, &thread->open, (*range)->end >= time);
    return thread->open.count > 0;
}

static void sweep_admit(struct sweep *sweep, int64_t time)
{
    for (; sweep->admitted < sweep->ranges.count; sweep->admitted++) {
        const struct range *range = sweep->ranges.items[sweep->admitted];
        if (range->start > time)
            break;
        if (range->end < time)
            continue;

        const struct stack_level *stack_level = sweep->run->stack_levels.items[range->stack_level];
        struct thread *thread = sweep_thread(sweep, stack_level);
        ARRAY_PUSH(&thread->open, range);
        if (!thread->listed)
            ARRAY_PUSH(&sweep->callers[stack_level->process->number], thread);
        thread->listed = true;
    }
}

static bool thread_is_likelier_caller(const struct thread *a, const struct thread *b)
{
    if (a->launched_at != b->launched_at)
        return a->launched_at > b->launched_at;
    return a->open.items[a->open.count - 1]->start > b->open.items[b->open.count - 1]->start;
}

static const struct thread *sweep_find_caller(struct sweep *sweep, thread_refs *callers,
                                              const struct thread *worker, int64_t time)
{
    const struct thread *best = NULL;
    ARRAY_KEEP(thread, callers, ((*thread)->listed = sweep_prune(sweep, *thread, time)));
    ARRAY_FOREACH(thread, callers)
        if (*thread != worker && (!best || thread_is_likelier_caller(*thread, best)))
            best = *thread;
    return best;
}

/* Moves the kernel's scope inward, through the thread's open ranges. */
static void kernel_enter(struct kernel *kernel, struct run *run, const struct thread *thread)
{
    struct traced_work *work = &run->work;
    uint32_t *scope = &kernel->scope;
    ARRAY_FOREACH(range, &thread->open) {
        int64_t *launched = &work->launched_ns[*range - run->ranges.items];
        if (!kernel->is_copy)
            *launched = MIN(*launched + (kernel->end - kernel->start), TIME_LIMIT);

        uint64_t key = (uint64_t)*scope << 32 | (*range)->name;
        struct scope *inner = map_get(&work->scopes_by_key, key);
        if (!inner) {
            inner = map_add_new(&work->scopes_by_key, key, sizeof(*inner));
            ARRAY_PUSH(&work->scopes, inner);
            *inner = (struct scope){(uint32_t)work->scopes.count, (*range)->name, *scope};
        }
        *scope = inner->number;
    }
}

static void sweep_attribute(struct sweep *sweep, struct kernel *kernel)
{
    const struct stack_level *stack_level = sweep->run->stack_levels.items[kernel->stack_level];
    struct thread *thread = sweep_thread(sweep, stack_level);
    sweep_admit(sweep, kernel->launch);

    const struct thread *caller = NULL;
    bool has_own = sweep_prune(sweep, thread, kernel->launch);
    if (kernel->role == ROLE_DELEGATE || (kernel->role == ROLE_WORKER && !has_own))
        caller = sweep_find_caller(sweep, &sweep->callers[stack_level->process->number], thread,
                                   kernel->launch);
    else
        thread->launched_at = kernel->launch;
    if (caller)
        kernel_enter(kernel, sweep->run, caller);
    kernel_enter(kernel, sweep->run, thread);
}

/* Of ranges that start together, the outer comes first. It is the later in the run's `ranges`. */
static int range_compare_start(const void *left, const void *right)
{
    const struct range *a = *(const struct range *const *)left;
    const struct range *b = *(const struct range *const *)right;
    return ORDER(a->start, b->start) ?: ORDER(b, a);
}

static int kernel_compare_launch(const void *left, const void *right)
{
    const struct kernel *a = left, *b = right;
    return ORDER(a->launch, b->launch);
}

/* Sets each kernel's `scope`, and reorders the kernels. */
static void launches_attribute(struct run *run)
{
    if (run->work.kernels.count == 0 || run->ranges.count == 0)
        return;
    CLEANUP(sweep_deinit)
    struct sweep sweep = {.run = run,
                          .budget = budget_for(run->size),
                          .callers = calloc(run->processes.count, sizeof(*sweep.callers))};
    run->work.launched_ns = calloc(run->ranges.count, sizeof(*run->work.launched_ns));
    ARRAY_FOREACH(range, &run->ranges)
        ARRAY_PUSH(&sweep.ranges, range);
    ARRAY_SORT(&sweep.ranges, range_compare_start);
    ARRAY_SORT(&run->work.kernels, kernel_compare_launch);

    ARRAY_FOREACH(kernel, &run->work.kernels) {
        sweep_attribute(&sweep, kernel);
        if (!budget_hold(&sweep.budget, run->work.scopes.count * DIRECTORY_ITEM_BYTES)) {
            run_warn_of(run, LOSS_DETAIL,
                        "too many ranges are open to tie the later kernels to them");
            return;
        }
    }
}

/* An adapter on a budget collects a little beyond the edges of its stretches. */
static bool kernel_counts(const struct run *run, const struct kernel *kernel)
{
    const struct process *process = run_process_at(run, kernel->stack_level);
    return windows_hold(&run->recording, kernel->launch) &&
           !windows_hold(&process->untraced, kernel->launch);
}

void work_cut(struct run *run)
{
    struct traced_work *work = &run->work;
    ARRAY_KEEP(kernel, &work->kernels, kernel_counts(run, kernel));
    ARRAY_FOREACH(kernel, &work->kernels)
        kernel->name = aliases_resolve(run, kernel->name);
    ARRAY_KEEP(call, &work->calls, windows_hold(&run->recording, call->start));
    ARRAY_FOREACH(call, &work->calls)
        call->name = aliases_resolve(run, call->name);
}

static int kernel_compare_start(const void *left, const void *right)
{
    const struct kernel *a = left, *b = right;
    return ORDER(a->start, b->start);
}

/* An outer span comes first. */
static int span_compare_start(const void *left, const void *right)
{
    const struct gpu_span *a = left, *b = right;
    return ORDER(a->start, b->start) ?: ORDER(b->end, a->end);
}

static void spans_settle(struct run *run)
{
    ARRAY_KEEP(span, &run->work.spans,
               windows_hold(&run->recording, span->launch) ||
                   windows_touch(&run->recording, span->start, span->end));
    ARRAY_FOREACH(span, &run->work.spans)
        span->name = aliases_resolve(run, span->name);
    ARRAY_SORT(&run->work.spans, span_compare_start);
}

static int call_compare_end(const void *left, const void *right)
{
    const struct api_call *a = left, *b = right;
    return ORDER(a->end, b->end);
}

void work_settle(struct run *run)
{
    ARRAY_FOREACH(kernel, &run->work.kernels)
        if (!kernel_counts(run, kernel) &&
            windows_touch(&run->recording, kernel->start, kernel->end))
            ARRAY_PUSH(&run->work.carried_over, *kernel);

    work_cut(run);
    spans_settle(run);
    launches_attribute(run);
    ARRAY_SORT(&run->work.kernels, kernel_compare_start);
    ARRAY_SORT(&run->work.calls, call_compare_end);
    precisions_find(run);
}

uint16_t work_add_shape(struct traced_work *work, const struct kernel_shape *shape)
{
    if (shape->grid[0] == 0)
        return NO_SHAPE;
    uint64_t key = text_hash((const char *)shape, sizeof(*shape));
    uint16_t *number = map_get(&work->shape_numbers, key);
    if (!number && work->shapes.count < UINT16_MAX) {
        ARRAY_PUSH(&work->shapes, *shape);
        number = map_add_new(&work->shape_numbers, key, sizeof(*number));
        *number = (uint16_t)work->shapes.count;
    }
    return number ? *number : NO_SHAPE;
}

const char *extent_text(const uint32_t sides[static 3], char text[static EXTENT_TEXT_SIZE])
{
    snprintf(text, EXTENT_TEXT_SIZE, "%ux%ux%u", sides[0], sides[1], sides[2]);
    return text;
}

void work_deinit(struct traced_work *work)
{
    ARRAY_FREE(&work->kernels);
    ARRAY_FREE(&work->carried_over);
    ARRAY_FREE(&work->calls);
    ARRAY_FREE(&work->spans);
    ARRAY_FREE(&work->precisions);
    ARRAY_FREE(&work->devices);
    ARRAY_FREE(&work->scopes);
    ARRAY_FREE(&work->shapes);
    map_free_all(&work->shape_numbers);
    free(TAKE(work->launched_ns));
    map_free_all(&work->device_numbers);
    map_free_all(&work->scopes_by_key);
}
