/* The means of some channels in cells of time. Cells begin at multiples of their length, so all
 * sessions on a host cut time alike. They are longer in a long run, which bounds their memory. */
#pragma once

#include <math.h>

#include "ctl/reel/stream.h"

/* The shortest cell. NVIDIA's driver renews the loads this often. */
#define CELL_NS (200 * NS_PER_MS)

/* One channel. A zeroed one has no readings. */
struct track {
    size_t first, count; /* cells */
    struct track_cell {
        float sum, seconds;
    } * cells;
    int64_t readings, spacing; /* the longest to expect between two */
    int64_t until;             /* what the readings so far stand for */
};

struct tracks {
    int64_t origin, cell_ns;
    size_t cell_count;
    struct track *of_gpus, *of_devices; /* by the number of a channel, or of a device channel */
    size_t channel_count, device_channel_count;
};

typedef ARRAY_OF(const struct channel *) channel_list;

/* Streams the run for the `channels`, unless there are none. The caller will keep `cell_bytes` for
 * each cell. Gives 0 or a negative errno; call tracks_deinit either way. */
int tracks_read(struct tracks *tracks, struct run *run, const channel_list *channels,
                size_t cell_bytes);
void tracks_deinit(struct tracks *tracks);

/* `channel` may be NULL. */
const struct track *tracks_find(const struct tracks *tracks, const struct channel *channel);

/* The nearest cell. */
static inline size_t tracks_cell(const struct tracks *tracks, int64_t time)
{
    return MIN((size_t)(MAX(time - tracks->origin, 0) / tracks->cell_ns), tracks->cell_count - 1);
}

static inline int64_t tracks_time(const struct tracks *tracks, size_t cell)
{
    return tracks->origin + (int64_t)cell * tracks->cell_ns;
}

/* The mean in the cells from `first` to before `end`, or NAN if none has a reading. */
double track_mean_of(const struct track *track, size_t first, size_t end);

static inline double track_mean(const struct track *track, size_t cell, size_t reach)
{
    return track_mean_of(track, cell - MIN(cell, reach), cell + reach + 1);
}
