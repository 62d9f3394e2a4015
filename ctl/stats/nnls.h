/* Least squares whose unknowns may not be negative. */
#pragma once

#include <stddef.h>

/* Takes the normal equations of `count` unknowns: `gram` is symmetric, by rows, and `right` is
 * their right side. An unknown that no row shows is 0. */
void nnls_solve(size_t count, const double *gram, const double *right, double *solution);

/* Each unknown's variance in the same fit without its bounds, for rows whose variance is 1. It is
 * vast for an unknown that the rows cannot tell from others. Overwrites `gram`. */
void least_squares_variances(size_t count, double *gram, double *variances);
