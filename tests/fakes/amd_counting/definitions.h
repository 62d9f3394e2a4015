/* Some of the SDK's counters, and the steady work that the made-up GPUs do. */
#pragma once

#include <stddef.h>

#define CLOCK_HZ 2e9

struct definition {
    const char *name;
    const char *architectures; /* their names, run together */
    const char *expression;    /* of a derived counter */

    const char *block;
    double per_cycle; /* over all instances; for SQ, in each compute unit */
    double wrap;      /* 0 if it never does */
};

struct block {
    const char *name;
    int counters, instances;
};

extern const struct definition definitions[];
extern const size_t definition_count;

const struct block *block_find(const char *name);
