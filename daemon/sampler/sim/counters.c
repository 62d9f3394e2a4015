/* The simulated GPUs' hardware counters. docs/counters.md gives their signals and faults. */
#include "daemon/sampler/counters/counters.h"

#include <math.h>

#include "daemon/sampler/sim/faults.h"
#include "proto/base/text.h"

#define INTERVAL_MIN_SIM_NS (100 * NS_PER_US)
#define READ_ROWS_MAX 4096
#define MATRIX_FLOP 1000
#define SOLO "sim__solo"

/* mean + swing × sin(2π × (t / 1 s + index / 8)); for an amount, that is its rate. */
static const struct signal {
    const char *name, *unit;
    bool amount;
    double mean, swing;
} signals[] = {
    {"sim__active", UNIT_PERCENT, false, 60, 30},
    {"sim__occupancy", UNIT_PERCENT, false, 40, 20},
    {"sim__matrix", UNIT_PERCENT, false, 30, 25},
    {"sim__issue", UNIT_PERCENT, false, 20, 10},
    {"sim__traffic", UNIT_PERCENT, false, 45, 30},
    {"sim__read", UNIT_BYTES, true, 300e9, 200e9},
    {"sim__written", UNIT_BYTES, true, 150e9, 100e9},
    {"sim__hits", "hit", true, 8e9, 4e9},
    {"sim__misses", "miss", true, 2e9, 1e9},
    {"sim__cycles", "cycle", true, 1e11, 0},
    {SOLO, "cycle", true, 1e9, 0},
};

static const struct recipe recipes[COUNTER_COUNT] = {
    [COUNTER_COMPUTE_ACTIVE] = {.terms = {"sim__active"}},
    [COUNTER_COMPUTE_OCCUPANCY] = {.terms = {"sim__occupancy"}},
    [COUNTER_MATRIX_ACTIVE] = {.terms = {"sim__matrix"}},
    [COUNTER_MEMORY_READ] = {.terms = {"sim__read"}},
    [COUNTER_MEMORY_WRITE] = {.terms = {"sim__written"}},
    [COUNTER_COMPUTE_THROUGHPUT] = {.terms = {"sim__matrix", "sim__issue"}, .largest = true},
    [COUNTER_MEMORY_THROUGHPUT] = {.terms = {"sim__traffic"}},
    [COUNTER_MATRIX_FLOPS] = {.terms = {"sim__matrix", "sim__cycles"}, .product = true},
    [COUNTER_VECTOR_ACTIVE] = {.terms = {"sim__issue"}},
    [COUNTER_VECTOR_FLOPS] = {.terms = {"sim__issue", "sim__cycles"},
                              .weights = {0.1},
                              .product = true},
};

static const struct counter_set cache_group = {NULL, "cache", "Hits and misses of the cache",
                                               "sim__hits,sim__misses"};

struct sim_stream {
    const char *faults_path;
    int64_t index, interval_ns;
    int64_t until; /* the end of the last window given */
    const struct signal *signals[COUNT_OF(signals)];
    size_t count;
};

static const struct signal *signal_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(signals); i++)
        if (text_equal(signals[i].name, name))
            return &signals[i];
    return NULL;
}

static double signal_in_window(const struct signal *signal, int64_t index, int64_t start,
                               int64_t end)
{
    double seconds = (double)(end - start) / NS_PER_S;
    double middle = (double)(start % NS_PER_S) / NS_PER_S + seconds / 2 + (double)index / 8;
    double mean = signal->mean +
                  signal->swing * sin(2 * M_PI * middle) * sin(M_PI * seconds) / (M_PI * seconds);
    return signal->amount ? mean * seconds : mean;
}

static int sim_admit(void *context, struct input *input, struct buffer *why)
{
    const struct plan *plan = context;
    const struct signal *signal = signal_find(input->name);
    if (!signal)
        return FAIL(why, -ENOENT, "the simulated GPU has no such counter");
    if (plan->inputs.count > 0 &&
        (text_equal(input->name, SOLO) || text_equal(plan->inputs.items->name, SOLO)))
        return FAIL(why, -ENOSPC, "the GPU cannot count it together with the others");

    snprintf(input->unit, sizeof(input->unit), "%s", signal->unit);
    input->amount = signal->amount;
    return 0;
}

static int sim_discover(void *state, const struct stream_order *order, struct plan *plan,
                        struct buffer *why)
{
    (void)state;
    reason_set(&plan->source, "counters");
    plan->interval_ns = roundup(MAX(order->interval_ns, INTERVAL_MIN_SIM_NS), NS_PER_US);
    plan->matrix_flop = MATRIX_FLOP;
    if (plan_add_group(plan, &cache_group) < 0)
        return FAIL(why, -ENOMEM, REASON_NO_MEMORY);
    return plan_fill(plan, order->set, &(struct vocabulary){recipes, sim_admit, plan}, why);
}

static int sim_start(void *state, const struct stream_order *order, struct plan *plan,
                     void **device, struct buffer *why)
{
    CLEANUP(array_cleanup) fault_array faults = faults_load(state);
    int64_t index = strtol(order->gpu + strcspn(order->gpu, "0123456789"), NULL, 10);
    if (faults_find(&faults, "held", index, NULL))
        return FAIL(why, -EBUSY, COUNTERS_HELD);

    int r = sim_discover(state, order, plan, why);
    if (r < 0)
        return r;
    struct sim_stream *stream = *device = malloc(sizeof(*stream));
    if (!stream)
        return FAIL(why, -ENOMEM, REASON_NO_MEMORY);

    *stream = (struct sim_stream){state, index, plan->interval_ns,
                                  .until = roundup(clock_now(), plan->interval_ns)};
    ARRAY_FOREACH(input, &plan->inputs)
        stream->signals[stream->count++] = signal_find(input->name);
    return 0;
}

static int sim_read(void *device, struct rows *rows, struct buffer *why)
{
    (void)why;
    struct sim_stream *stream = device;
    CLEANUP(array_cleanup) fault_array faults = faults_load(stream->faults_path);
    faults_inject(&faults, stream->index, "counters");
    const struct fault *drop = faults_find(&faults, "drop", stream->index, NULL);
    bool slow = faults_find(&faults, "slow", stream->index, NULL);
    if (slow)
        usleep(10 * stream->interval_ns / NS_PER_US);

    int64_t now = clock_now();
    for (int row = 0; stream->until + stream->interval_ns <= now; row++) {
        if (row == (slow ? 1 : READ_ROWS_MAX))
            return 1;
        int64_t start = stream->until, end = stream->until += stream->interval_ns;
        double values[COUNT_OF(signals)];
        for (size_t i = 0; i < stream->count; i++)
            values[i] = faults_find(&faults, "sentinel", stream->index, stream->signals[i]->name)
                            ? NAN
                            : signal_in_window(stream->signals[i], stream->index, start, end);
        if (drop && (double)end > drop->numbers[0] && (double)start < drop->numbers[1])
            rows_expect_loss(rows, "the simulated GPU's buffer overflowed");
        else
            rows_add(rows, start, end, values);
    }
    return 0;
}

static int sim_counters_open(struct host *host, void **state)
{
    host_set_library(host, "simulator " GPUREEL_RELEASE);
    *state = getenv("GPUREEL_SIM_FAULTS");
    return 0;
}

const struct backend sim_counters_backend = {
    .vendor = "sim-counters",
    .open = sim_counters_open,
    .counters = &(const struct counter_operations){sim_discover, sim_start, sim_read, free},
};
