/* Shares each counter sample among the kernels that ran in its window. */
#include "ctl/figures/roofline.h"

#include "ctl/figures/report.h"
#include "ctl/reel/stream.h"

#define BOUND_SHARE 0.6 /* of its peak, from which a resource is the bound */
#define IDLE_SHARE 0.01
#define OWN_SHARE_MIN (2.0 / 3)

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

static const char *const resource_metrics[RESOURCE_COUNT] = {
    [RESOURCE_COMPUTE] = "compute.throughput", [RESOURCE_MEMORY] = "memory.throughput"};

/* A range that lies within itself has a kernel only once. */
static int sweep_claim(struct roofline_sweep *sweep, size_t place, int64_t length)
{
    struct roofline_claim *claim = &sweep->claims[place];
    if (!budget_spend(&sweep->budget, 1))
        return -EFBIG;
    if (claim->visit == sweep->visits)
        return 0;
    if (claim->filled == 0)
        ARRAY_PUSH(&sweep->claimed, claim);
    claim->visit = sweep->visits;
    claim->filled += length;
    return 0;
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
        if (work->devices.items[kernel->device].gpu == gpu && kernel->end > window.start)
            ARRAY_PUSH(&passage->running, kernel);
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

static void usages_add(struct usages *usages, const char *name, const struct named_usage *more)
{
    if (more->of[RESOURCE_COMPUTE].seconds == 0 && more->of[RESOURCE_MEMORY].seconds == 0)
        return;
    size_t place = (size_t)texts_add(&usages->names, name);
    ARRAY_EXTEND(&usages->all, place + 1);
    for (size_t resource = 0; resource < RESOURCE_COUNT; resource++) {
        struct usage *usage = &usages->all.items[place].of[resource];
        usage->seconds += more->of[resource].seconds;
        usage->integral += more->of[resource].integral;
        usage->own += more->of[resource].own;
    }
}

static void sweep_deinit(struct roofline_sweep *sweep)
{
    for (size_t i = 0; sweep->passages && i < sweep->channel_count; i++)
        ARRAY_FREE(&sweep->passages[i].running);
    free(sweep->passages);
    free(sweep->claims);
    ARRAY_FREE(&sweep->claimed);
}

int roofline_measure(struct roofline_usages *usages, struct run *run)
{
    static const struct stream_visitor visitor = {.readings = sweep_readings, .gathers = true};
    CLEANUP(sweep_deinit)
    struct roofline_sweep sweep = {
        .run = run,
        .budget = budget_for(run->size),
        .metrics = {texts_find(&run->metrics, resource_metrics[RESOURCE_COMPUTE]),
                    texts_find(&run->metrics, resource_metrics[RESOURCE_MEMORY])},
        .channel_count = run->channels.count,
        .claim_count = 2 * run->names.all.count};
    if (run->work.kernels.count == 0 || (sweep.metrics[0] < 0 && sweep.metrics[1] < 0))
        return 0;
    sweep.passages = calloc(sweep.channel_count + 1, sizeof(*sweep.passages));
    sweep.claims = calloc(sweep.claim_count + 1, sizeof(*sweep.claims));

    int r = run_stream(run, &visitor, &sweep);
    if (r == -EFBIG)
        return run_warn(run, "too many kernels run at once; they are left out of the roofline");
    for (size_t i = 0; r == 0 && i < sweep.claim_count; i++)
        usages_add(i % 2 ? &usages->ranges : &usages->kernels, texts_get(&run->names, i / 2),
                   &sweep.claims[i].usage);
    return r;
}

static struct roofline_point point_on_device(const struct usages *usages, const char *name,
                                             double time_s)
{
    struct roofline_point point = {
        .name = name, .on_device = true, .time_s = time_s, .shares = {NAN, NAN}, .own = 1};
    int place = texts_find(&usages->names, name);
    for (size_t resource = 0; place >= 0 && resource < RESOURCE_COUNT; resource++) {
        const struct usage *usage = &usages->all.items[place].of[resource];
        point.shares[resource] = usage->integral / usage->seconds;
        point.own = fmin(point.own, usage->own / usage->seconds);
    }
    return point;
}

static struct roofline_point point_on_host(const struct report *report,
                                           const struct report_range *range)
{
    double mean_s = range->durations.sum / NS_PER_S / (double)range->durations.count;
    double intervals =
        mean_s *
        fmax(tally_rate_hz(report_pooled_tally(report, resource_metrics[RESOURCE_COMPUTE])), 0);

    /* `own` is what a range of so many sample intervals fills on average, at a random phase. */
    struct roofline_point point = {.name = range->name,
                                   .time_s = range->wall_s,
                                   .own = intervals >= 1 ? 1 - 1 / (3 * intervals)
                                                         : intervals * (1 - intervals / 3)};
    for (size_t resource = 0; resource < RESOURCE_COUNT; resource++)
        point.shares[resource] = report_range_mean(report, range, resource_metrics[resource]);
    return point;
}

static bool point_is_known(const struct roofline_point *point)
{
    return isfinite(point->shares[RESOURCE_COMPUTE] + point->shares[RESOURCE_MEMORY]);
}

static const char *point_bound(const struct roofline_point *point)
{
    double compute = point->shares[RESOURCE_COMPUTE], memory = point->shares[RESOURCE_MEMORY];
    if (point->own < OWN_SHARE_MIN)
        return "unresolved";
    if (fmax(compute, memory) >= BOUND_SHARE)
        return compute >= memory ? "compute" : "memory";
    return fmax(compute, memory) < IDLE_SHARE && !point->on_device ? "idle" : "neither";
}

static int point_compare(const void *left, const void *right)
{
    const struct roofline_point *a = left, *b = right;
    return ORDER(a->is_kernel, b->is_kernel) ?: ORDER(b->time_s, a->time_s) ?: strcmp(a->name, b->name);
}

void roofline_place(struct report *report, const struct roofline_usages *usages)
{
    /* A traced range that launched nothing has no point, as the counters saw others' kernels. */
    ARRAY_FOREACH(range, &report->ranges) {
        struct roofline_point point = point_on_device(&usages->ranges, range->name, range->gpu_s);
        if (!point_is_known(&point) && (!range->traced || range->gpu_s > 0))
            point = point_on_host(report, range);
        if (point_is_known(&point))
            ARRAY_PUSH(&report->roofline, point);
    }
    ARRAY_FOREACH(kernel, &report->kernels.list) {
        struct roofline_point point =
            point_on_device(&usages->kernels, kernel->name, kernel->durations.sum / NS_PER_S);
        point.is_kernel = true;
        if (point_is_known(&point))
            ARRAY_PUSH(&report->roofline, point);
    }
    ARRAY_FOREACH(point, &report->roofline)
        point->bound = point_bound(point);
    ARRAY_SORT(&report->roofline, point_compare);
}

void roofline_usages_deinit(struct roofline_usages *usages)
{
    texts_deinit(&usages->kernels.names);
    texts_deinit(&usages->ranges.names);
    ARRAY_FREE(&usages->kernels.all);
    ARRAY_FREE(&usages->ranges.all);
}
