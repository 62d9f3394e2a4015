#include "ctl/figures/roofline/roofline.h"

#include "ctl/figures/report.h"
#include "ctl/reel/precision.h"

#define BOUND_SHARE 0.6 /* of its peak, from which a resource is the bound */
#define IDLE_SHARE 0.01
#define OWN_SHARE_MIN (2.0 / 3)

/* The widest error, as a share of the peak, with which repeats place a point. One that is near
 * a peak may be off by half its share. */
#define SHARE_ERROR_MAX 0.25

/* A smaller share of a point's FLOP/s may rest on an assumption without a word. */
#define INEXACT_SHARE 0.05

static const struct estimate unknown = {NAN, NAN};

static void roofs_raise(struct report *report, const struct reel_gpu *gpu, const char *name,
                        bool of_memory, double peak)
{
    const char *model = texts_keep(&report->texts, gpu->name ?: gpu->id);
    if (!(peak > 0) || isinf(peak))
        return;
    ARRAY_FOREACH(roof, &report->roofline.roofs) {
        if (text_equal(roof->model, model) && text_equal(roof->name, name)) {
            roof->peak = fmax(roof->peak, peak);
            return;
        }
    }
    ARRAY_PUSH(&report->roofline.roofs, (struct roof){model, name, of_memory, peak});
}

/* The matrix units get a roof for 16 bits, and for each other precision that a kernel had. */
static void roofs_add_gpu(struct report *report, const struct run *run, int number,
                          const struct gpu_counters *counters)
{
    const struct reel_gpu *gpu = &run->gpus.items[number];
    roofs_raise(report, gpu, "memory", true, counters_peak(counters, COUNTER_MEMORY_THROUGHPUT));
    roofs_raise(report, gpu, "vector", false, counters_peak(counters, COUNTER_VECTOR_ACTIVE));

    double matrix = counters_peak(counters, COUNTER_MATRIX_ACTIVE);
    if (isnan(matrix))
        return;
    roofs_raise(report, gpu, vendor_counts_flops(gpu->vendor) ? "matrix" : ROOF_OF_16_BITS, false,
                matrix);
    AUTO_FREE bool *seen = calloc(run->names.all.count + 1, sizeof(*seen));
    ARRAY_FOREACH(kernel, &run->work.kernels) {
        if (seen[kernel->name] || run->work.devices.items[kernel->device].gpu != number)
            continue;
        struct matrix_speed speed = kernel_matrix_speed(texts_get(&run->names, kernel->name), gpu);
        roofs_raise(report, gpu, speed.roof, false, matrix * speed.peak);
        seen[kernel->name] = true;
    }
}

int roofline_measure(struct report *report, struct run *run, const struct kernel_class *classes)
{
    CLEANUP(run_counters_deinit) run_counters counters = {0};
    int r = run_counters_read(&counters, run);
    if (r < 0)
        return r;
    for (size_t gpu = 0; gpu < counters.count; gpu++)
        roofs_add_gpu(report, run, (int)gpu, &counters.items[gpu]);
    if (usages_add_run(&report->roofline.kernels, &report->roofline.ranges, run, classes,
                       &counters) < 0)
        run_warn(run, "too many kernels ran at once to place them in the roofline");
    return 0;
}

static struct estimate usage_mean(const struct usage *usage)
{
    return (struct estimate){usage->value / usage->seconds, usage->error / usage->seconds};
}

static struct estimate estimate_sum(struct estimate a, struct estimate b)
{
    return (struct estimate){a.value + b.value, a.error + b.error};
}

static struct estimate estimate_greater(struct estimate a, struct estimate b)
{
    return b.value > a.value ? b : a;
}

/* Where the matrix units were the busiest, compute.throughput hides what a sample's kernels did
 * with the other units. A kernel's share of those comes from the remaining samples, or else is only
 * known not to exceed what its samples held. */
static void point_set_compute(struct roofline_point *point, const struct usage *of)
{
    const struct usage *all = &of[COUNTER_COMPUTE_THROUGHPUT];
    point->compute = usage_mean(all);
    if (!point->on_device || all->seconds == 0)
        return;

    struct estimate matrix = usage_mean(&of[COUNTER_MATRIX_ACTIVE]);
    struct estimate others = usage_mean(&of[SERIES_OTHER_UNITS]);
    bool by_units = point->is_kernel && point->own < OWN_SHARE_MIN && !isnan(matrix.value);
    struct estimate share = by_units ? matrix : estimate_greater(point->compute, matrix);
    share = estimate_greater(share, usage_mean(&of[COUNTER_VECTOR_ACTIVE]));
    double most = fmin(all->blended / all->own, 1);
    if (point->is_kernel && of[SERIES_OTHER_UNITS].samples >= FIT_SAMPLES_MIN &&
        others.error <= SHARE_ERROR_MAX) {
        share = estimate_greater(share, others);
        most = fmin(most, others.value + others.error);
    }
    point->compute_is_partial = most - share.value > SHARE_ERROR_MAX;
    if (!point->compute_is_partial)
        share.error = fmax(share.error, most - share.value);
    point->compute = share;
}

/* With one kind of unit counted, the figure is a lower bound, unless that count is an upper one. */
static void point_set_some_flops(struct roofline_point *point, const struct usage *counted,
                                 bool of_matrix_units)
{
    bool inexact = counted->inexact > INEXACT_SHARE * counted->value;
    bool known = estimate_is_resolved(usage_mean(counted)) && (of_matrix_units || !inexact);
    point->flops = known ? usage_mean(counted) : unknown;
    point->caveat = inexact ? FLOPS_IF_16_BITS : FLOPS_AT_LEAST;
}

static void point_set_flops(struct roofline_point *point, const struct usage *matrix,
                            const struct usage *vector)
{
    if (matrix->seconds == 0 || vector->seconds == 0) {
        point_set_some_flops(point, matrix->seconds > 0 ? matrix : vector, matrix->seconds > 0);
        return;
    }
    struct estimate flops = estimate_sum(usage_mean(matrix), usage_mean(vector));
    double notable = INEXACT_SHARE * flops.value;
    point->flops = flops;
    if (!estimate_is_resolved(flops)) {
        point->flops.value += flops.error;
        point->caveat = FLOPS_AT_MOST;
    } else if (matrix->inexact / matrix->seconds >
               fmax(notable, vector->inexact / vector->seconds)) {
        point->caveat = FLOPS_IF_16_BITS;
    } else if (vector->inexact / vector->seconds > notable) {
        point->caveat = FLOPS_AT_MOST;
    }
}

static const char *point_bound(const struct roofline_point *point)
{
    double compute = point->compute.value, memory = point->memory.value;
    if (fmax(compute, memory) >= BOUND_SHARE)
        return compute >= memory || isnan(memory) ? "compute" : "memory";
    double most = fmax(compute + point->compute.error, memory + point->memory.error);
    if (isnan(compute + memory) || point->compute_is_partial ||
        (point->by_repeats && most >= BOUND_SHARE))
        return "unknown";
    return fmax(compute, memory) < IDLE_SHARE && !point->on_device ? "idle" : "neither";
}

/* Sets all that follows from the counters. False if they are too few for either kind of roofline.
 */
static bool point_measure(struct roofline_point *point, const struct named_usage *usage)
{
    const struct usage *of = usage->of;
    const struct usage *compute = &of[COUNTER_COMPUTE_THROUGHPUT];
    const struct usage *memory = &of[COUNTER_MEMORY_THROUGHPUT];
    bool has_flops = of[COUNTER_MATRIX_FLOPS].seconds + of[COUNTER_VECTOR_FLOPS].seconds > 0;
    if (!(compute->seconds > 0 && memory->seconds > 0) &&
        !(has_flops && of[COUNTER_MEMORY_READ].seconds > 0))
        return false;

    bool shared = false;
    point->own = 1;
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        point->own = fmin(point->own, of[counter].own / of[counter].seconds);
        shared |= of[counter].shared > 0;
    }
    point_set_compute(point, of);
    point->memory = usage_mean(memory);
    point->bytes =
        estimate_sum(usage_mean(&of[COUNTER_MEMORY_READ]), usage_mean(&of[COUNTER_MEMORY_WRITE]));
    point_set_flops(point, &of[COUNTER_MATRIX_FLOPS], &of[COUNTER_VECTOR_FLOPS]);

    /* A fit that passes the peak has given this name some of its neighbours' work. */
    double error = fmax(point->compute.error, point->memory.error);
    double greater = fmax(point->compute.value, point->memory.value);
    error = fmax(error, greater - 1);
    point->has_few_samples = MAX(compute->samples, memory->samples) < FIT_SAMPLES_MIN;
    point->by_repeats = point->own < OWN_SHARE_MIN && !point->has_few_samples &&
                        error <= fmax(SHARE_ERROR_MAX, fmin(greater, 1) / 2);
    if (point->own < OWN_SHARE_MIN && !point->by_repeats) {
        point->compute = (struct estimate){compute->blended / compute->seconds, NAN};
        point->memory = (struct estimate){memory->blended / memory->seconds, NAN};
        point->compute_is_partial = false;
        point->bound = BOUND_UNRESOLVED;
    } else {
        point->compute.value = MIN(1, point->compute.value);
        point->memory.value = MIN(1, point->memory.value);
        point->bound = point_bound(point);
    }
    if (shared || text_equal(point->bound, BOUND_UNRESOLVED))
        point->flops = point->bytes = unknown;
    return true;
}

static bool point_measure_on_device(struct roofline_point *point, const struct usages *usages)
{
    int place = texts_find(&usages->names, point->name);
    point->on_device = true;
    return place >= 0 && point_measure(point, &usages->all.items[place]);
}

/* Takes the report's means while the range was open, each as if it were of one second. */
static bool point_measure_on_host(struct roofline_point *point, const struct report *report,
                                  const struct report_range *range)
{
    bool exact = true, shared = false;
    ARRAY_FOREACH(gpu, &report->gpus) {
        exact &= vendor_counts_flops(gpu->vendor);
        shared |= gpu->shared == SHARED_YES;
    }

    struct named_usage usage = {0};
    double mean_s = range->durations.sum / NS_PER_S / (double)range->durations.count;
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        const char *metric = counter_catalogue[counter].name;
        double mean = report_range_mean(report, range, metric);
        double intervals = mean_s * fmax(tally_rate_hz(report_pooled_tally(report, metric)), 0);

        /* This is what a range of so many sample intervals fills on average, at a random phase. */
        double own = intervals >= 1 ? 1 - 1 / (3 * intervals) : intervals * (1 - intervals / 3);
        if (isfinite(mean))
            usage.of[counter] = (struct usage){.seconds = 1,
                                               .value = mean,
                                               .error = mean * (1 / own - 1),
                                               .blended = mean,
                                               .own = own,
                                               .inexact = exact ? 0 : mean,
                                               .shared = shared};
    }
    point->on_device = false;
    point->time_s = range->wall_s;
    return point_measure(point, &usage);
}

static int point_compare(const void *left, const void *right)
{
    const struct roofline_point *a = left, *b = right;
    return ORDER(a->is_kernel, b->is_kernel) ?: ORDER(b->time_s, a->time_s) ?: strcmp(a->name, b->name);
}

static int roof_compare(const void *left, const void *right)
{
    const struct roof *a = left, *b = right;
    return strcmp(a->model, b->model) ?: ORDER(a->of_memory, b->of_memory) ?: ORDER(b->peak, a->peak);
}

void roofline_place(struct report *report)
{
    struct roofline *roofline = &report->roofline;
    bool counted = false;
    for (int counter = 0; counter < COUNTER_COUNT; counter++)
        counted |= texts_find(&report->metric_keys, counter_catalogue[counter].name) >= 0;
    if (!counted)
        return;

    /* A traced range that launched nothing has no point, as the counters saw others' kernels. */
    ARRAY_FOREACH(range, &report->ranges) {
        struct roofline_point point = {range->name, range->name, .folded = range->folded,
                                       .time_s = range->gpu_s};
        if (point_measure_on_device(&point, &roofline->ranges) ||
            ((!range->traced || range->gpu_s > 0 || range->gpu_partial) &&
             point_measure_on_host(&point, report, range)))
            ARRAY_PUSH(&roofline->points, point);
    }
    ARRAY_FOREACH(kernel, &report->kernels.list) {
        struct roofline_point point = {kernel->name, kernel->short_name, .is_kernel = true,
                                       .time_s = kernel->durations.sum / NS_PER_S};
        if (point_measure_on_device(&point, &roofline->kernels))
            ARRAY_PUSH(&roofline->points, point);
    }
    ARRAY_SORT(&roofline->points, point_compare);
    ARRAY_SORT(&roofline->roofs, roof_compare);
}

void roofline_deinit(struct roofline *roofline)
{
    ARRAY_FREE(&roofline->points);
    ARRAY_FREE(&roofline->roofs);
    usages_deinit(&roofline->kernels);
    usages_deinit(&roofline->ranges);
}
