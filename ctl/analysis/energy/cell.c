#include "ctl/analysis/energy/cell.h"

/* Undoing more than this would magnify noise past any gain. */
#define SMOOTHING_MAX 0.8

/* Among so many samples in a row, one is stamped on time. */
#define BEAT_SAMPLES 5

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

static struct cell cell_between(const struct readings *readings, size_t i, bool sharp)
{
    const struct series_record *record = &readings->series->record;
    struct cell cell = {.start = readings->times[i - 1], .end = readings->times[i]};
    double before = readings->values[i - 1], after = readings->values[i];
    double length_s = seconds(cell.end - cell.start);

    if (readings->series->accumulates) {
        cell.watts = readings->rates ? after : (after - before) / length_s;
        cell.blur_s = (float)(length_s / 2 + seconds(record->period_ns));
        cell.kind = sharp ? CELL_SHARP : CELL_COUNTED;
    } else if (sharp) {
        cell.start += record->window_ns / 2;
        cell.end += record->window_ns / 2;
        cell.watts = MAX((after - record->smoothing * before) / (1 - record->smoothing), 0);
        cell.blur_s = (float)(length_s / 4);
        cell.kind = CELL_SHARP;
    } else {
        double stale_s = record->buffered ? 0 : seconds(record->period_ns);
        double memory_s = length_s * record->smoothing / (1 - record->smoothing);
        cell.watts = (MAX(before, 0) + MAX(after, 0)) / 2;
        cell.rise = MAX(after, 0) - MAX(before, 0);
        cell.blur_s = (float)((length_s + seconds(record->window_ns) + stale_s) / 2 + memory_s);
        cell.kind = CELL_SAMPLED;
    }
    return cell;
}

int cells_append_readings(cell_array *cells, const struct readings *readings)
{
    bool sharp = series_is_sharp(readings->series);
    int r = 0;

    /* A first reading takes no time, but tells the power to hold beside it. */
    if (!readings->continued && !readings->series->accumulates)
        r = cells_append(cells, (struct cell){.start = readings->times[0],
                                              .end = readings->times[0],
                                              .watts = MAX(readings->values[0], 0),
                                              .kind = CELL_HELD});
    for (size_t i = 1; r == 0 && i < readings->count; i++)
        r = cells_append(cells, cell_between(readings, i, sharp));
    return r;
}

static bool cells_are_joined(const struct cell *cell, const struct cell *next)
{
    return next->kind == CELL_SHARP && next->start == cell->end;
}

void cells_keep_time(cell_array *cells, size_t count, const struct series *series)
{
    int64_t period = series->record.period_ns;
    if (!series->record.buffered || period == 0 || count == 0)
        return;

    struct cell *joined = cells->items; /* those from `cell` up to here follow one another */
    for (struct cell *cell = cells->items; cell < cells->items + count; cell++) {
        if (cell->kind != CELL_SHARP)
            continue;

        /* Only later samples are asked: across a lost one, earlier samples would mislead. */
        int64_t end = cell->end, ahead = 1;
        int64_t reach = MIN(BEAT_SAMPLES, cells->items + cells->count - cell);
        joined = MAX(joined, cell + 1);
        while (joined < cell + reach && cells_are_joined(joined - 1, joined))
            joined++;
        for (; ahead < joined - cell; ahead++)
            end = MIN(end, cell[ahead].end - ahead * period);
        if (ahead > 1 && end > cell->start)
            cell->end = cell[1].start = end;

        if (llabs(cell->end - cell->start - period) > period / 4) {
            cell->kind = CELL_SAMPLED;
            cell->blur_s = (float)seconds(cell->end - cell->start) / 2;
        }
    }
}
