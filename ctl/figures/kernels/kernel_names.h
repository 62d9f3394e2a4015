/* What a kernel's name tells: a short form of it, and the kind of work that it does. A name may be
 * demangled, mangled or cut short. Each call reads the name anew, so ask once for each name. */
#pragma once

#include <stdbool.h>

#define KERNEL_SHORT_NAME_SIZE 128

enum kernel_category {
    KERNEL_MATRIX,
    KERNEL_ATTENTION,
    KERNEL_CONVOLUTION,
    KERNEL_ELEMENTWISE,
    KERNEL_REDUCTION, /* also normalisation, softmax, pooling, scans and sorts */
    KERNEL_COMMUNICATION,
    KERNEL_OTHER,
    KERNEL_CATEGORIES
};

struct kernel_class {
    enum kernel_category category;

    /* It multiplies matrices, and its name shows that it does so on the plain arithmetic units.
     * False if the name does not tell, or shows a GPU that has no matrix units. */
    bool avoids_matrix_units;
};

struct kernel_class kernel_classify(const char *name);

static inline enum kernel_category kernel_category(const char *name)
{
    return kernel_classify(name).category;
}

/* Such as "matrix product". */
const char *kernel_category_name(enum kernel_category category);

/* The function's own name, without namespaces, arguments or tuning parameters. For a generic
 * launcher, such as PyTorch's elementwise_kernel, it is the operation that was launched. Several
 * kernels may share a short name. Returns `out`. */
const char *kernel_short_name(const char *name, char out[static KERNEL_SHORT_NAME_SIZE]);
