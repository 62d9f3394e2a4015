/* The part of tracing.h that lets an adapter leave launches out, and tells the daemon which. */
#include "libclient/thread.h"
#include "libclient/tracing.h"

/* Adapters collect this much beyond each edge of a stretch, since the daemon's time for a launch
 * may differ a little from ours. Readers cut at the edge itself. */
#define EDGE_MARGIN_NS (5 * NS_PER_MS)

/* A process that shares its session does not hear of another's resume at once, so it collects
 * through the short pauses that mark off a step or an evaluation. */
#define LONG_PAUSE_NS (5 * NS_PER_S)

/* A wait between two launches counts for at most `first_ns` divided by this. Many a job copies its
 * model to the GPU, and then compiles or loads data for minutes before its real work. */
#define WAIT_DIVISOR 20

static _Atomic int64_t kernels_collected;

void gpureel_tracing_charge_budget(void)
{
    atomic_fetch_add_explicit(&kernels_collected, 1, memory_order_relaxed);
}

static bool budget_is_spent(const struct trace_budget *budget, const struct recorder *recorder,
                            int64_t now)
{
    static _Atomic int64_t counted_until, launching_ns;
    int64_t before = counted_until;
    if (now - before >= NS_PER_MS && recorder_is_recording(recorder) &&
        atomic_compare_exchange_strong(&counted_until, &before, now) && before)
        launching_ns += MIN(now - before, budget->first_ns / WAIT_DIVISOR);
    return launching_ns >= budget->first_ns || kernels_collected >= budget->kernels;
}

bool gpureel_tracing_is_in_budget(const struct trace_budget *budget, int64_t before)
{
    struct writer *writer = thread_writer();
    if (!writer)
        return false;

    struct pool *pool = writer->pool;
    int64_t now = clock_now(), spent = pool->budget_spent_at;
    if (!spent && budget_is_spent(budget, writer->recorder, now)) {
        pool->stretch_ms = (uint32_t)(budget->length_ns / NS_PER_MS);
        pool->period_ms = (uint32_t)(budget->period_ns / NS_PER_MS);
        atomic_compare_exchange_strong(&pool->budget_spent_at, &(int64_t){0}, now);
    }
    int64_t stretch = (now + EDGE_MARGIN_NS) / budget->period_ns * budget->period_ns;
    return !spent || before < MAX(spent, stretch + budget->length_ns) + EDGE_MARGIN_NS;
}

static bool pool_is_paused(const struct pool *pool)
{
    return pool->requests_applied == pool->requests_begun && pool->state == POOL_PAUSED;
}

bool gpureel_tracing_skip_in_pause(void)
{
    static _Atomic int64_t paused_since;
    struct writer *writer = thread_writer();
    if (!writer || !pool_is_paused(writer->pool) || !writer->recorder->attached) {
        if (atomic_load_explicit(&paused_since, memory_order_relaxed))
            paused_since = 0;
        return false;
    }

    int64_t now = clock_now(), since = paused_since;
    if (!since)
        paused_since = since = now;
    if (now - since < LONG_PAUSE_NS)
        return false;

    /* The daemon publishes a resume and then reads this, so one side always sees the other. */
    writer->pool->skipped_at = now;
    return pool_is_paused(writer->pool);
}
