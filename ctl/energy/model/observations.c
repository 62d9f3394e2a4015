#include "ctl/energy/model/observations.h"

#include "ctl/energy/apportion.h"

/* Fewer rows in a segment would add too little. */
#define ROWS_PER_SEGMENT_MIN 2

/* A sensor's window may span this many segments. */
#define WINDOW_SEGMENTS_MAX 16

struct observer observer_make(const counter_rows *rows, const struct series_record *power)
{
    struct observer observer = {.rows = rows, .decay = 1};
    if (power && power->characterised && power->buffered)
        observer.window_ns = power->window_ns;

    size_t counts[PREDICTORS] = {0};
    ARRAY_FOREACH(row, rows)
        for (size_t i = 0; i < PREDICTORS; i++)
            counts[i] += !isnan(row->values[i]);
    for (size_t i = 0; i < PREDICTORS; i++)
        observer.counted[i] = i == 0 || counts[i] > rows->count / 2;
    return observer;
}

void observer_read_row(const struct observer *observer, const struct counter_row *row,
                       double terms[TERMS])
{
    terms[0] = 1;
    for (size_t i = 0; i < PREDICTORS; i++)
        terms[1 + i] = observer->counted[i] ? row->values[i] : 0;
}

/* Adds the mean terms of a window, times `factor`. False if the rows do not cover it. */
static bool observer_add_window(const struct observer *observer, int64_t start, int64_t end,
                                double decay, double factor, double terms[TERMS])
{
    const counter_rows *rows = observer->rows;
    int64_t reached = start;
    double weight = 0, sum = 0;
    for (size_t i = counter_rows_find(rows, start);
         reached < end && i < rows->count && rows->items[i].start <= reached; i++) {
        double own[TERMS], before = weight;
        reached = MIN(rows->items[i].end, end);
        weight = weight_before((double)(reached - start) / (double)(end - start), decay);
        observer_read_row(observer, &rows->items[i], own);
        for (size_t term = 0; term < TERMS; term++)
            terms[term] += factor * (weight - before) * own[term];
    }
    for (size_t term = 0; term < TERMS; term++)
        sum += terms[term];
    return reached == end && !isnan(sum);
}

/* The middle of the window's weight is then the middle of its segment. */
int64_t observer_lead_ns(const struct observer *observer)
{
    double decay = observer->decay;
    double middle = decay < 1 ? 1 / (1 - decay) + 1 / log(decay) : 0.5;
    return (int64_t)((middle - 0.5) * (double)observer->window_ns);
}

/* A sampled segment is the mean of two readings, each of a window around one of its ends. */
static bool observer_add_sampled(const struct observer *observer, const struct segment *segment,
                                 double terms[TERMS])
{
    int64_t start = segment->start, end = segment->end, half = observer->window_ns / 2;
    return half > 0 && observer->window_ns / WINDOW_SEGMENTS_MAX <= end - start &&
           observer_add_window(observer, start - half, start + half, 1, 0.5, terms) &&
           observer_add_window(observer, end - half, end + half, 1, 0.5, terms);
}

struct power_observation observer_observe(const struct observer *observer,
                                          const struct segment *segment)
{
    int64_t start = segment->start, end = segment->end, lead = observer_lead_ns(observer);
    bool sharp = segment->kind == SEGMENT_SHARP;
    size_t rows = counter_rows_find(observer->rows, end) - counter_rows_find(observer->rows, start);
    struct power_observation seen = {
        .watts = segment->watts, .window_s = seconds(sharp ? end - start : observer->window_ns)};
    bool known = rows >= ROWS_PER_SEGMENT_MIN &&
                 observer_add_window(observer, start, end, 1, 1, seen.own_terms) &&
                 (sharp ? observer_add_window(observer, start - lead, end - lead, observer->decay,
                                              1, seen.terms)
                        : segment->kind == SEGMENT_SAMPLED &&
                              observer_add_sampled(observer, segment, seen.terms));
    return known ? seen : (struct power_observation){0};
}
