#include "ctl/analysis/energy/fit.h"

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

/* The levels and the drift each depend on the other. */
#define ROUNDS 3

/* What the levels leave unexplained. */
struct misfit {
    double noise; /* watts, between the cells of a stretch */
    double drift; /* the share of the variance between stretches that is not such noise */
};

static void equations_add(struct fit_equations *equations, size_t size, const struct fit_row *row,
                          double weight)
{
    for (size_t i = 0; i < size; i++) {
        double share = weight * row->mix[i];
        for (size_t j = 0; share > 0 && j < size; j++) {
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
        equations_add(&fit->stretches, fit->levels->count, &fit->stretch.sum,
                      1 / fit->stretch.weight);
    fit->stretch = (struct fit_stretch){0};
}

void fit_add(struct fit *fit, const struct fit_row *row, double whole_watts)
{
    size_t size = fit->levels->count;
    double share = 0;
    for (size_t i = 0; i < size; i++)
        share += row->mix[i];
    if (share == 0)
        return;

    equations_add(&fit->cells, size, row, 1);
    fit->watts += whole_watts * share;
    fit->weight += share;

    struct fit_stretch *stretch = &fit->stretch;
    for (size_t i = 0; i < size; i++) {
        fit->rows_with[i] += row->mix[i] > 0;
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
    double all = equations_squares_left(&fit->cells, fit->levels);
    double slow = equations_squares_left(&fit->stretches, fit->levels);
    double freedom = (double)(fit->cells.rows - fit->levels->count);
    double stretches = (double)fit->stretches.rows;

    double within = fmin((all - slow) / fmax(freedom - stretches, 1), all / freedom);
    within = fmax(within, pow(NOISE_SHARE_MIN * peak_watts, 2));
    double between = fmax(slow / stretches, within);
    return (struct misfit){sqrt(within), fmin(1 - within / between, DRIFT_MAX)};
}

/* How far a level is misread because phases keep to one end of the cell; `inverse` is its row. */
static double fit_tilt(const struct fit *fit, const double *inverse, double drift)
{
    double tilt = 0, mean = fit->watts / fit->weight;
    for (size_t i = 0; i < fit->levels->count; i++)
        for (size_t j = 0; j < fit->levels->count; j++)
            tilt += inverse[i] * (fit->cells.tilts[i][j] - drift * fit->stretches.tilts[i][j]) *
                    (fit->levels->items[j].watts - mean);
    return TILT * fabs(tilt);
}

/* Each level is expected at the mean, give or take the peak, and the cells move it from there. */
static void fit_solve_with(struct fit *fit, struct misfit misfit, double peak_watts)
{
    size_t size = fit->levels->count;
    double pull = pow(misfit.noise / peak_watts, 2), mean = fit->watts / fit->weight;
    double moments[LEVELS_MAX];
    fit_matrix inverse;
    for (size_t i = 0; i < size; i++) {
        for (size_t j = 0; j < size; j++)
            inverse[i][j] =
                fit->cells.products[i][j] - misfit.drift * fit->stretches.products[i][j];
        inverse[i][i] += pull;
        moments[i] = fit->cells.moments[i] - misfit.drift * fit->stretches.moments[i] + pull * mean;
    }
    matrix_invert(inverse, size);

    struct level *levels = fit->levels->items;
    for (size_t i = 0; i < size; i++) {
        levels[i].watts = 0;
        for (size_t j = 0; j < size; j++)
            levels[i].watts += inverse[i][j] * moments[j];
    }
    for (size_t i = 0; i < size; i++) {
        /* Errors of timing look like differences in the mix, and quick changes of load may go with
         * the mix. No number of cells removes either. */
        double leverage = inverse[i][i] * fit->rows_with[i];
        double illusion = leverage * TIMING_SHARE * TIMING_SHARE * peak_watts;
        double confusion = CORRELATION_MAX * misfit.drift * misfit.noise * sqrt(leverage);
        levels[i].tilt_watts = fit_tilt(fit, inverse[i], misfit.drift);
        levels[i].doubt_watts =
            2 * misfit.noise * sqrt(inverse[i][i]) + illusion + confusion + levels[i].tilt_watts;
    }
    fit->levels->together = misfit.drift / (misfit.drift + STRETCH_ROWS * (1 - misfit.drift));
}

void fit_solve(struct fit *fit, double peak_watts)
{
    fit_end_stretch(fit);

    /* Wrong levels can explain two loads so well that no drift shows, so it is assumed first. */
    fit_solve_with(fit, (struct misfit){NOISE_SHARE_MIN * peak_watts, DRIFT_MAX}, peak_watts);
    for (int round = 0; round < ROUNDS; round++)
        fit_solve_with(fit, fit_misfit(fit, peak_watts), peak_watts);
}
