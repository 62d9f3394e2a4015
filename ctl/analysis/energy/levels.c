#include "ctl/analysis/energy/levels.h"

#include <math.h>

#define CANDIDATES_MAX 128
#define REPEATS_MIN 16

/* A smaller part of a cell, such as the moment between two ranges, is lost in its noise. */
#define UNANCHORED_SHARE_MIN 0.002

/* The least noise to assume, as a share of the peak. */
#define NOISE_SHARE_MIN 0.005

/* How far a sample's true window lies from where its time puts it, as a share of the window. */
#define TIMING_SHARE 0.03

/* A sensor may weigh one end of its window more than the other, by up to this share of the mean. */
#define TILT 1.6

typedef double matrix[LEVELS_MAX][LEVELS_MAX];

struct candidate {
    uint64_t phase;
    size_t repeats;
};

/* The normal equations of: a cell's power less its anchored pieces = the mix of levels. */
struct fit {
    struct levels *levels;
    struct candidate candidates[CANDIDATES_MAX];
    size_t candidate_count;

    size_t rows;
    matrix products;
    matrix tilts; /* of a level's share with how late in the cell each level lies */
    double moments[LEVELS_MAX], rows_with[LEVELS_MAX];
    double squares, watts, weight;
};

const struct level *levels_find(const struct levels *levels, uint64_t phase)
{
    ARRAY_FOREACH(level, levels)
        if (level->phase == phase)
            return level;
    return NULL;
}

/* Misra and Gries's count: when the table is full, a newcomer costs every phase one repeat. */
static void fit_count_phase(struct fit *fit, uint64_t phase)
{
    for (size_t i = 0; i < fit->candidate_count; i++) {
        if (fit->candidates[i].phase == phase) {
            fit->candidates[i].repeats++;
            return;
        }
    }
    if (fit->candidate_count < CANDIDATES_MAX) {
        fit->candidates[fit->candidate_count++] = (struct candidate){phase, 1};
        return;
    }
    for (size_t i = CANDIDATES_MAX; i-- > 0;)
        if (--fit->candidates[i].repeats == 0)
            fit->candidates[i] = fit->candidates[--fit->candidate_count];
}

static void fit_count(struct fit *fit, const struct cell *cell, const struct pieces *pieces)
{
    double unanchored_s = 0;
    ARRAY_FOREACH(piece, pieces)
        unanchored_s += piece->anchored ? 0 : piece->length_s;
    if (unanchored_s < UNANCHORED_SHARE_MIN * seconds(cell->end - cell->start))
        return;
    ARRAY_FOREACH(piece, pieces)
        if (!piece->anchored)
            fit_count_phase(fit, piece->phase);
}

static void fit_add_row(struct fit *fit, const struct cell *cell, const struct pieces *pieces)
{
    double mix[LEVELS_MAX] = {0}, late[LEVELS_MAX] = {0};
    double watts = cell->watts, unanchored = 0, elapsed = 0;
    ARRAY_FOREACH(piece, pieces) {
        double share = piece->length_s / seconds(cell->end - cell->start);
        const struct level *level = levels_find(fit->levels, piece->phase);
        elapsed += share;
        if (level)
            late[level - fit->levels->items] += share * (elapsed - share / 2 - 0.5);
        if (piece->anchored) {
            watts -= share * piece->watts;
        } else if (level) {
            mix[level - fit->levels->items] += share;
            unanchored += share;
        } else if (share < UNANCHORED_SHARE_MIN) {
            watts -= share * cell->watts;
        } else {
            return;
        }
    }
    if (unanchored == 0)
        return;

    for (size_t i = 0; i < fit->levels->count; i++) {
        for (size_t j = 0; mix[i] > 0 && j < fit->levels->count; j++) {
            fit->products[i][j] += mix[i] * mix[j];
            fit->tilts[i][j] += mix[i] * late[j];
        }
        fit->moments[i] += mix[i] * watts;
        fit->rows_with[i] += mix[i] > 0;
    }
    fit->rows++;
    fit->squares += watts * watts;
    fit->watts += cell->watts * unanchored;
    fit->weight += unanchored;
}

static void fit_visit(struct fit *fit, const cell_array *cells, struct walk walk,
                      void (*visit)(struct fit *, const struct cell *, const struct pieces *))
{
    struct pieces pieces;
    int64_t passed_at = -TIME_NEVER;
    for (size_t i = 0; (i = cells_find(cells, i, walk.next)) < cells->count; i++) {
        const struct cell *cell = &cells->items[i];
        for (; walk.next <= cell->start; walk_step(&walk))
            passed_at = walk.next;
        if (cell->kind == CELL_SHARP && walk.next < cell->end &&
            pieces_cut(&pieces, cells, i, walk, passed_at))
            visit(fit, cell, &pieces);
    }
}

/* Gauss-Jordan in place. The matrix is positive definite, so it needs no pivoting. */
static void matrix_invert(matrix m, size_t size)
{
    for (size_t p = 0; p < size; p++) {
        double pivot = m[p][p];
        m[p][p] = 1;
        for (size_t j = 0; j < size; j++)
            m[p][j] /= pivot;
        for (size_t i = 0; i < size; i++) {
            if (i == p)
                continue;
            double factor = m[i][p];
            m[i][p] = 0;
            for (size_t j = 0; j < size; j++)
                m[i][j] -= factor * m[p][j];
        }
    }
}

/* The noise that the levels leave unexplained. */
static double fit_noise(const struct fit *fit, double peak_watts)
{
    const struct level *levels = fit->levels->items;
    size_t size = fit->levels->count;
    double left = fit->squares;
    for (size_t i = 0; i < size; i++) {
        left -= 2 * levels[i].watts * fit->moments[i];
        for (size_t j = 0; j < size; j++)
            left += levels[i].watts * fit->products[i][j] * levels[j].watts;
    }
    return fmax(sqrt(fmax(left, 0) / (double)(fit->rows - size)), NOISE_SHARE_MIN * peak_watts);
}

/* How far a level is misread because phases keep to one end of the cell; `inverse` is its row. */
static double fit_tilt(const struct fit *fit, const double *inverse)
{
    double tilt = 0, mean = fit->watts / fit->weight;
    for (size_t i = 0; i < fit->levels->count; i++)
        for (size_t j = 0; j < fit->levels->count; j++)
            tilt += inverse[i] * fit->tilts[i][j] * (fit->levels->items[j].watts - mean);
    return TILT * fabs(tilt);
}

/* Each level is expected at the mean, give or take the peak, and the cells move it from there. */
static void fit_solve(struct fit *fit, double noise, double peak_watts)
{
    size_t size = fit->levels->count;
    double pull = pow(noise / peak_watts, 2), mean = fit->watts / fit->weight;
    matrix inverse;
    memcpy(inverse, fit->products, sizeof(inverse));
    for (size_t i = 0; i < size; i++)
        inverse[i][i] += pull;
    matrix_invert(inverse, size);

    struct level *levels = fit->levels->items;
    for (size_t i = 0; i < size; i++) {
        levels[i].watts = 0;
        for (size_t j = 0; j < size; j++)
            levels[i].watts += inverse[i][j] * (fit->moments[j] + pull * mean);
    }
    for (size_t i = 0; i < size; i++) {
        /* Errors of timing look like differences in the mix, and no number of cells removes
         * them. */
        double illusion = inverse[i][i] * fit->rows_with[i] * TIMING_SHARE * TIMING_SHARE;
        levels[i].tilt_watts = fit_tilt(fit, inverse[i]);
        levels[i].doubt_watts =
            2 * noise * sqrt(inverse[i][i]) + illusion * peak_watts + levels[i].tilt_watts;
    }
}

static int candidate_compare(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return ORDER(b->repeats, a->repeats) ?: ORDER(a->phase, b->phase);
}

void levels_learn(struct levels *levels, const cell_array *cells, struct walk walk,
                  double peak_watts)
{
    struct fit fit = {.levels = levels};
    levels->count = 0;
    fit_visit(&fit, cells, walk, fit_count);
    qsort(fit.candidates, fit.candidate_count, sizeof(*fit.candidates), candidate_compare);
    for (size_t i = 0; i < MIN(fit.candidate_count, LEVELS_MAX); i++)
        if (fit.candidates[i].repeats >= REPEATS_MIN)
            levels->items[levels->count++].phase = fit.candidates[i].phase;
    if (levels->count > 0)
        fit_visit(&fit, cells, walk, fit_add_row);
    if (fit.rows < levels->count + REPEATS_MIN || peak_watts <= 0) {
        levels->count = 0;
        return;
    }

    fit_solve(&fit, NOISE_SHARE_MIN * peak_watts, peak_watts);
    fit_solve(&fit, fit_noise(&fit, peak_watts), peak_watts);

    /* A level that cannot be, or that says no more than the peak does, is not worth having. */
    for (size_t i = levels->count; i-- > 0;) {
        struct level *level = &levels->items[i];
        level->doubt_watts += fmax(-level->watts, 0);
        level->watts = fmax(level->watts, 0);
        if (!(level->doubt_watts < peak_watts / 2))
            *level = levels->items[--levels->count];
    }
}
