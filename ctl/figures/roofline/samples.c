#include "ctl/figures/roofline/samples.h"

#include <math.h>

#include "ctl/reel/stream.h"

/* The most samples to keep of one counter, over all GPUs. A run with more kernels than that keeps
 * as many as it has kernels. */
#define SAMPLES_FOR_PEAKS 50000
#define SAMPLES_FOR_KERNELS 500000

/* Each estimate of a peak takes as much work as this long at that peak, which evens out rounding.
 * A run with less work gives one estimate, unless it has next to none. */
#define PEAK_WORK_S 0.008
#define PEAK_WORK_MIN_S 1e-5

#define SHARE_ROUNDING 0.001

struct gathering {
    const struct run *run;
    run_counters *counters;
    size_t room;                /* for one counter of one GPU */
    int metrics[COUNTER_COUNT]; /* the run's numbers; negative for one that is not wanted */
};

static void gathering_take(void *context, const struct readings *readings)
{
    const struct gathering *gathering = context;
    const struct run *run = gathering->run;
    const struct reel_series *series = readings->series;
    int counter = 0;
    while (counter < COUNTER_COUNT && gathering->metrics[counter] != series->channel->metric)
        counter++;
    if (counter == COUNTER_COUNT || series->channel->pid != 0 ||
        (size_t)series->channel->gpu >= gathering->counters->count)
        return;

    /* The caps keep a made-up reel from overflowing the sums, or filling the memory. */
    counter_samples *samples = &gathering->counters->items[series->channel->gpu].of[counter];
    int64_t length = series->record.window_ns > 0 ? series->record.window_ns : series->spacing;
    length = MIN(length, 10 * NS_PER_S);
    size_t room = gathering->room;
    int64_t stride = windows_length(&run->recording) / length / (int64_t)room + 1;
    int64_t stretch = MIN(length * (int64_t)(room / 16 + 1), MAX(NS_PER_S, length));
    for (size_t i = readings_first(readings); i < readings->count && samples->count < 2 * room;
         i++) {
        int64_t time = readings->times[i], start = time - length / 2;
        if (windows_hold(&run->recording, time) &&
            windows_overlap(&run->recording, run->from, time) / stretch % stride == 0)
            ARRAY_PUSH(samples,
                       (struct counter_sample){start, start + length, readings->values[i]});
    }
}

/* NAN if no sample starts then. */
static double samples_value_at(const counter_samples *samples, int64_t start)
{
    size_t at = ARRAY_BISECT(sample, samples, sample->start < start);
    return at < samples->count && samples->items[at].start == start ? samples->items[at].value
                                                                    : NAN;
}

static void counters_find_other_units(struct gpu_counters *counters)
{
    ARRAY_FOREACH(sample, &counters->of[COUNTER_COMPUTE_THROUGHPUT]) {
        double matrix = samples_value_at(&counters->of[COUNTER_MATRIX_ACTIVE], sample->start);
        if (matrix == 0 || sample->value > matrix + SHARE_ROUNDING)
            ARRAY_PUSH(&counters->of[SERIES_OTHER_UNITS], *sample);
    }
}

int run_counters_read(run_counters *counters, struct run *run)
{
    struct gathering gathering = {.run = run, .counters = counters};
    for (int counter = 0; counter < COUNTER_COUNT; counter++) {
        bool wanted = counter != COUNTER_COMPUTE_ACTIVE && counter != COUNTER_COMPUTE_OCCUPANCY;
        gathering.metrics[counter] =
            wanted ? texts_find(&run->metrics, counter_catalogue[counter].name) : -ENOENT;
    }

    /* Without kernels, samples serve only to find the peaks of rates. */
    const int *metrics = gathering.metrics;
    bool has_rates = metrics[COUNTER_MEMORY_READ] >= 0 || metrics[COUNTER_MATRIX_FLOPS] >= 0 ||
                     metrics[COUNTER_VECTOR_FLOPS] >= 0;
    bool has_shares =
        metrics[COUNTER_COMPUTE_THROUGHPUT] >= 0 || metrics[COUNTER_MEMORY_THROUGHPUT] >= 0;
    if (!has_rates && !(has_shares && run->work.kernels.count > 0))
        return 0;
    size_t kernels = run->work.kernels.count;
    size_t room = kernels > 0 ? MAX(kernels, SAMPLES_FOR_KERNELS) : SAMPLES_FOR_PEAKS;
    gathering.room = room / MAX(run->gpus.count, 1) + 1;
    ARRAY_EXTEND(counters, run->gpus.count);
    int r = run_stream(
        run,
        &(struct stream_visitor){.readings = gathering_take, .gathers = true, .uncorrected = true},
        &gathering);
    ARRAY_FOREACH(gpu, counters)
        counters_find_other_units(gpu);
    return r;
}

void run_counters_deinit(run_counters *counters)
{
    ARRAY_FOREACH(gpu, counters)
        for (int series = 0; series < SERIES_COUNT; series++)
            ARRAY_FREE(&gpu->of[series]);
    ARRAY_FREE(counters);
}

/* The rate that a share's sample stands for, or NAN. */
static double counters_rate_at(const struct gpu_counters *counters, enum counter share,
                               int64_t start)
{
    if (share == COUNTER_MEMORY_THROUGHPUT)
        return samples_value_at(&counters->of[COUNTER_MEMORY_READ], start) +
               samples_value_at(&counters->of[COUNTER_MEMORY_WRITE], start);
    enum counter rate =
        share == COUNTER_MATRIX_ACTIVE ? COUNTER_MATRIX_FLOPS : COUNTER_VECTOR_FLOPS;
    return samples_value_at(&counters->of[rate], start);
}

/* Busy samples weigh most. One whose share is 1 is left out, as only the share is cut off there. */
double counters_peak(const struct gpu_counters *counters, enum counter share)
{
    double peak = NAN, work_s = 0, sum = 0;
    ARRAY_FOREACH(sample, &counters->of[share]) {
        bool usable = sample->value > 0 && sample->value < 1;
        double rate = usable ? counters_rate_at(counters, share, sample->start) : NAN;
        if (!(rate > 0))
            continue;
        double weight = sample->value * seconds(sample->end - sample->start);
        sum += weight * rate;
        work_s += weight * sample->value;
        if (work_s >= PEAK_WORK_S) {
            peak = fmax(peak, sum / work_s);
            sum = work_s = 0;
        }
    }
    return isnan(peak) && work_s >= PEAK_WORK_MIN_S ? sum / work_s : peak;
}
