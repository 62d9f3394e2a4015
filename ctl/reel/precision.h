/* The counter behind matrix.flops does not tell the precision of the operands, so a reel has the
 * figure for 16 bits. This corrects it where the names of traced kernels tell. */
#pragma once

#include "ctl/reel/stream.h"

/* Whether the vendor's counters count the operations themselves, in any precision. */
static inline bool vendor_counts_flops(const char *vendor)
{
    return text_equal(vendor, "amd");
}

#define ROOF_OF_16_BITS "16-bit matrix"

/* The operations of the matrix units in an active cycle, as multiples of the most at 16 bits. */
struct matrix_speed {
    double reached;   /* by the kernel's instructions */
    double peak;      /* in its precision */
    const char *roof; /* what that peak is called; a literal */
};

/* Zeroed if the kernel's name does not tell, or the GPU's counters need no correction. */
struct matrix_speed kernel_matrix_speed(const char *name, const struct reel_gpu *gpu);

/* Fills the run's `precisions`, once its kernels are settled. */
void precisions_find(struct run *run);

/* If the readings are of matrix.flops, points them to corrected values in `corrected`. */
void precisions_apply(const struct run *run, struct readings *readings,
                      double corrected[static READINGS_MAX]);
