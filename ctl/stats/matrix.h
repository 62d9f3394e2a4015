#pragma once

#include <stddef.h>

/* Inverts the first `size` rows and columns in place, by Gauss-Jordan. The rows lie `stride` apart.
 * The matrix must be positive definite, and so needs no pivoting. */
static inline void matrix_invert(double *matrix, size_t size, size_t stride)
{
    for (size_t p = 0; p < size; p++) {
        double *pivot_row = matrix + p * stride, pivot = pivot_row[p];
        pivot_row[p] = 1;
        for (size_t j = 0; j < size; j++)
            pivot_row[j] /= pivot;
        for (size_t i = 0; i < size; i++) {
            if (i == p)
                continue;
            double *row = matrix + i * stride, factor = row[p];
            row[p] = 0;
            for (size_t j = 0; j < size; j++)
                row[j] -= factor * pivot_row[j];
        }
    }
}
