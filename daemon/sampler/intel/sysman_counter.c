#include "daemon/sampler/intel/sysman_counter.h"

#include <math.h>

/* Battlemage counts 2^-14 J in 32 bits, and the driver passes the wrap on. */
#define ENERGY_WRAP_UJ (UINT64_C(262144) * 1000000)

/* Two readings close in time may lie on either side of one of the hardware's updates. */
#define ENERGY_UPDATE_US 100000.0

bool intel_energy_gain(struct intel_counter before, struct intel_counter now, uint64_t *gain)
{
    bool fell = now.value < before.value;
    if (now.timestamp < before.timestamp || (fell && before.value > ENERGY_WRAP_UJ))
        return false;

    *gain = now.value + (fell ? ENERGY_WRAP_UJ : 0) - before.value;
    double elapsed_us = (double)(now.timestamp - before.timestamp);
    return (double)*gain <= INTEL_WATTS_MAX * (elapsed_us + ENERGY_UPDATE_US);
}

double intel_counter_rate(struct intel_counter before, struct intel_counter now)
{
    if (now.value < before.value || now.timestamp <= before.timestamp)
        return NAN;
    return (double)(now.value - before.value) / (double)(now.timestamp - before.timestamp);
}
