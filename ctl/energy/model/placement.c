#include "ctl/energy/model/placement.h"

#include <float.h>

#include "ctl/energy/apportion.h"
#include "ctl/energy/model/power_model.h"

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
    struct observer observer;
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

/* Fits the model for a sensor that weighs its window by `decay`. */
static bool placer_fit(struct placer *placer, double decay)
{
    placer->observer.decay = decay;
    for (size_t i = 0; i < placer->segments->count; i++) {
        placer->observations[i] = observer_observe(&placer->observer, &placer->segments->items[i]);
        placer->peak_watts = fmax(placer->peak_watts, placer->observations[i].watts);
    }
    return power_model_fit(&placer->model, placer->observations, placer->segments->count,
                           placer->peak_watts);
}

/* A sensor may smooth the means of its windows. Or, as Hopper's, it smooths all the time, and so
 * weighs a window's start by its `smoothing`. The better fit tells which. */
static bool placer_fit_best(struct placer *placer, double smoothing)
{
    bool fits_evenly = placer_fit(placer, 1);
    double even_misfit = fits_evenly ? placer->model.misfit : INFINITY;
    if (smoothing == 0)
        return fits_evenly;
    if (placer_fit(placer, smoothing) && placer->model.misfit < even_misfit)
        return true;
    return fits_evenly && placer_fit(placer, 1);
}

/* Levels are learnt from the sensor's true windows, and pieces are cut from the segments. */
static void placer_learn_residuals(struct placer *placer, struct walk walk)
{
    int64_t lead = observer_lead_ns(&placer->observer);
    ARRAY_FOREACH(segment, placer->segments) {
        const struct power_observation *seen =
            &placer->observations[segment - placer->segments->items];
        double unexplained = seen->watts - power_model_watts(&placer->model, seen->terms);
        struct segment residual = {segment->start - lead, segment->end - lead,
                                   placer->peak_watts + unexplained, .kind = SEGMENT_BLIND};
        residual.kind = observation_is_known(seen) ? segment->kind : residual.kind;
        ARRAY_PUSH(&placer->residuals, residual);
    }
    levels_learn(&placer->levels, &placer->residuals, walk, placer->observer.decay,
                 placer->peak_watts, INFINITY);
    ARRAY_FOREACH(residual, &placer->residuals) {
        residual->start += lead;
        residual->end += lead;
    }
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
        double terms[TERMS];
        observer_read_row(&placer->observer, row, terms);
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

/* Adds each piece's residual to the model, as far as it stands out from its own error. */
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
            double prior_error = fmax(hypot(slice->error_watts, hidden), fabs(shown.watts));
            double taken =
                shown.watts * pow(shown.watts / hypot(shown.watts, shown.error_watts), 2);
            double share = seconds(end - start) / slice->length_s;
            slice->watts += share * taken;
            error_watts += share * prior_error /
                           hypot(1, prior_error / hypot(shown.error_watts, shown.watts - taken));
        }
        slice->error_watts = error_watts;
    }
}

/* Makes the slices add up to `joules`. Those of which least is known take most of the difference,
 * and their errors grow with it. */
static void placer_reconcile(struct placer *placer, double joules)
{
    double expected = 0, error_joules = DBL_MIN, sum = 0;
    ARRAY_FOREACH(slice, &placer->slices) {
        expected += slice->watts * slice->length_s;
        error_joules += slice->error_watts * slice->length_s;
    }
    ARRAY_FOREACH(slice, &placer->slices) {
        double change = (joules - expected) * slice->error_watts / error_joules;
        slice->watts = fmax(slice->watts + change, DBL_MIN);
        slice->error_watts = hypot(slice->error_watts, change);
        sum += slice->watts * slice->length_s;
    }
    ARRAY_FOREACH(slice, &placer->slices)
        slice->watts *= fmax(joules, 0) / sum;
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
 * slice bounds the running sum there. In any other, the model may be off for a whole window. */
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
    bool joins = row->start < segment->start && placed->count > 0 &&
                 segment_is_placed(&placed->items[placed->count - 1]) &&
                 placed->items[placed->count - 1].end == segment->start;
    struct segment part = *segment;
    part.end = part.start;
    part.rise = 0;
    part.kind = SEGMENT_SHARP;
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
                        : all * fmax(placer->observations[index].window_s / length_s, 1));
        before += own;

        if (joins && slice == placer->slices.items)
            segment_join(&placed->items[placed->count - 1], &part);
        else
            ARRAY_PUSH(placed, part);
    }
}

/* A sensor that weighs time unevenly has put some of a segment's energy in its neighbours. */
struct energy_move {
    double joules;    /* that the segment gains by the model; may be negative */
    double tolerance; /* how far that may be changed, so that all moves add up to 0 */
};

static struct energy_move placer_move(const struct placer *placer, size_t index)
{
    const struct segment *segment = &placer->segments->items[index];
    const struct power_observation *seen = &placer->observations[index];
    double length_s = seconds(segment->end - segment->start);
    double watts = fmax(power_model_watts(&placer->model, seen->own_terms) -
                            power_model_watts(&placer->model, seen->terms),
                        -seen->watts);
    return (struct energy_move){watts * length_s,
                                fmin(fabs(watts), seen->watts + watts) * length_s};
}

/* The share of its tolerance that each move must give up. */
static double placer_imbalance(const struct placer *placer)
{
    double joules = 0, tolerance = 0;
    for (size_t i = 0; i < placer->segments->count; i++) {
        struct energy_move move = placer_move(placer, i);
        joules += move.joules;
        tolerance += move.tolerance;
    }
    return tolerance > 0 ? joules / tolerance : 0;
}

static void placer_place(struct placer *placer, struct walk walk, segment_array *placed)
{
    struct pieces pieces;
    int64_t passed_at = -TIME_NEVER;
    double imbalance = placer_imbalance(placer);
    placed->count = 0;
    for (size_t i = 0; i < placer->segments->count; i++) {
        const struct segment *segment = &placer->segments->items[i];
        if (!observation_is_known(&placer->observations[i])) {
            ARRAY_PUSH(placed, *segment);
            continue;
        }
        for (; walk.next <= segment->start; walk_step(&walk))
            passed_at = walk.next;
        if (segment->kind != SEGMENT_SHARP ||
            !pieces_cut(&pieces, &placer->residuals, i, walk, passed_at))
            pieces.items[0] = (struct piece){.end = segment->end, .phase = PHASE_UNKNOWN};

        struct energy_move move = placer_move(placer, i);
        placer_slice(placer, i);
        placer_correct(placer, &pieces, segment);
        placer_reconcile(placer, segment_joules(segment, segment->start, segment->end) +
                                     move.joules - imbalance * move.tolerance);
        placer_append(placer, i, placed);
    }
}

bool segments_place(segment_array *placed, const segment_array *segments, const counter_rows *rows,
                    const struct reel_series *power, struct walk walk)
{
    if (rows->count == 0 || segments->count == 0 ||
        walk.next >= segments->items[segments->count - 1].end)
        return false;

    CLEANUP(placer_deinit) struct placer placer = {.segments = segments, .rows = rows};
    placer.observer = observer_make(rows, power ? &power->record : NULL);
    placer.observations = calloc(segments->count, sizeof(*placer.observations));
    if (!placer_fit_best(&placer, power ? power->record.smoothing : 0))
        return false;
    placer_learn_residuals(&placer, walk);
    placer_place(&placer, walk, placed);
    return true;
}
