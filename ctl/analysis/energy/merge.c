#include "ctl/analysis/energy/merge.h"

#include <math.h>

/* However rarely a source is read, its power holds for no longer. */
#define HOLD_MAX_NS (2 * NS_PER_S)

/* Adds what is new of a cell, up to `limit`. */
static int meter_book(struct meter *meter, const struct cell *cell, int64_t limit)
{
    struct cell part = *cell;
    part.start = MAX(cell->start, meter->booked_until);
    part.end = MIN(cell->end, limit);
    meter->last_watts = cell->watts + cell->rise / 2;
    if (part.end <= part.start)
        return 0;
    if (cell->rise != 0) {
        part.watts = cell_watts(cell, part.start, part.end);
        part.rise *= (double)(part.end - part.start) / (double)(cell->end - cell->start);
    }
    meter->booked_until = part.end;
    return ARRAY_PUSH(&meter->booked, part);
}

int meter_hold(struct meter *meter, int64_t end, double next_watts)
{
    const struct series *series = meter->power.series ?: meter->counter.series;
    const struct run *run = meter->run;
    int64_t start = meter->booked_until, middle = start + (end - start) / 2;
    int64_t lacking = windows_overlap(&run->recording, start, end);
    double before = isnan(meter->last_watts) ? next_watts : meter->last_watts;
    if (!series || lacking == 0 || isnan(before) ||
        lacking > MIN(series->patience + series->delay, HOLD_MAX_NS) ||
        gaps_touch(&run->gaps, meter->gpu, series->channel->metric, start, end))
        return 0;

    struct cell held = {start, middle, before, .blur_s = (float)seconds(lacking),
                        .kind = CELL_HELD};
    int r = meter_book(meter, &held, middle);
    held.start = middle;
    held.end = end;
    held.watts = isnan(next_watts) ? before : next_watts;
    return r ?: meter_book(meter, &held, end);
}

static int meter_reach(struct meter *meter, const struct cell *cell, int64_t limit)
{
    int r = cell->start > meter->booked_until
                ? meter_hold(meter, cell->start, cell->watts - cell->rise / 2)
                : 0;
    return r ?: meter_book(meter, cell, limit);
}

/* Books the cells of `spare`, from `*at` on, that lie before `end`. */
static int meter_fill(struct meter *meter, const cell_array *spare, size_t *at, int64_t end)
{
    int r = 0;
    for (; r == 0 && meter->booked_until < end && *at < spare->count; ++*at) {
        const struct cell *cell = &spare->items[*at];
        if (cell->start >= end)
            break;
        if (cell->end >= meter->booked_until)
            r = meter_reach(meter, cell, end);
        if (cell->end > end)
            break;
    }
    return r;
}

/* Nearly every cell begins where the one before ended. Books those from `*at` on that do. */
static int meter_book_joined(struct meter *meter, const cell_array *cells, size_t *at)
{
    const struct cell *first = &cells->items[*at], *cell = first;
    int64_t until = meter->booked_until;
    while (cell < cells->items + cells->count && cell->start == until && cell->end > until)
        until = cell++->end;

    size_t count = (size_t)(cell - first);
    if (count == 0)
        return 0;
    if (ARRAY_RESERVE(&meter->booked, meter->booked.count + count) < 0)
        return -ENOMEM;
    memcpy(meter->booked.items + meter->booked.count, first, count * sizeof(*first));
    meter->booked.count += count;
    meter->booked_until = until;
    meter->last_watts = cell[-1].watts + cell[-1].rise / 2;
    *at += count;
    return 0;
}

int meter_merge(struct meter *meter, const cell_array *best, const cell_array *spare, int64_t end)
{
    size_t at = 0;
    int r = 0;
    for (size_t i = 0; r == 0 && i < best->count;) {
        const struct cell *cell = &best->items[i++];
        r = meter_fill(meter, spare, &at, cell->start) ?: meter_reach(meter, cell, cell->end);
        r = r ?: meter_book_joined(meter, best, &i);
    }
    return r ?: meter_fill(meter, spare, &at, end);
}
