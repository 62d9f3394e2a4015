#include "ctl/analysis/energy/dispute.h"

#include <math.h>

/* Power is not scaled by more than this factor, either way. */
#define SCALE_FACTOR_MAX 1.5

/* No sound sensor gives the same reading for this long. */
#define STUCK_NS NS_PER_S

#define BISECTIONS 24

/* `doubt_watts` is counted from the scaled power. */
static void cell_scale(struct cell *cell, double gain, double doubt_watts)
{
    cell->watts *= cell->kind == CELL_BLIND ? 1 : gain;
    cell->rise *= gain;
    cell->doubt_watts = (float)fmax(cell->doubt_watts, doubt_watts);
}

/* The power of a cell if the whole difference is a glitch: too high readings come down to `level`,
 * or too low ones up to it. */
static double cell_levelled(const struct cell *cell, double level, double difference)
{
    return difference < 0 ? fmin(cell->watts, level) : fmax(cell->watts, level);
}

/* The level at which that adds `difference` joules to the cells. */
static double cells_level_for(const cell_array *cells, double difference)
{
    double low = 0, high = 0, length_s = 0;
    ARRAY_FOREACH(cell, cells) {
        high = fmax(high, cell->watts);
        length_s += seconds(cell->end - cell->start);
    }
    high += fabs(difference) / length_s;
    for (int i = 0; i < BISECTIONS; i++) {
        double level = (low + high) / 2, added = 0;
        ARRAY_FOREACH(cell, cells)
            added += (cell_levelled(cell, level, difference) - cell->watts) *
                     seconds(cell->end - cell->start);
        *(added < difference ? &low : &high) = level;
    }
    return high;
}

/* Readings that stand still say nothing of how the energy was spread. An edge among them is known
 * as well as it is near to their first or last. */
static void cells_blind_stuck(cell_array *cells)
{
    for (struct cell *first = cells->items, *end; first < cells->items + cells->count;
         first = end) {
        for (end = first + 1; end < cells->items + cells->count && end->watts == first->watts;)
            end++;
        int64_t length = end[-1].end - first->start;
        for (struct cell *cell = first; length >= STUCK_NS && end - first > 2 && cell < end;
             cell++) {
            cell->kind = CELL_BLIND;
            int64_t depth = MIN(cell->start - first->start, end[-1].end - cell->end);
            cell->blur_s = (float)seconds(MIN(2 * depth, length / 2));
        }
    }
}

/* The difference may be one of gain, or lie wholly in the highest or the lowest readings. */
static void cells_settle_conflict(cell_array *cells, const struct comparison_span *span)
{
    double ratio = span->counter_joules / span->power_joules;
    double difference = span->counter_joules - span->power_joules;
    double gain = ratio < SCALE_FACTOR_MAX && ratio > 1 / SCALE_FACTOR_MAX ? ratio : 1;
    double level = cells_level_for(cells, difference);
    ARRAY_FOREACH(cell, cells)
        cell_scale(cell, gain,
                   fmax(cell->watts * fabs(ratio - 1),
                        fabs(cell_levelled(cell, level, difference) - gain * cell->watts)));
    cells_blind_stuck(cells);
}

static double span_evident_joules(const struct comparison_span *span)
{
    double difference = fabs(span->counter_joules - span->power_joules);
    return difference > span->slack_joules ? difference : 0;
}

/* Takes the cells from `*at` on whose middle lies before `end`. */
static cell_array cells_take(const cell_array *cells, size_t *at, int64_t end)
{
    cell_array taken = {.items = cells->items + *at};
    for (; *at < cells->count && cells->items[*at].start / 2 + cells->items[*at].end / 2 < end;
         ++*at)
        taken.count++;
    return taken;
}

static void cells_scale(cell_array cells, double gain, double doubt_share)
{
    doubt_share = doubt_share > MEASURED_BIAS ? doubt_share : 0;
    for (size_t i = 0; (gain != 1 || doubt_share > 0) && i < cells.count; i++)
        cell_scale(&cells.items[i], gain, doubt_share * cells.items[i].watts);
}

void dispute_settle(cell_array *booked, const struct audit *audit, bool counter_leads,
                    double *unchecked_share)
{
    /* Spans that agree are pooled, because a longer time shows a smaller difference. */
    double evident = 0, leading = 0, difference = 0, agreed = 0;
    ARRAY_FOREACH(span, &audit->spans) {
        evident += span_evident_joules(span);
        leading += counter_leads ? span->counter_joules : span->power_joules;
        difference += span_conflicts(span) ? 0 : span->counter_joules - span->power_joules;
        agreed += span_conflicts(span) ? 0 : span->power_joules;
    }
    double unexplained = agreed > 0 ? fmax(fabs(difference) - audit->slack_joules, 0) / agreed : 0;
    double gain = counter_leads ? 1 : 1 + copysign(unexplained, difference);
    double pooled_share = unexplained > 0 ? fabs(difference) / agreed : 0;
    if (leading > 0)
        *unchecked_share = fmax(evident / leading, pooled_share);
    if (booked->count == 0)
        return;

    size_t at = 0;
    ARRAY_FOREACH(span, &audit->spans) {
        cells_scale(cells_take(booked, &at, span->start), gain, *unchecked_share);
        cell_array cells = cells_take(booked, &at, span->end);
        double joules = counter_leads ? span->counter_joules : span->power_joules;
        if (joules <= 0)
            continue;
        if (span_conflicts(span) && !counter_leads)
            cells_settle_conflict(&cells, span);
        else
            cells_scale(cells, gain, fmax(span_evident_joules(span) / joules, pooled_share));
    }
    cells_scale(cells_take(booked, &at, TIME_NEVER), gain, *unchecked_share);
}
