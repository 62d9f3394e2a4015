/* The metrics that tell of a GPU's health, and what a change in each means. */
#pragma once

#include <stddef.h>

#include "proto/catalogue.h"
#include "proto/health/events.h"

/* A GPU that is this busy is under load, and its PCIe link has no reason to save power. */
#define LOADED_BUSY 0.5

enum symptom_kind {
    SYMPTOM_COUNT, /* a count rises */
    SYMPTOM_FLAG,  /* a flag is set */
    SYMPTOM_FALL,  /* a count falls */
    SYMPTOM_BELOW, /* a level is below the metric `best` while the GPU works */
};

struct symptom {
    enum metric metric;
    enum symptom_kind kind;
    enum health_level level;
    const char *text; /* of a count, what is counted; of a level, its name */
    const char *advice;
    double harmless_per_minute; /* of a count */
    enum metric best;
};

#define SYMPTOMS 11

/* The gravest come first. */
extern const struct symptom symptoms[SYMPTOMS];

/* NULL if the metric has no symptom. `metric` may be catalogue_find's error. */
const struct symptom *symptom_of(int metric);

/* How much worse the second reading is than the first; 0 if it is no worse. */
double symptom_worsening(const struct symptom *symptom, double before, double after);

/* Whether the metric is of errors or of links. Many sound GPUs lack those, and so output for people
 * mentions them only when they have something to say. */
bool metric_is_of_health(int metric);
