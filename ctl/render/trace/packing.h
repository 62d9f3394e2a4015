/* Spreads stretches of time over rows in which none overlap. A zeroed packing is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct packing {
    size_t rows;   /* a power of two */
    int64_t *ends; /* a binary tree from index 1: when each row is free, and the least of those */
};

/* Gives the first row in which all has ended by `start`, or -ENOMEM. */
int packing_place(struct packing *packing, int64_t start, int64_t end);
void packing_deinit(struct packing *packing);
