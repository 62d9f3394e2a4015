#include "ctl/render/trace/packing.h"

#include <errno.h>

#include "proto/base/array.h"

static int packing_grow(struct packing *packing)
{
    size_t old = packing->rows, rows = MAX(2 * old, 1);
    int64_t *ends = rows <= INT32_MAX ? calloc(2 * rows, sizeof(*ends)) : NULL;
    if (!ends)
        return -ENOMEM;

    for (size_t row = 0; row < rows; row++)
        ends[rows + row] = row < old ? packing->ends[old + row] : INT64_MIN;
    for (size_t node = rows - 1; node > 0; node--)
        ends[node] = MIN(ends[2 * node], ends[2 * node + 1]);
    free(packing->ends);
    *packing = (struct packing){rows, ends};
    return 0;
}

int packing_place(struct packing *packing, int64_t start, int64_t end)
{
    if ((packing->rows == 0 || packing->ends[1] > start) && packing_grow(packing) < 0)
        return -ENOMEM;

    int64_t *ends = packing->ends;
    size_t leaf = 1;
    while (leaf < packing->rows)
        leaf = 2 * leaf + (ends[2 * leaf] > start);
    ends[leaf] = end;
    for (size_t node = leaf / 2; node > 0; node /= 2)
        ends[node] = MIN(ends[2 * node], ends[2 * node + 1]);
    return (int)(leaf - packing->rows);
}

void packing_deinit(struct packing *packing)
{
    free(packing->ends);
    *packing = (struct packing){0};
}
