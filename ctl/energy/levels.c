/* Least squares for: a segment's power = the mix of its phases' levels + the load of the moment.
 *
 * While the mix differs from segment to segment, the levels can be told apart, the better the more
 * segments there are. If the phases keep step with the sensor, the mix is always the same, and the
 * error bound stays as wide as it was.
 *
 * A phase that is long only while the load is heavy must not get that load for its own. So the more
 * the load drifts, the more each segment is compared with its stretch of neighbours alone.
 *
 * A load that changes from step to step shows only in the phases' lengths. A second fit lets power
 * follow those lengths too, and how far that moves a level is added to its error bound. */
#include "ctl/energy/apportion.h"

#include <math.h>

#include "ctl/stats/matrix.h"

#define CANDIDATES_MAX 128
#define REPEATS_MIN 16

/* A smaller part of a segment, such as the moment between two ranges, is lost in its noise. */
#define UNANCHORED_SHARE_MIN 0.002

/* Lengths beyond these say no more of the load. */
#define LENGTH_MIN_S 1e-4
#define LENGTH_MAX_S 0.2

/* The least noise to assume, as a share of the peak. */
#define NOISE_SHARE_MIN 0.005

/* How far a sample's true window lies from where its time puts it, as a share of the window. */
#define TIMING_SHARE 0.03

/* A sensor may weigh one end of its window more than the other, by up to this share of the mean. */
#define TILT 1.6

/* In fewer rows, a real sensor's noise hides the drift. */
#define STRETCH_ROWS 8

/* Only the stretches' means tell how high all levels lie, so the fit never ignores them wholly. */
#define DRIFT_MAX 0.97

/* How closely a load that changes within a stretch may follow a phase's share of the time. */
#define CORRELATION_MAX 0.5

/* A bias is taken to be up to this many times the part of it that shows. */
#define SHOWN_BIAS_FACTOR 2

/* The levels and the drift each depend on the other. */
#define ROUNDS 3

/* Power may follow the lengths of so many phases, the most frequent. */
#define LENGTHS_MAX 8
#define COLUMNS_MAX (LEVELS_MAX + LENGTHS_MAX)

typedef double fit_matrix[COLUMNS_MAX][COLUMNS_MAX];

/* One segment without its anchored pieces. The arrays are by level, and then by length. */
struct fit_row {
    double watts;
    double mix[COLUMNS_MAX];  /* shares of the segment */
    double late[COLUMNS_MAX]; /* those, times how far past the segment's middle they lie */
};

struct fit_equations {
    fit_matrix products;
    fit_matrix tilts; /* of each level's mix with each level's lateness */
    double moments[COLUMNS_MAX], squares;
    size_t rows;
};

/* Rows that follow each other, each weighted by its whole mix. */
struct fit_stretch {
    struct fit_row sum;
    double weight;
    size_t rows;
};

/* Starts zeroed, but for `levels`, whose phases are set. */
struct fit {
    struct levels *levels;
    struct fit_equations segments;
    struct fit_equations stretches; /* the part of `segments` that lies in the stretches' means */
    struct fit_stretch stretch;
    double rows_with[LEVELS_MAX];
    double watts, weight;
};

/* What the levels leave unexplained. */
struct residual {
    double noise; /* watts, between the segments of a stretch */
    double drift; /* the share of the variance between stretches that is not such noise */
};

static size_t fit_columns(const struct fit *fit)
{
    return fit->levels->count + MIN(fit->levels->count, LENGTHS_MAX);
}

static void equations_add(struct fit_equations *equations, size_t size, const struct fit_row *row,
                          double weight)
{
    for (size_t i = 0; i < size; i++) {
        double share = weight * row->mix[i];
        for (size_t j = 0; share != 0 && j < size; j++) {
            equations->products[i][j] += share * row->mix[j];
            equations->tilts[i][j] += share * row->late[j];
        }
        equations->moments[i] += share * row->watts;
    }
    equations->squares += weight * row->watts * row->watts;
    equations->rows++;
}

static double equations_squares_left(const struct fit_equations *equations,
                                     const struct levels *levels)
{
    double left = equations->squares;
    for (size_t i = 0; i < levels->count; i++) {
        left -= 2 * levels->items[i].watts * equations->moments[i];
        for (size_t j = 0; j < levels->count; j++)
            left += levels->items[i].watts * equations->products[i][j] * levels->items[j].watts;
    }
    return fmax(left, 0);
}

static void fit_end_stretch(struct fit *fit)
{
    if (fit->stretch.rows > 0)
        equations_add(&fit->stretches, fit_columns(fit), &fit->stretch.sum,
                      1 / fit->stretch.weight);
    fit->stretch = (struct fit_stretch){0};
}

/* Rows come in the order of time. `whole_watts` is the power of the whole segment, and `lengths`
 * tell by level how long its phase lasts there, as the logarithm of a ratio to its first length. */
static void fit_add(struct fit *fit, struct fit_row *row, double whole_watts, const double *lengths)
{
    size_t size = fit->levels->count;
    double share = 0;
    for (size_t i = 0; i < size; i++)
        share += row->mix[i];
    if (share == 0)
        return;

    size_t columns = fit_columns(fit);
    for (size_t j = size; j < columns; j++)
        row->mix[j] = share * lengths[j - size];
    equations_add(&fit->segments, columns, row, 1);
    fit->watts += whole_watts * share;
    fit->weight += share;

    struct fit_stretch *stretch = &fit->stretch;
    for (size_t i = 0; i < size; i++)
        fit->rows_with[i] += row->mix[i] > 0;
    for (size_t i = 0; i < columns; i++) {
        stretch->sum.mix[i] += share * row->mix[i];
        stretch->sum.late[i] += share * row->late[i];
    }
    stretch->sum.watts += share * row->watts;
    stretch->weight += share * share;
    if (++stretch->rows == STRETCH_ROWS)
        fit_end_stretch(fit);
}

static struct residual fit_residual(const struct fit *fit, double peak_watts)
{
    double all = equations_squares_left(&fit->segments, fit->levels);
    double slow = equations_squares_left(&fit->stretches, fit->levels);
    double freedom = (double)(fit->segments.rows - fit->levels->count);
    double stretches = (double)fit->stretches.rows;

    double within = fmin((all - slow) / fmax(freedom - stretches, 1), all / freedom);
    within = fmax(within, pow(NOISE_SHARE_MIN * peak_watts, 2));
    double between = fmax(slow / stretches, within);
    return (struct residual){sqrt(within), fmin(1 - within / between, DRIFT_MAX)};
}

/* How far a level is misread because phases keep to one end of the segment. `inverse` is the
 * level's row of the inverted equations. */
static double fit_tilt(const struct fit *fit, const double *inverse, double drift)
{
    double tilt = 0, mean = fit->watts / fit->weight;
    for (size_t i = 0; i < fit->levels->count; i++)
        for (size_t j = 0; j < fit->levels->count; j++)
            tilt += inverse[i] * (fit->segments.tilts[i][j] - drift * fit->stretches.tilts[i][j]) *
                    (fit->levels->items[j].watts - mean);
    return TILT * fabs(tilt);
}

/* Solves for the first `size` columns. The prior of each level is the mean power, with the peak as
 * its standard deviation. */
static void fit_solve_columns(const struct fit *fit, size_t size, struct residual residual,
                              double peak_watts, fit_matrix inverse, double *solution)
{
    double prior_weight = pow(residual.noise / peak_watts, 2), mean = fit->watts / fit->weight;
    double moments[COLUMNS_MAX];
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++)
            inverse[i][j] =
                fit->segments.products[i][j] - residual.drift * fit->stretches.products[i][j];
        inverse[i][i] += prior_weight;
        moments[i] = fit->segments.moments[i] - residual.drift * fit->stretches.moments[i] +
                     (i < fit->levels->count ? prior_weight * mean : 0);
    }
    matrix_invert(*inverse, size, COLUMNS_MAX);

    for (size_t i = 0; i < size; i++) {
        solution[i] = 0;
        for (size_t j = 0; j < size; j++)
            solution[i] += inverse[i][j] * moments[j];
    }
}

static void fit_solve_with(struct fit *fit, struct residual residual, double peak_watts)
{
    size_t size = fit->levels->count;
    struct level *levels = fit->levels->items;
    double solution[COLUMNS_MAX];
    fit_matrix inverse;
    fit_solve_columns(fit, size, residual, peak_watts, inverse, solution);
    for (size_t i = 0; i < size; i++)
        levels[i].watts = solution[i];
    for (size_t i = 0; i < size; i++) {
        /* Errors of timing look like differences in the mix, and quick changes of load may go with
         * the mix. No number of segments removes either. */
        double leverage = inverse[i][i] * fit->rows_with[i];
        double timing_error = leverage * TIMING_SHARE * TIMING_SHARE * peak_watts;
        double load_error = CORRELATION_MAX * residual.drift * residual.noise * sqrt(leverage);
        levels[i].tilt_watts = fit_tilt(fit, inverse[i], residual.drift);
        levels[i].error_watts = 2 * residual.noise * sqrt(inverse[i][i]) + timing_error +
                                load_error + levels[i].tilt_watts;
    }
    fit->levels->together = residual.drift / (residual.drift + STRETCH_ROWS * (1 - residual.drift));
}

/* The mean of a column of lengths while one level's phase runs. Drift is no part of a level, so for
 * that share the mean of all segments stands in. */
static double fit_mean_length(const struct fit *fit, size_t level, size_t column, double drift)
{
    double own_weight = 0, all = 0, all_weight = 0;
    for (size_t i = 0; i < fit->levels->count; i++) {
        own_weight += fit->segments.products[level][i];
        all += fit->segments.products[i][column];
        for (size_t j = 0; j < fit->levels->count; j++)
            all_weight += fit->segments.products[i][j];
    }
    double own =
        fit->segments.products[level][column] - drift * fit->stretches.products[level][column];
    return own / own_weight + drift * all / all_weight;
}

/* Moves each level to where it lies once power may follow the phases' lengths, if that is beyond
 * its error bound. Either way the error bound grows with the distance. */
static void fit_allow_for_lengths(struct fit *fit, struct residual residual, double peak_watts)
{
    size_t size = fit->levels->count, columns = fit_columns(fit);
    double solution[COLUMNS_MAX];
    fit_matrix inverse;
    fit_solve_columns(fit, columns, residual, peak_watts, inverse, solution);
    for (size_t i = 0; i < size; i++) {
        struct level *level = &fit->levels->items[i];
        double watts = solution[i];
        for (size_t j = size; j < columns; j++)
            watts += solution[j] * fit_mean_length(fit, i, j, residual.drift);
        double distance = fabs(watts - level->watts);
        if (distance > level->error_watts)
            level->watts = watts;
        level->error_watts = fmax(level->error_watts, SHOWN_BIAS_FACTOR * distance);
    }
}

/* A level below 0 or above the limit shows a bias, which the levels beside it share. A card can
 * pass its limit briefly, so the level itself stays. */
static void fit_allow_for_limit(struct fit *fit, struct residual residual, double peak_watts,
                                double limit_watts)
{
    size_t size = fit->levels->count;
    struct level *levels = fit->levels->items;
    double solution[COLUMNS_MAX];
    fit_matrix inverse;
    fit_solve_columns(fit, size, residual, peak_watts, inverse, solution);
    for (size_t j = 0; j < size; j++) {
        double beyond = fmax(fmax(levels[j].watts - limit_watts, -levels[j].watts), 0);
        for (size_t i = 0; i < size; i++)
            levels[i].bias_watts +=
                SHOWN_BIAS_FACTOR * beyond * fabs(inverse[i][j]) / inverse[j][j];
    }
}

/* Sets the figures of the levels. Needs more rows than levels, and a peak above 0. */
static void fit_solve(struct fit *fit, double peak_watts, double limit_watts)
{
    fit_end_stretch(fit);

    /* Wrong levels can explain two loads so well that no drift shows, so it is assumed first. */
    fit_solve_with(fit, (struct residual){NOISE_SHARE_MIN * peak_watts, DRIFT_MAX}, peak_watts);
    for (int round = 0; round < ROUNDS; round++)
        fit_solve_with(fit, fit_residual(fit, peak_watts), peak_watts);

    struct residual residual = fit_residual(fit, peak_watts);
    fit_allow_for_lengths(fit, residual, peak_watts);
    fit_allow_for_limit(fit, residual, peak_watts, limit_watts);
}

struct phase_count {
    uint64_t phase;
    size_t repeats;
};

struct level_fitter {
    struct phase_count candidates[CANDIDATES_MAX];
    size_t candidate_count;
    struct fit fit;
    double decay;                                    /* as weight_before takes it */
    double first_s[LEVELS_MAX], lengths[LEVELS_MAX]; /* the latter as fit_add takes them */
};

const struct level *levels_find(const struct levels *levels, uint64_t phase)
{
    ARRAY_FOREACH(level, levels)
        if (level->phase == phase)
            return level;
    return NULL;
}

/* Misra and Gries's count: when the table is full, a new phase costs every phase one repeat. */
static void level_fitter_count_phase(struct level_fitter *fitter, uint64_t phase)
{
    for (size_t i = 0; i < fitter->candidate_count; i++) {
        if (fitter->candidates[i].phase == phase) {
            fitter->candidates[i].repeats++;
            return;
        }
    }
    if (fitter->candidate_count < CANDIDATES_MAX) {
        fitter->candidates[fitter->candidate_count++] = (struct phase_count){phase, 1};
        return;
    }
    for (size_t i = CANDIDATES_MAX; i-- > 0;)
        if (--fitter->candidates[i].repeats == 0)
            fitter->candidates[i] = fitter->candidates[--fitter->candidate_count];
}

static void level_fitter_count(struct level_fitter *fitter, const struct segment *segment,
                               const struct pieces *pieces)
{
    if (pieces_unanchored_s(pieces) < UNANCHORED_SHARE_MIN * seconds(segment->end - segment->start))
        return;
    ARRAY_FOREACH(piece, pieces)
        if (!piece->anchored)
            level_fitter_count_phase(fitter, piece->phase);
}

/* A phase that the segment lacks keeps its latest length. */
static void level_fitter_measure(struct level_fitter *fitter, const struct pieces *pieces)
{
    const struct levels *levels = fitter->fit.levels;
    double seen_s[LEVELS_MAX] = {0};
    ARRAY_FOREACH(piece, pieces) {
        const struct level *level = levels_find(levels, piece->phase);
        if (!level)
            continue;
        size_t i = (size_t)(level - levels->items);
        double whole_s = fmin(fmax(piece->whole_s, LENGTH_MIN_S), LENGTH_MAX_S);
        fitter->first_s[i] = fitter->first_s[i] ?: whole_s;
        seen_s[i] += piece->length_s;
        fitter->lengths[i] +=
            (log(whole_s / fitter->first_s[i]) - fitter->lengths[i]) * piece->length_s / seen_s[i];
    }
}

static void level_fitter_add_row(struct level_fitter *fitter, const struct segment *segment,
                                 const struct pieces *pieces)
{
    const struct levels *levels = fitter->fit.levels;
    struct fit_row row = {.watts = segment->watts};
    double passed = 0, elapsed = 0; /* shares of the segment's time, and of its weight */
    level_fitter_measure(fitter, pieces);
    ARRAY_FOREACH(piece, pieces) {
        passed += piece->length_s / seconds(segment->end - segment->start);
        double share = weight_before(passed, fitter->decay) - elapsed;
        const struct level *level = levels_find(levels, piece->phase);
        elapsed += share;
        if (level && fitter->decay == 1) /* otherwise the sensor's tilt is known */
            row.late[level - levels->items] += share * (elapsed - share / 2 - 0.5);
        if (piece->anchored)
            row.watts -= share * piece->watts;
        else if (level)
            row.mix[level - levels->items] += share;
        else if (share < UNANCHORED_SHARE_MIN)
            row.watts -= share * segment->watts;
        else
            return;
    }
    fit_add(&fitter->fit, &row, segment->watts, fitter->lengths);
}

static void level_fitter_visit(struct level_fitter *fitter, const segment_array *segments,
                               struct walk walk,
                               void (*visit)(struct level_fitter *, const struct segment *,
                                             const struct pieces *))
{
    struct pieces pieces;
    int64_t passed_at = -TIME_NEVER;
    for (size_t i = 0; (i = segments_find(segments, i, walk.next)) < segments->count; i++) {
        const struct segment *segment = &segments->items[i];
        for (; walk.next <= segment->start; walk_step(&walk))
            passed_at = walk.next;
        if (segment->kind == SEGMENT_SHARP && walk.next < segment->end &&
            pieces_cut(&pieces, segments, i, walk, passed_at))
            visit(fitter, segment, &pieces);
    }
}

static int candidate_compare(const void *left, const void *right)
{
    const struct phase_count *a = left, *b = right;
    return ORDER(b->repeats, a->repeats) ?: ORDER(a->phase, b->phase);
}

void levels_learn(struct levels *levels, const segment_array *segments, struct walk walk,
                  double decay, double peak_watts, double limit_watts)
{
    struct level_fitter fitter = {.fit.levels = levels, .decay = decay};
    levels->count = 0;
    level_fitter_visit(&fitter, segments, walk, level_fitter_count);
    qsort(fitter.candidates, fitter.candidate_count, sizeof(*fitter.candidates), candidate_compare);
    for (size_t i = 0; i < MIN(fitter.candidate_count, LEVELS_MAX); i++)
        if (fitter.candidates[i].repeats >= REPEATS_MIN)
            levels->items[levels->count++] = (struct level){.phase = fitter.candidates[i].phase};
    if (levels->count > 0)
        level_fitter_visit(&fitter, segments, walk, level_fitter_add_row);
    if (fitter.fit.segments.rows < levels->count + REPEATS_MIN || peak_watts <= 0) {
        levels->count = 0;
        return;
    }

    fit_solve(&fitter.fit, peak_watts, limit_watts);

    /* A level whose error is over half the peak says no more than the peak does, and is dropped. No
     * segment shows the whole power of a short phase, so its level may lie far above the peak. */
    for (size_t i = levels->count; i-- > 0;) {
        struct level *level = &levels->items[i];
        level->error_watts += fmax(-level->watts, 0);
        level->watts = fmax(level->watts, 0);
        if (!(level->error_watts < fmax(peak_watts, level->watts) / 2))
            *level = levels->items[--levels->count];
    }
}
