#include "ctl/energy/fit.h"

#include <math.h>

/* The least noise to assume, as a share of the peak. */
#define NOISE_SHARE_MIN 0.005

/* How far a sample's true window lies from where its time puts it, as a share of the window. */
#define TIMING_SHARE 0.03

/* A sensor may weigh one end of its window more than the other, by up to this share of the mean. */
#define TILT 1.6

/* In fewer rows, a real sensor's noise hides the drift. */
#define STRETCH_ROWS 8

/* Only the stretches' means tell how high all levels lie, so some of them is always kept. */
#define DRIFT_MAX 0.97

/* How closely a load that changes within a stretch may follow a phase's share of the time. */
#define CORRELATION_MAX 0.5

/* A bias is taken to be up to this many times the part of it that shows. */
#define SHOWN_BIAS_FACTOR 2

/* The levels and the drift each depend on the other. */
#define ROUNDS 3

/* What the levels leave unexplained. */
struct misfit {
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

void fit_add(struct fit *fit, struct fit_row *row, double whole_watts, const double *lengths)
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

/* Gauss-Jordan in place. The matrix is positive definite, so it needs no pivoting. */
static void matrix_invert(fit_matrix m, size_t size)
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

static struct misfit fit_misfit(const struct fit *fit, double peak_watts)
{
    double all = equations_squares_left(&fit->segments, fit->levels);
    double slow = equations_squares_left(&fit->stretches, fit->levels);
    double freedom = (double)(fit->segments.rows - fit->levels->count);
    double stretches = (double)fit->stretches.rows;

    double within = fmin((all - slow) / fmax(freedom - stretches, 1), all / freedom);
    within = fmax(within, pow(NOISE_SHARE_MIN * peak_watts, 2));
    double between = fmax(slow / stretches, within);
    return (struct misfit){sqrt(within), fmin(1 - within / between, DRIFT_MAX)};
}

/* How far a level is misread because phases keep to one end of the segment; `inverse` is its row.
 */
static double fit_tilt(const struct fit *fit, const double *inverse, double drift)
{
    double tilt = 0, mean = fit->watts / fit->weight;
    for (size_t i = 0; i < fit->levels->count; i++)
        for (size_t j = 0; j < fit->levels->count; j++)
            tilt += inverse[i] * (fit->segments.tilts[i][j] - drift * fit->stretches.tilts[i][j]) *
                    (fit->levels->items[j].watts - mean);
    return TILT * fabs(tilt);
}

/* Solves for the first `size` columns. Each level is expected at the mean, give or take the peak,
 * and the segments move it from there. */
static void fit_solve_columns(const struct fit *fit, size_t size, struct misfit misfit,
                              double peak_watts, fit_matrix inverse, double *solution)
{
    double pull = pow(misfit.noise / peak_watts, 2), mean = fit->watts / fit->weight;
    double moments[COLUMNS_MAX];
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++)
            inverse[i][j] =
                fit->segments.products[i][j] - misfit.drift * fit->stretches.products[i][j];
        inverse[i][i] += pull;
        moments[i] = fit->segments.moments[i] - misfit.drift * fit->stretches.moments[i] +
                     (i < fit->levels->count ? pull * mean : 0);
    }
    matrix_invert(inverse, size);

    for (size_t i = 0; i < size; i++) {
        solution[i] = 0;
        for (size_t j = 0; j < size; j++)
            solution[i] += inverse[i][j] * moments[j];
    }
}

static void fit_solve_with(struct fit *fit, struct misfit misfit, double peak_watts)
{
    size_t size = fit->levels->count;
    struct level *levels = fit->levels->items;
    double solution[COLUMNS_MAX];
    fit_matrix inverse;
    fit_solve_columns(fit, size, misfit, peak_watts, inverse, solution);
    for (size_t i = 0; i < size; i++)
        levels[i].watts = solution[i];
    for (size_t i = 0; i < size; i++) {
        /* Errors of timing look like differences in the mix, and quick changes of load may go with
         * the mix. No number of segments removes either. */
        double leverage = inverse[i][i] * fit->rows_with[i];
        double illusion = leverage * TIMING_SHARE * TIMING_SHARE * peak_watts;
        double confusion = CORRELATION_MAX * misfit.drift * misfit.noise * sqrt(leverage);
        levels[i].tilt_watts = fit_tilt(fit, inverse[i], misfit.drift);
        levels[i].error_watts =
            2 * misfit.noise * sqrt(inverse[i][i]) + illusion + confusion + levels[i].tilt_watts;
    }
    fit->levels->together = misfit.drift / (misfit.drift + STRETCH_ROWS * (1 - misfit.drift));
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
static void fit_allow_for_lengths(struct fit *fit, struct misfit misfit, double peak_watts)
{
    size_t size = fit->levels->count, columns = fit_columns(fit);
    double solution[COLUMNS_MAX];
    fit_matrix inverse;
    fit_solve_columns(fit, columns, misfit, peak_watts, inverse, solution);
    for (size_t i = 0; i < size; i++) {
        struct level *level = &fit->levels->items[i];
        double watts = solution[i];
        for (size_t j = size; j < columns; j++)
            watts += solution[j] * fit_mean_length(fit, i, j, misfit.drift);
        double distance = fabs(watts - level->watts);
        if (distance > level->error_watts)
            level->watts = watts;
        level->error_watts = fmax(level->error_watts, SHOWN_BIAS_FACTOR * distance);
    }
}

/* A level below 0 or above the limit shows a bias, which the levels beside it share. A card can
 * pass its limit briefly, so the level itself stays. */
static void fit_allow_for_limit(struct fit *fit, struct misfit misfit, double peak_watts,
                                double limit_watts)
{
    size_t size = fit->levels->count;
    struct level *levels = fit->levels->items;
    double solution[COLUMNS_MAX];
    fit_matrix inverse;
    fit_solve_columns(fit, size, misfit, peak_watts, inverse, solution);
    for (size_t j = 0; j < size; j++) {
        double beyond = fmax(fmax(levels[j].watts - limit_watts, -levels[j].watts), 0);
        for (size_t i = 0; i < size; i++)
            levels[i].bias_watts +=
                SHOWN_BIAS_FACTOR * beyond * fabs(inverse[i][j]) / inverse[j][j];
    }
}

void fit_solve(struct fit *fit, double peak_watts, double limit_watts)
{
    fit_end_stretch(fit);

    /* Wrong levels can explain two loads so well that no drift shows, so it is assumed first. */
    fit_solve_with(fit, (struct misfit){NOISE_SHARE_MIN * peak_watts, DRIFT_MAX}, peak_watts);
    for (int round = 0; round < ROUNDS; round++)
        fit_solve_with(fit, fit_misfit(fit, peak_watts), peak_watts);

    struct misfit misfit = fit_misfit(fit, peak_watts);
    fit_allow_for_lengths(fit, misfit, peak_watts);
    fit_allow_for_limit(fit, misfit, peak_watts, limit_watts);
}
