#include "ctl/figures/own/tracks.h"

#define CELLS_BYTES_MAX (48 << 20)

/* Cells reach this far beyond a cut, since the GPU may have been idle only there. */
#define MARGIN_NS (600 * NS_PER_S)

static struct track *tracks_slot(const struct tracks *tracks, const struct channel *channel)
{
    if (channel->number >=
        (channel->component ? tracks->device_channel_count : tracks->channel_count))
        return NULL;
    return &(channel->component ? tracks->of_devices : tracks->of_gpus)[channel->number];
}

const struct track *tracks_find(const struct tracks *tracks, const struct channel *channel)
{
    static const struct track none;
    return (channel ? tracks_slot(tracks, channel) : NULL) ?: &none;
}

static void track_add(struct track *track, const struct tracks *tracks, int64_t start, int64_t end,
                      double value)
{
    size_t last = MIN(tracks_cell(tracks, end), track->first + track->count - 1);
    for (size_t cell = MAX(tracks_cell(tracks, start), track->first); cell <= last; cell++) {
        double length_s = seconds(MIN(end, tracks_time(tracks, cell + 1)) -
                                  MAX(start, tracks_time(tracks, cell)));
        track->cells[cell - track->first].sum += (float)(value * fmax(length_s, 0));
        track->cells[cell - track->first].seconds += (float)fmax(length_s, 0);
    }
}

/* A level stands for half a spacing on each side, and for any short wait before that. */
static void tracks_take(void *context, const struct readings *readings)
{
    const struct tracks *tracks = context;
    struct track *track = tracks_slot(tracks, readings->series->channel);
    if (!track || !track->cells)
        return;

    int64_t spacing = readings->series->spacing;
    track->spacing = MAX(track->spacing, spacing);
    for (size_t i = readings_first(readings); i < readings->count; i++) {
        int64_t end = readings->times[i] + (readings->rates ? 0 : spacing / 2);
        int64_t start = end - track->until < 2 * spacing ? track->until : end - spacing;
        if (end <= start)
            continue;
        track_add(track, tracks, start, end, readings->values[i]);
        track->until = end;
        track->readings++;
    }
}

/* When the channel may have readings, of the time from `from` to `until`. */
static struct window channel_span(const struct channel *channel, int64_t from, int64_t until)
{
    int64_t start = MIN(MAX(channel->from - 2 * NS_PER_S, from), until);
    return (struct window){start, MAX(MIN(channel->until + 2 * NS_PER_S, until), start), 0};
}

int tracks_read(struct tracks *tracks, struct run *run, const channel_list *channels,
                size_t cell_bytes)
{
    int64_t from = MAX(run->from - MARGIN_NS, run->start);
    int64_t until = MAX(MIN(run->to + MARGIN_NS, run->end), from);
    double byte_ns = (double)cell_bytes * (double)(until - from);
    ARRAY_FOREACH(channel, channels) {
        struct window span = channel_span(*channel, from, until);
        byte_ns += (double)sizeof(struct track_cell) * (double)(span.end - span.start);
    }

    *tracks = (struct tracks){.cell_ns = CELL_NS};
    while (byte_ns / (double)tracks->cell_ns > CELLS_BYTES_MAX && tracks->cell_ns < until - from)
        tracks->cell_ns *= 2;
    tracks->origin = from - (from % tracks->cell_ns + tracks->cell_ns) % tracks->cell_ns;
    tracks->cell_count = (size_t)((until - tracks->origin) / tracks->cell_ns) + 1;
    if (channels->count == 0)
        return 0;

    tracks->channel_count = run->channels.count;
    tracks->device_channel_count = run->device_channels.count;
    tracks->of_gpus = calloc(tracks->channel_count + 1, sizeof(struct track));
    tracks->of_devices = calloc(tracks->device_channel_count + 1, sizeof(struct track));
    ARRAY_FOREACH(channel, channels) {
        struct window span = channel_span(*channel, from, until);
        struct track *track = tracks_slot(tracks, *channel);
        track->first = tracks_cell(tracks, span.start);
        track->count = tracks_cell(tracks, span.end) - track->first + 1;
        track->cells = calloc(track->count, sizeof(*track->cells));
        track->until = -2 * TIME_LIMIT;
    }
    struct stream_visitor visitor = {
        .readings = tracks_take, .device_readings = tracks_take, .gathers = true};
    return run_stream(run, &visitor, tracks);
}

void tracks_deinit(struct tracks *tracks)
{
    for (size_t i = 0; i < tracks->channel_count; i++)
        free(tracks->of_gpus[i].cells);
    for (size_t i = 0; i < tracks->device_channel_count; i++)
        free(tracks->of_devices[i].cells);
    free(tracks->of_gpus);
    free(tracks->of_devices);
}

double track_mean_of(const struct track *track, size_t first, size_t end)
{
    double sum = 0, length_s = 0;
    for (size_t i = MAX(first, track->first); i < MIN(end, track->first + track->count); i++) {
        sum += track->cells[i - track->first].sum;
        length_s += track->cells[i - track->first].seconds;
    }
    return length_s > 0 ? sum / length_s : NAN;
}
