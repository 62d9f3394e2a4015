/* Sysman gives power, activity and bandwidth as counters, each with a timestamp of its own. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* More than any Intel GPU draws. */
#define INTEL_WATTS_MAX 1500.0

/* At that power, an energy counter takes twice this long to come round. */
#define INTEL_ENERGY_LONGEST_S 87

struct intel_counter {
    uint64_t value, timestamp;
};

/* The microjoules gained between two readings of an energy counter, across a wrap. False if no GPU
 * could have done that: the counter was reset. */
bool intel_energy_gain(struct intel_counter before, struct intel_counter now, uint64_t *gain);

/* The gain for each unit of the timestamp; NAN if the counter or its clock has started again. */
double intel_counter_rate(struct intel_counter before, struct intel_counter now);
