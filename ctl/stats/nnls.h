/* Least squares whose unknowns may not be negative. */
#pragma once

#include <stddef.h>

/* Takes the normal equations of `count` unknowns: `gram` is symmetric, by rows, and `right` is
 * their right side. An unknown that no row shows is 0. */
void nnls_solve(size_t count, const double *gram, const double *right, double *solution);
