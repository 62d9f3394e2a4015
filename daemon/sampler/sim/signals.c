#include "daemon/sampler/sim/signals.h"

#include <math.h>

#include "proto/base/clock.h"

#define GIB 1073741824.0

/* mean + step × index + swing × sin(2π × (t / period + index / 8)). A metric without a
 * wave stays at its least value. */
static const struct wave {
    double mean, step, swing;
    int64_t period_s;
} waves[METRIC_COUNT] = {
    [METRIC_POWER] = {200, 20, 100, 4},
    [METRIC_ENERGY] = {200, 20, 100, 4},
    [METRIC_POWER_LIMIT] = {400, 20, 0, 1},
    [METRIC_BUSY] = {0.5, 0, 0.4, 4},
    [METRIC_MEMORY_BUSY] = {0.3, 0, 0.2, 4},
    [METRIC_MEMORY_USED] = {8 * GIB, GIB, 2 * GIB, 16},
    [METRIC_MEMORY_TOTAL] = {32 * GIB, GIB, 0, 1},
    [METRIC_TEMPERATURE] = {55, 0.5, 10, 16},
    [METRIC_MEMORY_TEMPERATURE] = {60, 0.5, 5, 16},
    [METRIC_CLOCK] = {1500e6, 10e6, 300e6, 8},
    [METRIC_MEMORY_CLOCK] = {2000e6, 10e6, 0, 1},
    [METRIC_PCIE_RX] = {2e6, 1e5, 1e6, 8},
    [METRIC_PCIE_TX] = {1e6, 1e5, 5e5, 8},
};

static double wave_angle(const struct wave *wave, int64_t index, int64_t time)
{
    int64_t period = wave->period_s * NS_PER_S;
    return 2 * M_PI * ((double)(time % period) / (double)period + (double)index / 8);
}

static double wave_level(const struct wave *wave, int64_t index, int64_t time)
{
    return wave->mean + wave->step * index + wave->swing * sin(wave_angle(wave, index, time));
}

static double wave_integral(const struct wave *wave, int64_t index, int64_t time)
{
    double turned = cos(wave_angle(wave, index, 0)) - cos(wave_angle(wave, index, time));
    return (wave->mean + wave->step * index) * ((double)time / NS_PER_S) +
           wave->swing * wave->period_s / (2 * M_PI) * turned;
}

double signal_at(enum metric metric, int64_t index, int64_t time)
{
    const struct wave *wave = &waves[metric];
    if (metric == METRIC_THROTTLE_POWER)
        return sin(wave_angle(&waves[METRIC_POWER], index, time)) > 0.9;
    if (wave->period_s == 0)
        return catalogue[metric].least;
    return catalogue[metric].kind == KIND_LEVEL ? wave_level(wave, index, time)
                                                : wave_integral(wave, index, time);
}
