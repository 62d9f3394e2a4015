/* The faults asked for in the file that GPUREEL_SIM_FAULTS names; see docs/metrics.md. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/base/array.h"

#define FAULT_KINDS                                                                                \
    "abort,hang,sentinel,wrap,reset,vanish,unplug,event,process,lag,burst,held,drop,slow,cpu,"     \
    "sensor,polled,set,recover"

/* One line: KIND GPU, then maybe a word, and up to four numbers. */
struct fault {
    char kind[16];
    int64_t gpu;
    char word[32];
    double numbers[4];
};

typedef ARRAY_OF(struct fault) fault_array;

/* Reads the file as it is now. A NULL path or a missing file has no faults. */
fault_array faults_load(const char *path);

/* With a `word`, a fault matches if it has that word or none. */
bool fault_matches(const struct fault *fault, const char *kind, int64_t gpu, const char *word);
const struct fault *faults_find(const fault_array *faults, const char *kind, int64_t gpu,
                                const char *word);

/* Aborts or hangs, if a fault says that reading this source does. */
void faults_inject(const fault_array *faults, int64_t gpu, const char *source);
