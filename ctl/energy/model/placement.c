#include "ctl/energy/model/placement.h"

#include <float.h>

#include "ctl/energy/apportion.h"
#include "ctl/energy/model/power_model.h"

/* Fewer rows in a segment would add too little. */
#define ROWS_PER_SEGMENT_MIN 2

/* A sensor's window may span this many segments. */
#define WINDOW_SEGMENTS_MAX 16

/* Work that the counters cannot tell apart is taken to differ by at least this standard deviation,
 * as a share of its power above rest. The second is the same for the resting power. */
#define MISFIT_MIN 0.04
#define REST_MISFIT 0.02

/* The misfit of work that is much shorter than a sample, which the readings average out. */
#define HIDDEN_MISFIT 0.15

/* The fit may be worse in one place than overall. It is judged by this many segments each way. */
#define NEARBY_SEGMENTS 8

/* Stands for pieces that are not told apart. It has no length, and no level. */
#define PHASE_UNKNOWN UINT64_MAX

/* The part of a segment that one row covers. */
struct row_slice {
    int64_t end;
    double length_s;
    double watts, error_watts;
};

struct placer {
    const segment_array *segments;
    const counter_rows *rows;
    int64_t window_ns; /* of the sampled segments' sensor, or 0 if that is not known */
    bool counted[PREDICTORS];
    double peak_watts;

    struct power_observation *observations; /* by segment */
    struct power_model model;

    /* By segment: the peak, plus what the model leaves unexplained. The levels are of these. */
    segment_array residuals;
    struct levels levels;

    ARRAY_OF(struct row_slice) slices; /* of the segment at hand */
};

static void placer_deinit(struct placer *placer)
{
    free(placer->observations);
    ARRAY_FREE(&placer->residuals);
    ARRAY_FREE(&placer->slices);
}

/* A counter is used if most rows have it. */
static void placer_choose_counters(struct placer *placer)
{
    size_t counts[PREDICTORS] = {0};
    ARRAY_FOREACH(row, placer->rows)
        for (size_t i = 0; i < PREDICTORS; i++)
            counts[i] += !isnan(row->values[i]);
    for (size_t i = 0; i < PREDICTORS; i++)
        placer->counted[i] = i == 0 || counts[i] > placer->rows->count / 2;
}

/* Adds a row's terms, times a weight. */
static void placer_add_terms(const struct placer *placer, const struct counter_row *row,
                             double weight, double terms[TERMS])
{
    terms[0] += weight;
    for (size_t i = 0; i < PREDICTORS; i++)
        terms[1 + i] += placer->counted[i] ? weight * row->values[i] : 0;
}

/* Adds the mean terms of some time, times a weight. False if the rows do not cover it. */
static bool placer_add_time(const struct placer *placer, int64_t start, int64_t end, double weight,
                            double terms[TERMS])
{
    const counter_rows *rows = placer->rows;
    int64_t reached = start;
    for (size_t i = counter_rows_find(rows, start);
         reached < end && i < rows->count && rows->items[i].start <= reached; i++) {
        int64_t until = MIN(rows->items[i].end, end);
        placer_add_terms(placer, &rows->items[i],
                         weight * (double)(until - reached) / (double)(end - start), terms);
        reached = until;
    }
    double sum = 0;
    for (size_t i = 0; i < TERMS; i++)
        sum += terms[i];
    return reached == end && !isnan(sum);
}

/* A sampled segment is the mean of two readings, each of a window around one of its ends. */
static struct power_observation placer_observe(const struct placer *placer,
                                               const struct segment *segment)
{
    int64_t start = segment->start, end = segment->end, half = placer->window_ns / 2;
    size_t rows = counter_rows_find(placer->rows, end) - counter_rows_find(placer->rows, start);
    struct power_observation own = {segment->watts, .length_s = seconds(end - start)};
    struct power_observation seen = {segment->watts, .length_s = seconds(placer->window_ns)};
    if (rows < ROWS_PER_SEGMENT_MIN || !placer_add_time(placer, start, end, 1, own.terms))
        return (struct power_observation){0};
    if (segment->kind == SEGMENT_SHARP)
        return own;
    if (segment->kind == SEGMENT_SAMPLED && half > 0 &&
        placer->window_ns / WINDOW_SEGMENTS_MAX <= end - start &&
        placer_add_time(placer, start - half, start + half, 0.5, seen.terms) &&
        placer_add_time(placer, end - half, end + half, 0.5, seen.terms))
        return seen;
    return (struct power_observation){0};
}

static void placer_learn_residuals(struct placer *placer, struct walk walk)
{
    ARRAY_FOREACH(segment, placer->segments) {
        const struct power_observation *seen =
            &placer->observations[segment - placer->segments->items];
        double unexplained = seen->watts - power_model_watts(&placer->model, seen->terms);
        ARRAY_PUSH(
            &placer->residuals,
            (struct segment){segment->start, segment->end, placer->peak_watts + unexplained,
                             .kind = observation_is_known(seen) ? segment->kind : SEGMENT_BLIND});
    }
    levels_learn(&placer->levels, &placer->residuals, walk, placer->peak_watts, INFINITY);
}

/* Cuts a segment into slices at the model's power. */
static void placer_slice(struct placer *placer, size_t index)
{
    const struct segment *segment = &placer->segments->items[index];
    const struct power_model *model = &placer->model;
    size_t first = index - MIN(index, NEARBY_SEGMENTS);
    size_t nearby = MIN(index + NEARBY_SEGMENTS + 1, placer->segments->count) - first;
    double misfit = fmax(fmax(model->misfit, MISFIT_MIN),
                         power_model_misfit(model, placer->observations + first, nearby));

    placer->slices.count = 0;
    int64_t start = segment->start;
    for (const struct counter_row *row =
             &placer->rows->items[counter_rows_find(placer->rows, start)];
         start < segment->end; start = row++->end) {
        double terms[TERMS] = {0};
        placer_add_terms(placer, row, 1, terms);
        double watts = power_model_watts(model, terms), rest = model->watts[0];
        double variance = pow(misfit * (watts - rest), 2) + pow(REST_MISFIT * rest, 2) +
                          power_model_variance(model, terms);
        int64_t end = MIN(row->end, segment->end);
        ARRAY_PUSH(&placer->slices,
                   (struct row_slice){end, seconds(end - start), watts, 2 * sqrt(variance)});
    }
}

/* What the sensor has shown of a piece's distance from the model: in the next segment, which the
 * piece fills, or in its phase's repeats. */
static struct level placer_piece_residual(const struct placer *placer, const struct piece *piece)
{
    const struct level *level = levels_find(&placer->levels, piece->phase);
    if (piece->anchored)
        return (struct level){.watts = piece->watts - placer->peak_watts, piece->error_watts};
    if (level)
        return (struct level){.watts = level->watts - placer->peak_watts,
                              level->error_watts + level->bias_watts};
    return (struct level){.error_watts = INFINITY};
}

/* Weighs the model against each piece's residual, by their errors. */
static void placer_correct(struct placer *placer, const struct pieces *pieces,
                           const struct segment *segment)
{
    int64_t start = segment->start;
    const struct piece *piece = pieces->items;
    ARRAY_FOREACH(slice, &placer->slices) {
        double error_watts = 0, above_rest = slice->watts - placer->model.watts[0];
        for (int64_t end; start < slice->end; start = end) {
            piece += piece->end == start;
            end = MIN(piece->end, slice->end);
            struct level shown = placer_piece_residual(placer, piece);
            double hidden = 2 * HIDDEN_MISFIT * above_rest *
                            (1 - piece->length_s / seconds(segment->end - segment->start));
            double doubt = fmax(hypot(slice->error_watts, hidden), fabs(shown.watts));
            double trust = 1 / (1 + pow(shown.error_watts / doubt, 2));
            double share = seconds(end - start) / slice->length_s;
            slice->watts += share * trust * shown.watts;
            error_watts += share * doubt * sqrt(1 - trust);
        }
        slice->error_watts = error_watts;
    }
}

/* Makes the slices add up to `joules`. Those of which least is known take most of the difference,
 * and their errors grow with it. */
static void placer_reconcile(struct placer *placer, double joules)
{
    double expected = 0, doubt = 0, sum = 0;
    ARRAY_FOREACH(slice, &placer->slices) {
        expected += slice->watts * slice->length_s;
        doubt += slice->error_watts * slice->length_s;
    }
    ARRAY_FOREACH(slice, &placer->slices) {
        double change = (joules - expected) * slice->error_watts / doubt;
        slice->watts = fmax(slice->watts + change, DBL_MIN);
        slice->error_watts = hypot(slice->error_watts, change);
        sum += slice->watts * slice->length_s;
    }
    ARRAY_FOREACH(slice, &placer->slices)
        slice->watts *= joules / sum;
}

/* Joins two parts of one row, which is the least time whose mean the counters tell. */
static void segment_join(struct segment *first, const struct segment *second)
{
    double share = (double)(second->end - second->start) / (double)(second->end - first->start);
    first->end = second->end;
    first->watts += share * (second->watts - first->watts);
    first->model_watts += (float)share * (second->model_watts - first->model_watts);
    first->model_joules = MAX(first->model_joules, second->model_joules);
    first->error_watts += (float)share * (second->error_watts - first->error_watts);
}

/* Appends the slices as segments. A sharp segment's energy is known, so the better known side of a
 * slice bounds the running sum there. */
static void placer_append(const struct placer *placer, size_t index, segment_array *placed)
{
    const struct segment *segment = &placer->segments->items[index];
    double length_s = seconds(segment->end - segment->start);
    double before = 0, all = 0, low = INFINITY, high = 0;
    ARRAY_FOREACH(slice, &placer->slices) {
        all += slice->error_watts * slice->length_s;
        low = fmin(low, slice->watts);
        high = fmax(high, slice->watts);
    }

    const struct counter_row *row =
        &placer->rows->items[counter_rows_find(placer->rows, segment->start)];
    struct segment part = *segment;
    part.end = part.start;
    part.rise = 0;
    ARRAY_FOREACH(slice, &placer->slices) {
        double own = slice->error_watts * slice->length_s;
        part.start = part.end;
        part.end = slice->end;
        part.watts = slice->watts;
        part.blur_s = (float)slice->length_s / 4;
        part.model_watts = (float)slice->error_watts;
        part.model_joules =
            (float)(segment->kind == SEGMENT_SHARP
                        ? fmin(before + own, all - before) +
                              EDGE_TIMING_SHARE * length_s * (high - low)
                        : all * fmax(placer->observations[index].length_s / length_s, 1));
        before += own;

        struct segment *last = placed->count > 0 ? &placed->items[placed->count - 1] : NULL;
        if (last && segment_is_placed(last) && last->kind == part.kind && last->end == part.start &&
            row->start < part.start && slice == placer->slices.items)
            segment_join(last, &part);
        else
            ARRAY_PUSH(placed, part);
    }
}

/* A sampled segment's readings tell how far power lay from the model, and not its own energy. */
static double placer_joules(const struct placer *placer, size_t index)
{
    const struct segment *segment = &placer->segments->items[index];
    double joules = segment_joules(segment, segment->start, segment->end);
    if (segment->kind == SEGMENT_SHARP)
        return joules;
    joules = (placer->residuals.items[index].watts - placer->peak_watts) *
             seconds(segment->end - segment->start);
    ARRAY_FOREACH(slice, &placer->slices)
        joules += slice->watts * slice->length_s;
    return fmax(joules, 0);
}

/* Scales what was placed in sampled segments to the sensor's total of them, and makes it sharp. */
static void placed_scale(segment_array *placed, double scale)
{
    ARRAY_FOREACH(part, placed) {
        if (!segment_is_placed(part) || part->kind == SEGMENT_SHARP)
            continue;
        part->model_watts += (float)(fabs(scale - 1) * part->watts);
        part->watts *= scale;
        part->kind = SEGMENT_SHARP;
    }
}

static void placer_place(struct placer *placer, struct walk walk, segment_array *placed)
{
    struct pieces pieces;
    int64_t passed_at = -TIME_NEVER;
    double sampled_joules = 0, placed_joules = 0;
    placed->count = 0;
    for (size_t i = 0; i < placer->segments->count; i++) {
        const struct segment *segment = &placer->segments->items[i];
        if (!observation_is_known(&placer->observations[i])) {
            ARRAY_PUSH(placed, *segment);
            continue;
        }
        for (; walk.next <= segment->start; walk_step(&walk))
            passed_at = walk.next;

        placer_slice(placer, i);
        double joules = placer_joules(placer, i);
        if (segment->kind != SEGMENT_SHARP) {
            sampled_joules += segment_joules(segment, segment->start, segment->end);
            placed_joules += joules;
        }
        if (segment->kind != SEGMENT_SHARP ||
            !pieces_cut(&pieces, &placer->residuals, i, walk, passed_at)) {
            pieces.items[0] = (struct piece){.end = segment->end, .phase = PHASE_UNKNOWN};
        }
        placer_correct(placer, &pieces, segment);
        placer_reconcile(placer, joules);
        placer_append(placer, i, placed);
    }
    placed_scale(placed, placed_joules > 0 ? sampled_joules / placed_joules : 1);
}

bool segments_place(segment_array *placed, const segment_array *segments, const counter_rows *rows,
                    const struct reel_series *power, struct walk walk)
{
    if (rows->count == 0 || segments->count == 0 ||
        walk.next >= segments->items[segments->count - 1].end)
        return false;

    CLEANUP(placer_deinit) struct placer placer = {.segments = segments, .rows = rows};
    if (power && power->record.characterised && power->record.buffered)
        placer.window_ns = power->record.window_ns;
    placer_choose_counters(&placer);
    placer.observations = calloc(segments->count, sizeof(*placer.observations));
    for (size_t i = 0; i < segments->count; i++) {
        placer.observations[i] = placer_observe(&placer, &segments->items[i]);
        placer.peak_watts = fmax(placer.peak_watts, placer.observations[i].watts);
    }
    if (!power_model_fit(&placer.model, placer.observations, segments->count, placer.peak_watts))
        return false;
    placer_learn_residuals(&placer, walk);
    placer_place(&placer, walk, placed);
    return true;
}
