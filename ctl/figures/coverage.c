#include "ctl/figures/coverage.h"

#include "proto/vendors.h"

/* A mean needs this share of the time, or else windows that add up to this long. */
#define SEEN_SHARE_MIN 0.099
#define SEEN_S_MIN 20

/* The NVIDIA driver's load by process is of its latest period, which older reels do not say. */
#define PROCESS_BUSY_WINDOW_NS (200 * NS_PER_MS)

/* How much of the time from one sample to the next a sample measures. */
static int64_t series_seen_ns(const struct reel_series *series, const struct reel_gpu *gpu)
{
    const struct channel *channel = series->channel;
    int64_t window = series->record.window_ns;
    if (window == 0 && channel->known == METRIC_PROCESS_BUSY)
        window = PROCESS_BUSY_WINDOW_NS;

    /* Power has an error of its own. AMD's and Intel's windowed metrics are differences between
     * running totals, and so reach back to the sample before at any interval. */
    bool whole = window == 0 || series->accumulates || series->record.buffered ||
                 channel_is_metered(channel) || vendor_find(gpu->vendor)->means_are_gapless;
    return whole ? series->spacing : MIN(window, series->spacing);
}

void coverage_add(struct coverage *coverage, const struct run *run, const struct readings *readings)
{
    const struct reel_series *series = readings->series;
    double count = (double)(readings->count - readings_first(readings));
    coverage->readings += count;
    coverage->seen_s +=
        count * seconds(series_seen_ns(series, &run->gpus.items[series->channel->gpu]));
    coverage->spacing_s += count * seconds(series->spacing);
}

void coverage_check(const struct coverage *coverage, struct tally *tally)
{
    if (coverage->seen_s >= coverage->spacing_s || tally_is_empty(tally))
        return;

    /* The first and the last reading each stand for half a spacing more than the tally covers. */
    double seen_s = (double)tally->count * coverage->seen_s / coverage->readings;
    double spacing_s = coverage->spacing_s / coverage->readings;
    bool enough = coverage->seen_s >= SEEN_SHARE_MIN * coverage->spacing_s && tally->count > 0 &&
                  seen_s >= SEEN_SHARE_MIN * (tally->seconds - spacing_s);
    if (!enough && seen_s < SEEN_S_MIN)
        tally->integral = tally->sum = NAN;
}
