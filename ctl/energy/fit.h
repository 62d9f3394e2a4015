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
#pragma once

#include "ctl/energy/levels.h"

/* Power may follow the lengths of so many phases, the most frequent. */
#define LENGTHS_MAX 8
#define COLUMNS_MAX (LEVELS_MAX + LENGTHS_MAX)

typedef double fit_matrix[COLUMNS_MAX][COLUMNS_MAX];

/* One segment, less its anchored pieces. The arrays are by level; fit_add fills the rest of `mix`.
 */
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

/* Rows come in the order of time. `whole_watts` is the power of the whole segment, and `lengths`
 * tell by level how long its phase lasts there, as the logarithm of a ratio to its first length. */
void fit_add(struct fit *fit, struct fit_row *row, double whole_watts, const double *lengths);

/* Sets the figures of the levels. Needs more rows than levels, and a peak above 0. */
void fit_solve(struct fit *fit, double peak_watts, double limit_watts);
