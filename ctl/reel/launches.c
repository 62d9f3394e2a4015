#include "ctl/reel/launches.h"

#include "ctl/reel/directory.h"

typedef ARRAY_OF(const struct range *) range_refs;

struct thread {
    range_refs open; /* outermost first; some may have ended since it was last pruned */
    int64_t launched_at;
    bool listed;
};

typedef ARRAY_OF(struct thread *) thread_refs;

/* A walk through the launches in order of time. */
struct sweep {
    struct run *run;
    struct budget budget;
    range_refs ranges; /* by start */
    size_t admitted;
    struct map threads;
    thread_refs *lenders; /* by process: its threads that may have a range open */
};

static void sweep_deinit(struct sweep *sweep)
{
    for (size_t i = 0; i < sweep->threads.capacity; i++) {
        struct thread *thread = sweep->threads.entries[i].value;
        if (thread)
            ARRAY_FREE(&thread->open);
    }
    for (size_t i = 0; sweep->lenders && i < sweep->run->processes.count; i++)
        ARRAY_FREE(&sweep->lenders[i]);
    map_free_all(&sweep->threads);
    ARRAY_FREE(&sweep->ranges);
    free(sweep->lenders);
}

static struct thread *sweep_thread(struct sweep *sweep, const struct stack_level *stack_level)
{
    uint64_t key = (uint64_t)stack_level->process->number << 32 | (uint64_t)stack_level->thread;
    return map_get(&sweep->threads, key)
               ?: map_add_new(&sweep->threads, key, sizeof(struct thread));
}

/* Says whether any is still open. */
static bool sweep_prune(struct sweep *sweep, struct thread *thread, int64_t time)
{
    size_t kept = 0;
    budget_spend(&sweep->budget, 1 + thread->open.count);
    ARRAY_FOREACH(range, &thread->open)
        if ((*range)->end >= time)
            thread->open.items[kept++] = *range;
    thread->open.count = kept;
    return kept > 0;
}

static int sweep_admit(struct sweep *sweep, int64_t time)
{
    for (; sweep->admitted < sweep->ranges.count; sweep->admitted++) {
        const struct range *range = sweep->ranges.items[sweep->admitted];
        if (range->start > time)
            break;
        if (range->end < time)
            continue;

        const struct stack_level *stack_level = sweep->run->stack_levels.items[range->stack_level];
        struct thread *thread = sweep_thread(sweep, stack_level);
        if (!thread || ARRAY_PUSH(&thread->open, range) < 0 ||
            (!thread->listed &&
             ARRAY_PUSH(&sweep->lenders[stack_level->process->number], thread) < 0))
            return -ENOMEM;
        thread->listed = true;
    }
    return 0;
}

static bool thread_lends_before(const struct thread *a, const struct thread *b)
{
    if (a->launched_at != b->launched_at)
        return a->launched_at > b->launched_at;
    return a->open.items[a->open.count - 1]->start > b->open.items[b->open.count - 1]->start;
}

static const struct thread *sweep_lender(struct sweep *sweep, thread_refs *lenders,
                                         const struct thread *borrower, int64_t time)
{
    const struct thread *best = NULL;
    size_t kept = 0;
    ARRAY_FOREACH(slot, lenders) {
        struct thread *thread = *slot;
        if (!(thread->listed = sweep_prune(sweep, thread, time)))
            continue;
        lenders->items[kept++] = thread;
        if (thread != borrower && (!best || thread_lends_before(thread, best)))
            best = thread;
    }
    lenders->count = kept;
    return best;
}

/* Moves the kernel's scope inward, through the thread's open ranges. */
static int kernel_enter(struct kernel *kernel, struct run *run, const struct thread *thread)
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
            if (!(inner = map_add_new(&work->scopes_by_key, key, sizeof(*inner))) ||
                ARRAY_PUSH(&work->scopes, inner) < 0)
                return -ENOMEM;
            *inner = (struct scope){(uint32_t)work->scopes.count, (*range)->name, *scope};
        }
        *scope = inner->number;
    }
    return 0;
}

static int sweep_attribute(struct sweep *sweep, struct kernel *kernel)
{
    const struct stack_level *stack_level = sweep->run->stack_levels.items[kernel->stack_level];
    struct thread *thread = sweep_thread(sweep, stack_level);
    if (!thread || sweep_admit(sweep, kernel->launch) < 0)
        return -ENOMEM;

    const struct thread *lender = NULL;
    bool has_own = sweep_prune(sweep, thread, kernel->launch);
    if (kernel->role == ROLE_DELEGATE || (kernel->role == ROLE_WORKER && !has_own))
        lender = sweep_lender(sweep, &sweep->lenders[stack_level->process->number], thread,
                              kernel->launch);
    else
        thread->launched_at = kernel->launch;
    int r = lender ? kernel_enter(kernel, sweep->run, lender) : 0;
    return r ?: kernel_enter(kernel, sweep->run, thread);
}

/* In the run, a range comes before its parent. */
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

int launches_attribute(struct run *run)
{
    if (run->work.kernels.count == 0 || run->ranges.count == 0)
        return 0;
    CLEANUP(sweep_deinit)
    struct sweep sweep = {.run = run,
                          .budget = budget_for(run->size),
                          .lenders = calloc(run->processes.count, sizeof(*sweep.lenders))};
    run->work.launched_ns = calloc(run->ranges.count, sizeof(*run->work.launched_ns));
    if (!sweep.lenders || !run->work.launched_ns)
        return -ENOMEM;
    ARRAY_FOREACH(range, &run->ranges)
        if (ARRAY_PUSH(&sweep.ranges, range) < 0)
            return -ENOMEM;
    ARRAY_SORT(&sweep.ranges, range_compare_start);
    ARRAY_SORT(&run->work.kernels, kernel_compare_launch);

    ARRAY_FOREACH(kernel, &run->work.kernels) {
        if (sweep_attribute(&sweep, kernel) < 0)
            return -ENOMEM;
        if (!budget_hold(&sweep.budget, run->work.scopes.count * DIRECTORY_ITEM_BYTES))
            return run_warn_of(run, LOSS_DETAIL,
                               "too many ranges are open to tie the later kernels to them");
    }
    return 0;
}
