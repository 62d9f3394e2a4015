/* The means of some channels in bins of time. Bins begin at multiples of their length, so all
 * sessions on a host cut time alike. They are longer in a long run, which bounds their memory. */
#pragma once

#include <math.h>

#include "ctl/reel/stream.h"

/* The shortest bin. NVIDIA's driver renews the loads this often. */
#define LOAD_BIN_NS (200 * NS_PER_MS)

/* One channel. A zeroed one has no readings. */
struct binned_channel {
    size_t first, count; /* bins */
    struct bin_sum {
        float sum, seconds;
    } * bins;
    int64_t readings, spacing; /* the longest to expect between two */
    int64_t until;             /* what the readings so far stand for */
};

struct channel_means {
    int64_t origin, bin_ns;
    size_t bin_count;

    /* By the number of a channel, and of a device channel. */
    struct binned_channel *of_gpus, *of_devices;
    size_t channel_count, device_channel_count;
};

typedef ARRAY_OF(const struct channel *) channel_list;

/* Streams the run for the `channels`, unless there are none. The caller will keep `bin_bytes` for
 * each bin. Gives 0 or a negative errno; call means_deinit either way. */
int means_read(struct channel_means *means, struct run *run, const channel_list *channels,
               size_t bin_bytes);
void means_deinit(struct channel_means *means);

/* `channel` may be NULL. */
const struct binned_channel *means_find(const struct channel_means *means,
                                        const struct channel *channel);

/* The nearest bin. */
static inline size_t means_bin(const struct channel_means *means, int64_t time)
{
    return MIN((size_t)(MAX(time - means->origin, 0) / means->bin_ns), means->bin_count - 1);
}

static inline int64_t means_time(const struct channel_means *means, size_t bin)
{
    return means->origin + (int64_t)bin * means->bin_ns;
}

/* The mean in the bins from `first` to before `end`, or NAN if none has a reading. */
double binned_mean_of(const struct binned_channel *binned, size_t first, size_t end);

static inline double binned_mean(const struct binned_channel *binned, size_t bin, size_t reach)
{
    return binned_mean_of(binned, bin - MIN(bin, reach), bin + reach + 1);
}
