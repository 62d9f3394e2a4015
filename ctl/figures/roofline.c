/* Shares each counter sample among the kernels that ran in its window. */
#include "ctl/figures/roofline.h"

#include "ctl/reel/stream.h"

/* One channel's way through the run's kernels. */
struct passage {
    size_t next;
    ARRAY_OF(const struct kernel *) running;
};

/* A name of the run, as that of a kernel (even places) or of a range (odd places). */
struct roofline_claim {
    struct named_usage usage;
    int64_t filled; /* of the sample at hand */
    size_t visit;   /* the last at which it was added to */
};

struct roofline_sweep {
    struct run *run;
    struct budget budget;
    int metrics[RESOURCE_COUNT];
    size_t channel_count, claim_count, visits;
    struct passage *passages; /* by channel */
    struct roofline_claim *claims;
    ARRAY_OF(struct roofline_claim *) claimed; /* in the sample at hand */
};

int resource_metric(const struct texts *metrics, enum resource resource)
{
    return texts_find(metrics,
                      resource == RESOURCE_COMPUTE ? "compute.throughput" : "memory.throughput");
}

/* A range that lies within itself has a kernel only once. */
static int sweep_claim(struct roofline_sweep *sweep, size_t place, int64_t length)
{
    struct roofline_claim *claim = &sweep->claims[place];
    if (!budget_spend(&sweep->budget, 1))
        return -EFBIG;
    if (claim->visit == sweep->visits)
        return 0;
    bool first = claim->filled == 0;
    claim->visit = sweep->visits;
    claim->filled += length;
    return first ? ARRAY_PUSH(&sweep->claimed, claim) : 0;
}

static int sweep_kernel(struct roofline_sweep *sweep, const struct kernel *kernel, int64_t length)
{
    const struct traced_work *work = &sweep->run->work;
    sweep->visits++;
    int r = sweep_claim(sweep, 2 * (size_t)kernel->name, length);
    for (const struct scope *scope = work_scope(work, kernel->scope); r == 0 && scope;
         scope = work_scope(work, scope->outer))
        r = sweep_claim(sweep, 2 * (size_t)scope->name + 1, length);
    return r;
}

/* Leaves in `running` the GPU's kernels that reach into the window. */
static int passage_advance(struct passage *passage, struct roofline_sweep *sweep, int gpu,
                           struct window window)
{
    const struct traced_work *work = &sweep->run->work;
    size_t kept = 0, first = passage->next;
    ARRAY_FOREACH(kernel, &passage->running)
        if ((*kernel)->end > window.start)
            passage->running.items[kept++] = *kernel;
    passage->running.count = kept;

    for (; passage->next < work->kernels.count; passage->next++) {
        const struct kernel *kernel = &work->kernels.items[passage->next];
        if (kernel->start >= window.end)
            break;
        if (work->devices.items[kernel->device].gpu == gpu && kernel->end > window.start &&
            ARRAY_PUSH(&passage->running, kernel) < 0)
            return -ENOMEM;
    }
    return budget_spend(&sweep->budget, kept + passage->next - first) ? 0 : -EFBIG;
}

static int sweep_sample(struct roofline_sweep *sweep, const struct channel *channel,
                        struct window window, double value)
{
    struct passage *passage = &sweep->passages[channel->number];
    double all_s = 0;
    int r = passage_advance(passage, sweep, channel->gpu, window);
    ARRAY_FOREACH(running, &passage->running) {
        const struct kernel *kernel = *running;
        int64_t length = MIN(kernel->end, window.end) - MAX(kernel->start, window.start);
        all_s += seconds(MAX(length, 0));
        if (r == 0 && length > 0 && !kernel->is_copy)
            r = sweep_kernel(sweep, kernel, length);
    }

    enum resource resource =
        channel->metric == sweep->metrics[RESOURCE_COMPUTE] ? RESOURCE_COMPUTE : RESOURCE_MEMORY;
    double window_s = seconds(window.end - window.start);
    ARRAY_FOREACH(claimed, &sweep->claimed) {
        struct usage *usage = &(*claimed)->usage.of[resource];
        double filled_s = seconds((*claimed)->filled), weight = fmin(filled_s, window_s);
        usage->seconds += weight;
        usage->integral += weight * value;
        usage->own += weight * filled_s / fmax(all_s, window_s);
        (*claimed)->filled = 0;
    }
    sweep->claimed.count = 0;
    return r;
}

static int sweep_readings(void *context, const struct readings *readings)
{
    struct roofline_sweep *sweep = context;
    const struct reel_series *series = readings->series;
    const struct channel *channel = series->channel;
    if (channel->number >= sweep->channel_count || channel->pid != 0 ||
        (channel->metric != sweep->metrics[RESOURCE_COMPUTE] &&
         channel->metric != sweep->metrics[RESOURCE_MEMORY]))
        return 0;

    /* The cap keeps the sums of a made-up reel from overflowing. */
    int64_t length = series->record.window_ns > 0 ? series->record.window_ns : series->spacing;
    length = MIN(length, 10 * NS_PER_S);
    int r = 0;
    for (size_t i = readings_first(readings); r == 0 && i < readings->count; i++) {
        int64_t start = readings->times[i] - length / 2;
        if (windows_hold(&sweep->run->recording, readings->times[i]))
            r = sweep_sample(sweep, channel, (struct window){start, start + length, 0},
                             readings->values[i]);
    }
    return r;
}

static int usages_add(struct usages *usages, const char *name, const struct named_usage *more)
{
    if (more->of[RESOURCE_COMPUTE].seconds == 0 && more->of[RESOURCE_MEMORY].seconds == 0)
        return 0;
    int place = texts_add(&usages->names, name);
    if (place < 0 || ((size_t)place == usages->all.count &&
                      ARRAY_PUSH(&usages->all, (struct named_usage){0}) < 0))
        return -ENOMEM;

    for (size_t resource = 0; resource < RESOURCE_COUNT; resource++) {
        struct usage *usage = &usages->all.items[place].of[resource];
        usage->seconds += more->of[resource].seconds;
        usage->integral += more->of[resource].integral;
        usage->own += more->of[resource].own;
    }
    return 0;
}

static void sweep_deinit(struct roofline_sweep *sweep)
{
    for (size_t i = 0; sweep->passages && i < sweep->channel_count; i++)
        ARRAY_FREE(&sweep->passages[i].running);
    free(sweep->passages);
    free(sweep->claims);
    ARRAY_FREE(&sweep->claimed);
}

int roofline_add(struct roofline *roofline, struct run *run)
{
    static const struct stream_visitor visitor = {.readings = sweep_readings, .gathers = true};
    CLEANUP(sweep_deinit)
    struct roofline_sweep sweep = {.run = run,
                                   .budget = budget_for(run->size),
                                   .metrics = {resource_metric(&run->metrics, RESOURCE_COMPUTE),
                                               resource_metric(&run->metrics, RESOURCE_MEMORY)},
                                   .channel_count = run->channels.count,
                                   .claim_count = 2 * run->names.all.count};
    if (run->work.kernels.count == 0 || (sweep.metrics[0] < 0 && sweep.metrics[1] < 0))
        return 0;
    sweep.passages = calloc(sweep.channel_count + 1, sizeof(*sweep.passages));
    sweep.claims = calloc(sweep.claim_count + 1, sizeof(*sweep.claims));
    if (!sweep.passages || !sweep.claims)
        return -ENOMEM;

    int r = run_stream(run, &visitor, &sweep);
    if (r == -EFBIG)
        return run_warn(run, "too many kernels run at once; they are left out of the roofline");
    for (size_t i = 0; r == 0 && i < sweep.claim_count; i++)
        r = usages_add(i % 2 ? &roofline->ranges : &roofline->kernels,
                       texts_get(&run->names, i / 2), &sweep.claims[i].usage);
    return r;
}

void roofline_deinit(struct roofline *roofline)
{
    texts_deinit(&roofline->kernels.names);
    texts_deinit(&roofline->ranges.names);
    ARRAY_FREE(&roofline->kernels.all);
    ARRAY_FREE(&roofline->ranges.all);
}
