#include "ctl/analysis/energy/cell.h"

/* Undoing more than this would magnify noise past any gain. */
#define SMOOTHING_MAX 0.8

/* Among so many samples in a row, one is stamped on time. */
#define BEAT_SAMPLES 5

/* What is looked for is mostly near, so strides find it sooner than halving would. */
#define FIND_STRIDE 8

size_t cells_find(const cell_array *cells, size_t from, int64_t time)
{
    while (from + FIND_STRIDE < cells->count && cells->items[from + FIND_STRIDE].end <= time)
        from += FIND_STRIDE;
    while (from < cells->count && cells->items[from].end <= time)
        from++;
    return from;
}

struct cover cells_cover(const cell_array *cells, size_t *at, int64_t start, int64_t end)
{
    struct cover cover = {.low_watts = INFINITY};
    *at = cells_find(cells, *at, start);
    for (size_t i = *at; i < cells->count && cells->items[i].start < end; i++) {
        const struct cell *cell = &cells->items[i];
        int64_t low = MAX(start, cell->start), high = MIN(end, cell->end);
        double unseen = cell->rise * seconds(high - low) / 2;
        cover.joules += cell_joules(cell, low, high);
        cover.variance += unseen * unseen;
        cover.low_watts = MIN(cover.low_watts, cell->watts);
        cover.high_watts = MAX(cover.high_watts, cell->watts);
        cover.blur_s = MAX(cover.blur_s, cell->blur_s);
        cover.length += high - low;
    }
    return cover;
}

/* Whether each sample is the mean since the one before, so that none of the time is unseen. */
static bool series_is_sharp(const struct series *series)
{
    const struct series_record *record = &series->record;
    if (!record->characterised || record->smoothing > SMOOTHING_MAX)
        return false;
    if (series->accumulates)
        return record->period_ns <= series->spacing / 10;

    int64_t spacing = record->buffered && record->period_ns ? record->period_ns : series->spacing;
    return llabs(record->window_ns - spacing) <= spacing / 4;
}

static inline void cell_set_counted(struct cell *cell, const struct series_record *record,
                                    double watts, bool sharp)
{
    cell->watts = watts;
    cell->blur_s = (float)(seconds(cell->end - cell->start) / 2 + seconds(record->period_ns));
    cell->kind = sharp ? CELL_SHARP : CELL_COUNTED;
}

static inline void cell_set_averaged(struct cell *cell, const struct series_record *record,
                                     double before, double after)
{
    cell->watts = MAX((after - record->smoothing * before) / (1 - record->smoothing), 0);
    cell->blur_s = (float)(seconds(cell->end - cell->start) / 4);
    cell->start += record->window_ns / 2;
    cell->end += record->window_ns / 2;
    cell->kind = CELL_SHARP;
}

static inline void cell_set_sampled(struct cell *cell, const struct series_record *record,
                                    double before, double after)
{
    double length_s = seconds(cell->end - cell->start);
    double stale_s = record->buffered ? 0 : seconds(record->period_ns);
    double memory_s = length_s * record->smoothing / (1 - record->smoothing);
    cell->watts = (MAX(before, 0) + MAX(after, 0)) / 2;
    cell->rise = MAX(after, 0) - MAX(before, 0);
    cell->blur_s = (float)((length_s + seconds(record->window_ns) + stale_s) / 2 + memory_s);
    cell->kind = CELL_SAMPLED;
}

int cells_append_readings(cell_array *cells, const struct readings *readings)
{
    /* No store to a cell can change these copies, so they stay in registers. */
    const struct series series = *readings->series;
    const int64_t *times = readings->times;
    const double *values = readings->values;
    size_t count = readings->count;
    bool sharp = series_is_sharp(readings->series);

    /* A first reading takes no time, but tells the power to hold beside it. */
    struct cell first = {times[0], times[0], MAX(values[0], 0), .kind = CELL_HELD,
                         .reads_zero = values[0] <= 0};
    if ((!readings->continued && !series.accumulates && cells_append(cells, first) < 0) ||
        ARRAY_RESERVE(cells, cells->count + count) < 0)
        return -ENOMEM;

    struct cell *cell = cells->items + cells->count;
    int64_t reached = cells->count > 0 ? cell[-1].end : -TIME_NEVER;
    for (size_t i = 1; i < count; i++) {
        double before = values[i - 1], after = values[i];
        int64_t start = times[i - 1], end = times[i];
        *cell =
            (struct cell){start, end, .reads_zero = !series.accumulates && MIN(before, after) <= 0};
        if (series.accumulates)
            cell_set_counted(cell, &series.record,
                             readings->rates ? after : (after - before) / seconds(end - start),
                             sharp);
        else if (sharp)
            cell_set_averaged(cell, &series.record, before, after);
        else
            cell_set_sampled(cell, &series.record, before, after);

        cell->start = MAX(cell->start, reached);
        if (cell->end >= reached)
            reached = cell++->end;
    }
    cells->count = (size_t)(cell - cells->items);
    return 0;
}

static bool cells_are_joined(const struct cell *cell, const struct cell *next)
{
    return next->kind == CELL_SHARP && next->start == cell->end;
}

/* Where the beat puts a cell's end, by the `count` cells from it on. Only later samples are asked:
 * across a lost one, earlier samples would mislead. */
static inline int64_t cell_beat(const struct cell *cell, int64_t count, int64_t period)
{
    int64_t end = cell->end;
#pragma GCC unroll 4
    for (int64_t ahead = 1; ahead < count; ahead++)
        end = MIN(end, cell[ahead].end - ahead * period);
    return end;
}

void cells_keep_time(cell_array *cells, size_t count, int64_t period)
{
    if (period == 0 || count == 0)
        return;

    struct cell *joined = cells->items; /* those from `cell` up to here follow one another */
    const struct cell *last = cells->items + count, *beyond = cells->items + cells->count;
    for (struct cell *cell = cells->items; cell < last; cell++) {
        if (cell->kind != CELL_SHARP)
            continue;
        if (joined <= cell)
            for (joined = cell + 1; joined < beyond && cells_are_joined(joined - 1, joined);)
                joined++;

        int64_t end = joined >= cell + BEAT_SAMPLES ? cell_beat(cell, BEAT_SAMPLES, period)
                                                    : cell_beat(cell, joined - cell, period);
        if (joined > cell + 1 && end > cell->start)
            cell->end = cell[1].start = end;

        if (llabs(cell->end - cell->start - period) > period / 4) {
            cell->kind = CELL_SAMPLED;
            cell->blur_s = (float)seconds(cell->end - cell->start) / 2;
        }
    }
}
