/* The energy of named stretches of time on each device's own clock, such as kernels. */
#pragma once

#include "ctl/energy/meter.h"

/* One name over all devices. A pause, or a device that is not sampled, counts as missing time. */
struct device_time {
    double length_s; /* in which any of its stretches went on */
    struct energy_account energy;
};

struct device_metering {
    struct run *run;
    ARRAY_OF(struct metered_device) devices; /* by number */
    struct device_time *times;               /* by the run's names; set by device_metering_run */
};

void device_metering_init(struct device_metering *metering, struct run *run);
void device_metering_deinit(struct device_metering *metering);

/* Leaves out a stretch of negative length. */
void device_metering_add(struct device_metering *metering, size_t device, struct range stretch);

/* Reads the reel once more. `what` names the stretches in a warning. Gives 0 or a negative errno.
 */
int device_metering_run(struct device_metering *metering, const char *what);
