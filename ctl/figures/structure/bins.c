#include "ctl/figures/structure/bins.h"

#include <math.h>

/* No sensor of these metrics gives readings more often than this. */
#define WIDTH_MIN_NS (20 * NS_PER_MS)

#define BINS_MAX 16384
#define BINS_OF_ALL_GPUS_MAX (16 * BINS_MAX)

static const char *const names[BINNED_COUNT] = {
    [BINNED_POWER] = "power",
    [BINNED_ENERGY] = "energy",
    [BINNED_BUSY] = "busy",
    [BINNED_MEMORY] = "memory.used",
    [BINNED_MEMORY_TOTAL] = "memory.total",
    [BINNED_POWER_LIMIT] = "power.limit",
    [BINNED_CLOCK] = "clock",
    [BINNED_POWER_LIMITED] = "throttle.power",
    [BINNED_THERMAL] = "throttle.thermal",
    [BINNED_CURRENT] = "throttle.current",
    [BINNED_PROTECTION] = "throttle.hardware",
    [BINNED_MATRIX] = "matrix.active",
    [BINNED_COMPUTE_THROUGHPUT] = "compute.throughput",
    [BINNED_MEMORY_THROUGHPUT] = "memory.throughput",
};

void bins_init(struct bins *bins, const struct run *run)
{
    int64_t length = MAX(run->to - run->from, 0);
    int64_t most = (int64_t)MIN(BINS_MAX, BINS_OF_ALL_GPUS_MAX / (run->gpus.count + 1));
    int64_t width = MAX(WIDTH_MIN_NS, length / most + 1);
    *bins = (struct bins){run, width, (size_t)(length / width) + 1, .gpu_count = run->gpus.count};
    bins->series = calloc(bins->gpu_count * BINNED_COUNT + 1, sizeof(struct bin *));
    for (enum binned metric = 0; metric < BINNED_COUNT; metric++)
        bins->metrics[metric] = texts_find(&run->metrics, names[metric]);
}

/* Of an energy counter, from the reading before the `i`th to that one. */
static double readings_watts(const struct readings *readings, size_t i)
{
    return (readings->values[i] - readings->values[i - 1]) /
           (double)(readings->times[i] - readings->times[i - 1]) * NS_PER_S;
}

/* A long run has many readings in each bin. Adds the level from the reading before the `i`th on,
 * as long as readings come before `end`, and gives the first that does not. */
static size_t bin_add_levels(struct bin *bin, const struct readings *readings, size_t i,
                             int64_t end)
{
    struct bin sum = *bin;
    for (; i < readings->count && readings->times[i] < end; i++) {
        double before = readings->values[i - 1], after = readings->values[i];
        double length = (double)(readings->times[i] - readings->times[i - 1]);
        sum.integral += (float)((before + after) / 2 * length);
        sum.covered_ns += (float)length;
        sum.peak = MAX(sum.peak, (float)after);
    }
    *bin = sum;
    return i;
}

void bins_add(struct bins *bins, const struct readings *readings)
{
    const struct channel *channel = readings->series->channel;
    const struct run *run = bins->run;
    enum binned metric = 0;
    while (metric < BINNED_COUNT && bins->metrics[metric] != channel->metric)
        metric++;

    if (metric == BINNED_COUNT || channel->pid != 0 || (size_t)channel->gpu >= bins->gpu_count ||
        (metric > BINNED_ENERGY && gpu_is_simulated(run, channel->gpu)))
        return;

    struct bin **series = &bins->series[(size_t)channel->gpu * BINNED_COUNT + metric];
    *series = *series ?: calloc(bins->count, sizeof(**series));
    size_t index = (size_t)(MAX(readings->times[0] - run->from, 0) / bins->width);
    for (size_t i = 1; i < readings->count; i++) {
        int64_t end = MIN(readings->times[i], run->to);
        float peak = (float)MAX(readings->values[i - 1], readings->values[i]);
        for (int64_t start = MAX(readings->times[i - 1], run->from); start < end;) {
            int64_t edge = bins_time(bins, index + 1), covered = MIN(edge, end) - start;
            struct bin *bin = &(*series)[index];
            if (bin->covered_ns == 0)
                bin->first = (float)readings->values[i - 1];
            int64_t back = readings->times[i] - (start + covered / 2);
            double level = metric == BINNED_ENERGY ? readings_watts(readings, i)
                                                   : readings_level(readings, i, (double)back);
            bin->integral += (float)(level * (double)covered);
            bin->covered_ns += (float)covered;
            bin->peak = MAX(bin->peak, peak);
            start += covered;
            index += start == edge;
        }
        if (!readings->rates && metric != BINNED_ENERGY && end > bins_time(bins, index) &&
            end < run->to)
            i = bin_add_levels(&(*series)[index], readings, i + 1,
                               MIN(bins_time(bins, index + 1), run->to)) -
                1;
    }
}

void bins_deinit(struct bins *bins)
{
    for (size_t i = 0; i < bins->gpu_count * BINNED_COUNT; i++)
        free(bins->series[i]);
    free(bins->series);
}

static const struct bin *bins_series(const struct bins *bins, int gpu, enum binned metric)
{
    return (size_t)gpu < bins->gpu_count ? bins->series[(size_t)gpu * BINNED_COUNT + metric] : NULL;
}

double bins_value(const struct bins *bins, int gpu, enum binned metric, size_t index)
{
    const struct bin *series = bins_series(bins, gpu, metric);
    return series && index < bins->count && series[index].covered_ns > 0
               ? (double)series[index].integral / series[index].covered_ns
               : NAN;
}

double bins_first(const struct bins *bins, int gpu, enum binned metric, size_t index)
{
    return isnan(bins_value(bins, gpu, metric, index))
               ? NAN
               : bins_series(bins, gpu, metric)[index].first;
}

double bins_peak(const struct bins *bins, int gpu, enum binned metric, size_t index)
{
    return isnan(bins_value(bins, gpu, metric, index)) ? NAN
                                                       : bins_series(bins, gpu, metric)[index].peak;
}

double bins_mean(const struct bins *bins, int gpu, enum binned metric, const windows *time)
{
    double sum = 0, covered = 0;
    if (!bins_series(bins, gpu, metric))
        return NAN;
    ARRAY_FOREACH(window, time)
        for (size_t i = bins_find(bins, window->start);
             i < bins->count && bins_time(bins, i) < window->end; i++) {
            double value = bins_value(bins, gpu, metric, i);
            double length = (double)(MIN(window->end, bins_time(bins, i + 1)) -
                                     MAX(window->start, bins_time(bins, i)));
            sum += isnan(value) ? 0 : value * length;
            covered += isnan(value) ? 0 : length;
        }
    return covered >= (double)windows_length(time) / 2 ? sum / covered : NAN;
}

struct extremes bins_extremes(const struct bins *bins, int gpu, enum binned metric,
                              const windows *time)
{
    struct extremes found = {NAN, NAN};
    ARRAY_FOREACH(window, time)
        for (size_t i = bins_find(bins, window->start);
             i < bins->count && bins_time(bins, i) < window->end; i++) {
            double value = bins_value(bins, gpu, metric, i);
            found = (struct extremes){fmin(found.least, value), fmax(found.greatest, value)};
        }
    return found;
}

enum binned bins_watts(const struct bins *bins, int gpu)
{
    return bins_series(bins, gpu, BINNED_POWER) ? BINNED_POWER : BINNED_ENERGY;
}
