#include "ctl/figures/structure/steady.h"

#include <math.h>

#include "ctl/figures/structure/gpu_state.h"
#include "proto/base/cleanup.h"

/* Less load than this is no work. */
#define LOAD_MIN 0.005

/* Without `busy`, power shows work only if it rises to this multiple of its least. */
#define POWER_RISE_MIN 1.3

/* A burst lasts while the load is above this share of the usual load. */
#define BURST_LOAD 0.2

/* A burst counts if it is a quarter as long as the usual one, or else this long. */
#define BURST_LONG_NS (2 * NS_PER_S)

/* `busy` takes up to this long to follow the load. */
#define RAMP_NS (500 * NS_PER_MS)

/* The steps are the steady part unless more work than this lies before or after them, as a multiple
 * of their own. Compilers try kernels out for a long time before the first step. */
#define WORK_BEFORE_MAX 4
#define WORK_AFTER_MAX 0.5

/* The sum of the GPUs' loads in each bin, without the spinning of a job that hangs. GPUs with other
 * tenants count only if all have them. */
static double *bins_load(const struct bins *bins)
{
    const struct run *run = bins->run;
    double *load = calloc(bins->count, sizeof(*load));
    bool has_own = false;
    for (size_t gpu = 0; gpu < bins->gpu_count; gpu++)
        has_own |= !gpu_is_shared(run, (int)gpu) &&
                   bins_mean(bins, (int)gpu, BINNED_BUSY, &run->recording) > 0;

    for (int gpu = 0; gpu < (int)bins->gpu_count; gpu++) {
        struct extremes watts = bins_extremes(bins, gpu, bins_watts(bins, gpu), &run->recording);
        bool has_busy = !isnan(bins_mean(bins, gpu, BINNED_BUSY, &run->recording));
        if ((has_own && gpu_is_shared(run, gpu)) || gpu_is_simulated(run, gpu) ||
            !(has_busy || watts.greatest > POWER_RISE_MIN * watts.least))
            continue;
        int64_t end = has_busy ? gpu_find_stop(bins, gpu).worked_until : run->to;
        for (size_t i = 0; i < bins->count && bins_time(bins, i) < end; i++) {
            double value = has_busy
                               ? bins_value(bins, gpu, BINNED_BUSY, i)
                               : (bins_value(bins, gpu, bins_watts(bins, gpu), i) - watts.least) /
                                     (watts.greatest - watts.least);
            if (value > 0 &&
                windows_touch(&run->recording, bins_time(bins, i), bins_time(bins, i + 1)))
                load[i] += value;
        }
    }
    return load;
}

static double load_sum(const struct bins *bins, const double *load, int64_t start, int64_t end)
{
    double sum = 0;
    for (size_t i = 0; i < bins->count; i++)
        sum += bins_time(bins, i) >= start && bins_time(bins, i) < end ? load[i] : 0;
    return sum;
}

/* Moves an edge inward, in `direction`, to where the load has made half of its rise. */
static int64_t load_edge(const struct bins *bins, const double *load, int64_t edge, int direction)
{
    int64_t outer = (edge - bins->run->from) / bins->width - (direction < 0), inner = outer;
    double peak = 0;
    for (int64_t i = outer; (size_t)i < bins->count && llabs(i - outer) * bins->width <= RAMP_NS;
         i += direction)
        peak = fmax(peak, load[i]);
    while (load[inner] < peak / 2)
        inner += direction;
    return edge + (inner - outer) * bins->width;
}

/* From the first burst of work that counts to the last. */
static struct step load_extent(const struct bins *bins, const double *load)
{
    CLEANUP(array_cleanup) windows bursts = {0};
    double sum = 0, squares = 0, lengths = 0;
    for (size_t i = 0; i < bins->count; i++) {
        sum += load[i];
        squares += load[i] * load[i];
    }
    for (size_t i = 0; i < bins->count; i++)
        if (load[i] > fmax(BURST_LOAD * squares / sum, LOAD_MIN))
            windows_add(&bursts, bins_time(bins, i), bins_time(bins, i + 1));
    ARRAY_FOREACH(burst, &bursts)
        lengths += pow((double)(burst->end - burst->start), 2) / (double)windows_length(&bursts);
    ARRAY_KEEP(burst, &bursts,
               (double)(burst->end - burst->start) >= fmin(lengths / 4, BURST_LONG_NS));
    if (bursts.count == 0)
        return (struct step){0};

    int64_t start = load_edge(bins, load, bursts.items[0].start, 1);
    int64_t end = load_edge(bins, load, bursts.items[bursts.count - 1].end, -1);
    return (struct step){start, MAX(start, MIN(end, bins->run->to))};
}

/* The time in which any worker's kernels ran. */
static struct step workers_extent(const worker_array *workers)
{
    struct step all = {0};
    ARRAY_FOREACH(worker, workers) {
        if (worker->kernels.count == 0)
            continue;
        int64_t start = worker->kernels.items[0]->start;
        int64_t end = worker->kernels.items[worker->kernels.count - 1]->end;
        all = all.end > all.start ? (struct step){MIN(all.start, start), MAX(all.end, end)}
                                  : (struct step){start, end};
    }
    return all;
}

struct step steady_find(const struct bins *bins, const worker_array *workers)
{
    const struct run *run = bins->run;
    const struct gpu_worker *leader = workers_leader(workers);
    AUTO_FREE double *load = bins_load(bins);
    struct step work = load_extent(bins, load);
    if (!leader) {
        work = work.end > work.start ? work : workers_extent(workers);
        return (struct step){MAX(work.start, run->from), MIN(work.end, run->to)};
    }

    struct step steps = {leader->steps.items[0].start,
                         MIN(leader->steps.items[leader->steps.count - 1].end, run->to)};
    double inside = load_sum(bins, load, steps.start - RAMP_NS, steps.end + RAMP_NS);
    bool ends_untraced = leader->source == STEPS_BY_KERNELS &&
                         windows_touch(&leader->process->untraced, steps.end, work.end);
    if (inside > 0 && load_sum(bins, load, work.start, steps.start) > WORK_BEFORE_MAX * inside)
        steps.start = work.start;
    if (ends_untraced || (inside > 0 && load_sum(bins, load, steps.end + RAMP_NS, work.end) >
                                            WORK_AFTER_MAX * inside))
        steps.end = MAX(steps.end, work.end);
    return steps;
}

double steady_count_steps(const struct run *run, const struct gpu_worker *leader,
                          struct step steady)
{
    double timed = 0, count = (double)leader->steps.count;
    if (leader->source != STEPS_BY_KERNELS ||
        !windows_touch(&leader->process->untraced, steady.start, steady.end))
        return count;
    ARRAY_FOREACH(step, &leader->steps)
        timed += (double)step_length(run, step);
    return round(count * ((double)step_length(run, &steady) / timed));
}

static void bins_take(void *bins, const struct readings *readings)
{
    bins_add(bins, readings);
}

int steady_of_run(struct run *run, struct step *steady)
{
    CLEANUP(workers_deinit) worker_array workers = workers_find(run);
    CLEANUP(bins_deinit) struct bins bins;
    bins_init(&bins, run);
    int r =
        run_stream(run, &(struct stream_visitor){.readings = bins_take, .gathers = true}, &bins);
    *steady = steady_find(&bins, &workers);
    const struct gpu_worker *leader = workers_leader(&workers);
    run->is_steady = true;
    run->steady_steps = leader ? steady_count_steps(run, leader, *steady) : 0;
    run->warm_up_end = leader ? leader->steps.items[0].start : 0;
    return r;
}
