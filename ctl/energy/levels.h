/* The typical power of phases that are too short to fill a sample, learnt from their repeats. */
#pragma once

#include "ctl/energy/pieces.h"

/* A phase is a set of open range names. Only the most frequent phases are learnt. */
#define LEVELS_MAX 32

struct level {
    uint64_t phase;
    double watts, error_watts;
    double tilt_watts; /* the part of the error that is in the segments' own energy too */
    double bias_watts; /* further error, if this level or a related one is implausible */
};

struct levels {
    struct level items[LEVELS_MAX];
    size_t count;
    double together; /* from 0 to 1: how far a segment's phases stray from their levels as one */
};

/* `walk` has passed no edge inside the segments. `peak_watts` is the most that they show. */
void levels_learn(struct levels *levels, const segment_array *segments, struct walk walk,
                  double peak_watts, double limit_watts);

/* NULL for a phase that was not learnt. */
const struct level *levels_find(const struct levels *levels, uint64_t phase);
