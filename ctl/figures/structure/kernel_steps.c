/* A marker is a kernel with about the same number of other kernels between any two of its launches.
 * A loop in a loop has markers of both, such as a layer's and a step's, or a step's and an epoch's.
 * The outer one is taken, unless the inner one has nearly all of the kernels too. */
#include <math.h>

#include "ctl/figures/structure/steps.h"
#include "ctl/stats/distribution.h"
#include "proto/base/cleanup.h"

/* This share of a marker's intervals must be regular, and those must hold this share of the kernel
 * time that the best marker's do. */
#define REGULAR_SHARE_MIN 0.75
#define COVERAGE_MIN 0.7

/* The share of an outer loop's kernel names that an inner loop must have, to be the step. Less will
 * do if the outer loop is too slow or too short to be likely. */
#define INNER_NAMES_MIN 0.95
#define INNER_NAMES_OF_EPOCH_MIN 0.75
#define EPOCH_NS NS_PER_S
#define EPOCHS_MAX 10

/* For worker_merge_inner_steps: the most kernels in an inner loop. A turn of that loop is long if
 * it takes LONG_TURN times the median, plus LONG_TURN_NS. */
#define INNER_KERNELS_MAX 4
#define LONG_TURN 1.5
#define LONG_TURN_NS NS_PER_MS

struct marker {
    ARRAY_OF(size_t) places; /* of its launches, in the worker's kernels */
    size_t period;           /* the median number of kernels from one to the next */
    size_t regular;          /* intervals that are within a tenth of that */
    int64_t covered;         /* the kernel time in those */
};

typedef ARRAY_OF(struct marker *) marker_array;

static bool periods_are_alike(size_t period, size_t other)
{
    return MAX(period, other) - MIN(period, other) <= period / 10;
}

static bool marker_is_regular_at(const struct marker *marker, size_t i)
{
    return periods_are_alike(marker->period, marker->places.items[i] - marker->places.items[i - 1]);
}

/* `before` has the time of the kernels before each place. */
static void marker_measure(struct marker *marker, const int64_t *before)
{
    CLEANUP(distribution_deinit) struct distribution periods = {0};
    const size_t *places = marker->places.items;
    for (size_t i = 1; i < marker->places.count; i++)
        distribution_add(&periods, (int64_t)(places[i] - places[i - 1]));
    marker->period = (size_t)llround(distribution_quantile(&periods, 0.5));
    for (size_t i = 1; i < marker->places.count; i++)
        if (marker_is_regular_at(marker, i)) {
            marker->regular++;
            marker->covered += before[places[i]] - before[places[i - 1]];
        }
}

/* Those launched most often come first. */
static int marker_compare_count(const void *left, const void *right)
{
    const struct marker *a = *(struct marker *const *)left, *b = *(struct marker *const *)right;
    return ORDER(b->places.count, a->places.count) ?: ORDER(b->places.items[0], a->places.items[0]);
}

/* The number of kernel names that can be in every one of the marker's intervals. */
static double marker_names(const struct marker *marker, const marker_array *all)
{
    size_t names = ARRAY_BISECT(other, all, 4 * (*other)->places.count >= 3 * marker->places.count);
    return (double)names;
}

static size_t marker_last(const struct marker *marker)
{
    return marker->places.items[marker->places.count - 1];
}

/* Whether a marker, which is launched at least as often as the best so far, is better. */
static bool marker_beats(const struct marker *marker, const struct marker *best,
                         const marker_array *all, const struct gpu_worker *worker)
{
    if (periods_are_alike(best->period, marker->period))
        return (ORDER(marker->regular, best->regular)
                    ?: ORDER(marker_last(marker), marker_last(best))) > 0;

    int64_t span = worker->kernels.items[marker_last(best)]->end -
                   worker->kernels.items[best->places.items[0]]->end;
    bool is_epoch =
        best->places.count < EPOCHS_MAX || span / (int64_t)best->places.count > EPOCH_NS;
    return marker_names(marker, all) >=
           (is_epoch ? INNER_NAMES_OF_EPOCH_MIN : INNER_NAMES_MIN) * marker_names(best, all);
}

static const struct marker *markers_choose(const marker_array *all, const struct gpu_worker *worker)
{
    const struct marker *best = NULL;
    int64_t most = 0;
    ARRAY_FOREACH(marker, all) {
        if ((double)(*marker)->regular < REGULAR_SHARE_MIN * (double)((*marker)->places.count - 1))
            (*marker)->covered = -1;
        most = MAX(most, (*marker)->covered);
    }
    for (size_t i = all->count; i-- > 0;)
        if ((double)all->items[i]->covered >= COVERAGE_MIN * (double)most &&
            (!best || marker_beats(all->items[i], best, all, worker)))
            best = all->items[i];
    return best;
}

static void worker_add_step(struct gpu_worker *worker, int64_t start, int64_t end)
{
    if (end > start && windows_overlap(&worker->process->traced_time, start, end) == end - start)
        ARRAY_PUSH(&worker->steps, (struct step){start, end});
}

static void worker_cut_steps(struct gpu_worker *worker, const struct marker *marker)
{
    const struct kernel *const *kernels = worker->kernels.items;
    const size_t *places = marker->places.items;
    size_t first = 1, last = marker->places.count - 1;
    while (first < last && !marker_is_regular_at(marker, first))
        first++;
    while (first < last && !marker_is_regular_at(marker, last))
        last--;

    /* The step that the first marker ends has no marker before it. */
    size_t opening = places[first - 1] + 1;
    if (opening >= marker->period &&
        kernels[opening - marker->period]->name == kernels[opening]->name)
        worker_add_step(worker, kernels[opening - marker->period]->start,
                        kernels[opening - 1]->end);
    for (size_t i = first; i <= last; i++)
        worker_add_step(worker, kernels[places[i - 1]]->end, kernels[places[i]]->end);
    if (worker->steps.count < STEPS_MIN)
        worker->steps.count = 0;
    worker->source = STEPS_BY_KERNELS;
}

/* Whether the GPU ran out of work in a turn of the loop, as it does after a synchronisation. */
static bool worker_runs_dry(const struct gpu_worker *worker, const struct step *turn)
{
    for (size_t i = MAX(worker_kernels_before(worker, turn->start), 1);
         i < worker->kernels.count && worker->kernels.items[i]->start < turn->end; i++)
        if (worker->kernels.items[i]->launch > worker->kernels.items[i - 1]->end)
            return true;
    return false;
}

/* A loop of few kernels may be the inner loop of a step that has no kernel of its own. If every so
 * many turns one is long, this joins the turns between into steps, and gives true. With `by_queue`,
 * it looks for turns in which the GPU runs out of work instead. */
static bool worker_merge_inner_steps(struct gpu_worker *worker, bool by_queue)
{
    CLEANUP(distribution_deinit) struct distribution lengths = {0};
    CLEANUP(array_cleanup) step_array merged = {0};
    const step_array *steps = &worker->steps;
    ARRAY_FOREACH(step, steps)
        distribution_add(&lengths, step->end - step->start);
    double usual = distribution_quantile(&lengths, 0.5);
    size_t previous = 0, count = 0, regular = 0;
    for (size_t i = 1; i < steps->count; i++) {
        if (by_queue ? !worker_runs_dry(worker, &steps->items[i])
                     : (double)(steps->items[i].end - steps->items[i].start) <
                           LONG_TURN * usual + LONG_TURN_NS)
            continue;
        if (previous > 0)
            ARRAY_PUSH(&merged, (struct step){steps->items[previous].start, steps->items[i].start});
        regular += i - previous == count && count > 1;
        count = i - previous;
        previous = i;
    }
    if (merged.count < EPOCHS_MAX || (double)regular < REGULAR_SHARE_MIN * (double)merged.count ||
        (merged.items[merged.count - 1].end - merged.items[0].start) / (int64_t)merged.count >
            EPOCH_NS / 2)
        return false;
    worker->steps.count = 0;
    ARRAY_FOREACH(step, &merged)
        worker_add_step(worker, step->start, step->end);
    return true;
}

void steps_from_kernels(struct gpu_worker *worker)
{
    CLEANUP(map_free_all) struct map by_name = {0};
    CLEANUP(array_cleanup) marker_array markers = {0};
    AUTO_FREE int64_t *before = calloc(worker->kernels.count + 1, sizeof(*before));
    for (size_t i = 0; i < worker->kernels.count; i++) {
        const struct kernel *kernel = worker->kernels.items[i];
        struct marker *marker =
            map_get(&by_name, kernel->name) ?: map_add_new(&by_name, kernel->name, sizeof(*marker));
        ARRAY_PUSH(&marker->places, i);
        before[i + 1] = before[i] + (kernel->end - kernel->start);
        if (marker->places.count == STEPS_MIN + 1)
            ARRAY_PUSH(&markers, marker);
    }
    ARRAY_SORT(&markers, marker_compare_count);
    ARRAY_FOREACH(marker, &markers)
        marker_measure(*marker, before);

    const struct marker *chosen = markers_choose(&markers, worker);
    if (chosen)
        worker_cut_steps(worker, chosen);
    if (chosen && chosen->period <= INNER_KERNELS_MAX && !worker_merge_inner_steps(worker, false))
        worker_merge_inner_steps(worker, true);
    MAP_FOREACH(entry, &by_name)
        ARRAY_FREE(&((struct marker *)entry->value)->places);
}
