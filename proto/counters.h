/* The hardware counters that gpureel knows by name, and the sets in which users ask for them. */
#pragma once

#include "proto/base/buffer.h"
#include "proto/catalogue.h"

#define COUNTER_SET_DEFAULT "default"
#define COUNTER_SET_LIGHT "light"
#define COUNTER_SET_NONE "none"
#define COUNTER_NAME_SIZE 128

#define COUNTER_INTERVAL_DEFAULT_NS INT64_C(1000000)
#define COUNTER_INTERVAL_MIN_NS INT64_C(50000)
#define COUNTER_INTERVAL_MAX_NS INT64_C(100000000)

/* The `source` of counters whose sampling draws power, and about how much: 17 to 34 W on an H100
 * and an H200, at any interval and with any set. */
#define COUNTER_SOURCE_CUPTI "CUPTI PM sampling"
#define CUPTI_SAMPLING_WATTS 25

enum counter {
    COUNTER_COMPUTE_ACTIVE,
    COUNTER_COMPUTE_OCCUPANCY,
    COUNTER_MATRIX_ACTIVE,
    COUNTER_MEMORY_READ,
    COUNTER_MEMORY_WRITE,
    COUNTER_COMPUTE_THROUGHPUT,
    COUNTER_MEMORY_THROUGHPUT,
    COUNTER_MATRIX_FLOPS,
    COUNTER_VECTOR_ACTIVE,
    COUNTER_VECTOR_FLOPS,
    COUNTER_COUNT,
};

extern const struct metric_info counter_catalogue[COUNTER_COUNT];

/* The counter of that name, or -ENOENT. */
int counter_find(const char *name);

/* A name for several counters: one of ours, or a vendor's group. */
struct counter_set {
    const char *gpu; /* in a reply */
    const char *name;
    const char *summary;
    const char *counters; /* comma-separated */
};

/* The sets that every vendor has, the default first. */
#define COUNTER_SET_COUNT 4
extern const struct counter_set counter_sets[COUNTER_SET_COUNT];

/* Whether the set, which may be NULL, is the light one alone. That is recorded only where it costs
 * no power and keeps out no profiler. It is never refused or waited for, and gives way to any
 * other. */
bool counter_set_is_light(const char *set);

/* Appends a --counter-set list in the one spelling by which equal sets are known: sorted, and
 * without repeats. Gives 0, or -EINVAL with `why`. */
int counter_set_normalise(const char *list, struct buffer *normal, struct buffer *why);
