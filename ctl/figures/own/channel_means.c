#include "ctl/figures/own/channel_means.h"

#define BINS_BYTES_MAX (48 << 20)

/* Bins reach this far beyond a cut, since the GPU may have been idle only there. */
#define MARGIN_NS (600 * NS_PER_S)

static struct binned_channel *means_slot(const struct channel_means *means,
                                         const struct channel *channel)
{
    if (channel->number >=
        (channel->component ? means->device_channel_count : means->channel_count))
        return NULL;
    return &(channel->component ? means->of_devices : means->of_gpus)[channel->number];
}

const struct binned_channel *means_find(const struct channel_means *means,
                                        const struct channel *channel)
{
    static const struct binned_channel none;
    return (channel ? means_slot(means, channel) : NULL) ?: &none;
}

static void binned_add(struct binned_channel *binned, const struct channel_means *means,
                       int64_t start, int64_t end, double value)
{
    size_t last = MIN(means_bin(means, end), binned->first + binned->count - 1);
    for (size_t bin = MAX(means_bin(means, start), binned->first); bin <= last; bin++) {
        double length_s =
            seconds(MIN(end, means_time(means, bin + 1)) - MAX(start, means_time(means, bin)));
        binned->bins[bin - binned->first].sum += (float)(value * fmax(length_s, 0));
        binned->bins[bin - binned->first].seconds += (float)fmax(length_s, 0);
    }
}

/* A level stands for half a spacing on each side, and for any short wait before that. */
static void means_take(void *context, const struct readings *readings)
{
    const struct channel_means *means = context;
    struct binned_channel *binned = means_slot(means, readings->series->channel);
    if (!binned || !binned->bins)
        return;

    int64_t spacing = readings->series->spacing;
    binned->spacing = MAX(binned->spacing, spacing);
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        int64_t end = readings->times[i] + (readings->rates ? 0 : spacing / 2);
        int64_t start = end - binned->until < 2 * spacing ? binned->until : end - spacing;
        if (end <= start)
            continue;
        binned_add(binned, means, start, end, readings->values[i]);
        binned->until = end;
        binned->readings++;
    }
}

/* When the channel may have readings, of the time from `from` to `until`. */
static struct window channel_span(const struct channel *channel, int64_t from, int64_t until)
{
    int64_t start = MIN(MAX(channel->from - 2 * NS_PER_S, from), until);
    return (struct window){start, MAX(MIN(channel->until + 2 * NS_PER_S, until), start), 0};
}

int means_read(struct channel_means *means, struct run *run, const channel_list *channels,
               size_t bin_bytes)
{
    int64_t from = MAX(run->from - MARGIN_NS, run->start);
    int64_t until = MAX(MIN(run->to + MARGIN_NS, run->end), from);
    double byte_ns = (double)bin_bytes * (double)(until - from);
    ARRAY_FOREACH(channel, channels) {
        struct window span = channel_span(*channel, from, until);
        byte_ns += (double)sizeof(struct bin_sum) * (double)(span.end - span.start);
    }

    *means = (struct channel_means){.bin_ns = LOAD_BIN_NS};
    while (byte_ns / (double)means->bin_ns > BINS_BYTES_MAX && means->bin_ns < until - from)
        means->bin_ns *= 2;
    means->origin = from - (from % means->bin_ns + means->bin_ns) % means->bin_ns;
    means->bin_count = (size_t)((until - means->origin) / means->bin_ns) + 1;
    if (channels->count == 0)
        return 0;

    means->channel_count = run->channels.count;
    means->device_channel_count = run->device_channels.count;
    means->of_gpus = calloc(means->channel_count + 1, sizeof(struct binned_channel));
    means->of_devices = calloc(means->device_channel_count + 1, sizeof(struct binned_channel));
    ARRAY_FOREACH(channel, channels) {
        struct window span = channel_span(*channel, from, until);
        struct binned_channel *binned = means_slot(means, *channel);
        binned->first = means_bin(means, span.start);
        binned->count = means_bin(means, span.end) - binned->first + 1;
        binned->bins = calloc(binned->count, sizeof(*binned->bins));
        binned->until = -2 * TIME_LIMIT;
    }
    struct stream_visitor visitor = {
        .readings = means_take, .device_readings = means_take, .gathers = true};
    return run_stream(run, &visitor, means);
}

void means_deinit(struct channel_means *means)
{
    for (size_t i = 0; i < means->channel_count; i++)
        free(means->of_gpus[i].bins);
    for (size_t i = 0; i < means->device_channel_count; i++)
        free(means->of_devices[i].bins);
    free(means->of_gpus);
    free(means->of_devices);
}

double binned_mean_of(const struct binned_channel *binned, size_t first, size_t end)
{
    double sum = 0, length_s = 0;
    for (size_t i = MAX(first, binned->first); i < MIN(end, binned->first + binned->count); i++) {
        sum += binned->bins[i - binned->first].sum;
        length_s += binned->bins[i - binned->first].seconds;
    }
    return length_s > 0 ? sum / length_s : NAN;
}
