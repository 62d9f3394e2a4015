#include "ctl/render/export/roofline_json.h"

#define BOUND_SHARE 0.6 /* of its peak, from which a resource is the bound */
#define IDLE_SHARE 0.01
#define OWN_SHARE_MIN (2.0 / 3)

struct placing {
    const char *name;
    bool on_device; /* measured while kernels ran, as opposed to over host time */
    double time_s;
    double shares[RESOURCE_COUNT];
    double own;
};

typedef ARRAY_OF(struct placing) placings;

static const char *placing_bound(const struct placing *placing)
{
    double compute = placing->shares[RESOURCE_COMPUTE], memory = placing->shares[RESOURCE_MEMORY];
    if (placing->own < OWN_SHARE_MIN)
        return "unresolved";
    if (fmax(compute, memory) >= BOUND_SHARE)
        return compute >= memory ? "compute" : "memory";
    return fmax(compute, memory) < IDLE_SHARE && !placing->on_device ? "idle" : "neither";
}

static bool placing_is_known(const struct placing *placing)
{
    return isfinite(placing->shares[RESOURCE_COMPUTE] + placing->shares[RESOURCE_MEMORY]);
}

static struct placing placing_on_device(const struct usages *usages, const char *name,
                                        double time_s)
{
    struct placing placing = {name, true, time_s, {NAN, NAN}, 1};
    int place = texts_find(&usages->names, name);
    for (size_t resource = 0; place >= 0 && resource < RESOURCE_COUNT; resource++) {
        const struct usage *usage = &usages->all.items[place].of[resource];
        placing.shares[resource] = usage->integral / usage->seconds;
        placing.own = fmin(placing.own, usage->own / usage->seconds);
    }
    return placing;
}

/* The share of its samples that a range of this many sample intervals fills, at a random phase. */
static double own_share_expected(double intervals)
{
    return intervals >= 1 ? 1 - 1 / (3 * intervals) : intervals * (1 - intervals / 3);
}

static struct placing placing_on_host(const struct report *report, const struct report_range *range,
                                      double rate_hz)
{
    double mean_s = range->durations.sum / NS_PER_S / (double)range->durations.count;
    struct placing placing = {
        range->name, false, range->wall_s, {NAN, NAN}, own_share_expected(mean_s * rate_hz)};
    for (enum resource resource = 0; resource < RESOURCE_COUNT; resource++) {
        int metric = resource_metric(&report->metric_keys, resource);
        if (metric >= 0 && (size_t)metric < range->metrics.count)
            placing.shares[resource] = tally_mean(&range->metrics.items[metric]);
    }
    return placing;
}

static double report_counter_rate_hz(const struct report *report)
{
    int wanted = resource_metric(&report->metric_keys, RESOURCE_COMPUTE);
    struct tally all = {0};
    ARRAY_FOREACH(gpu, &report->gpus)
        ARRAY_FOREACH(metric, &gpu->metrics)
            if (metric->metric == wanted)
                tally_merge(&all, &metric->tally);
    return fmax(tally_rate_hz(&all), 0);
}

/* A traced range that launched nothing has no point: the counters then tell of others' kernels. */
static int ranges_place(placings *all, const struct roofline *roofline, const struct report *report)
{
    double rate_hz = report_counter_rate_hz(report);
    ARRAY_FOREACH(range, &report->ranges) {
        struct placing placing = placing_on_device(&roofline->ranges, range->name, range->gpu_s);
        if (!placing_is_known(&placing) && (!range->traced || range->gpu_s > 0))
            placing = placing_on_host(report, range, rate_hz);
        if (placing_is_known(&placing) && ARRAY_PUSH(all, placing) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int kernels_place(placings *all, const struct roofline *roofline,
                         const struct report *report)
{
    ARRAY_FOREACH(kernel, &report->kernels.list) {
        struct placing placing =
            placing_on_device(&roofline->kernels, kernel->name, kernel->durations.sum / NS_PER_S);
        if (placing_is_known(&placing) && ARRAY_PUSH(all, placing) < 0)
            return -ENOMEM;
    }
    return 0;
}

static int placing_compare(const void *left, const void *right)
{
    const struct placing *a = left, *b = right;
    return ORDER(b->time_s, a->time_s) ?: strcmp(a->name, b->name);
}

static void placings_push(json_t **points, placings *all, const char *kind, size_t limit)
{
    ARRAY_SORT(all, placing_compare);
    all->count = MIN(all->count, limit);
    ARRAY_FOREACH(placing, all)
        json_push(points,
                  json_pack("{ss ss ss sf sf sf so ss}", "kind", kind, "name", placing->name,
                            "basis", placing->on_device ? "kernels" : "host", "measured_s",
                            placing->time_s, "compute_share", placing->shares[RESOURCE_COMPUTE],
                            "memory_share", placing->shares[RESOURCE_MEMORY], "own_share",
                            json_figure(placing->own), "bound", placing_bound(placing)));
}

json_t *roofline_json(const struct roofline *roofline, const struct report *report, size_t limit)
{
    CLEANUP(array_cleanup) placings ranges = {0}, kernels = {0};
    if (ranges_place(&ranges, roofline, report) < 0 ||
        kernels_place(&kernels, roofline, report) < 0)
        return NULL;

    json_t *points = json_array();
    placings_push(&points, &ranges, "range", limit);
    placings_push(&points, &kernels, "kernel", limit);
    return points;
}
