/* The energy of named stretches of time on each device's own clock, such as kernels. */
#pragma once

#include "ctl/energy/meter.h"

/* Meters named stretches of time on one GPU. A zeroed one is empty. */
struct stretch_meter {
    range_array stretches; /* until they become `edges` */
    edge_array edges;
    struct energy_account *accounts; /* by name; NULL unless the meter was started */
    struct meter meter;
};

/* Turns the stretches into edges, and unless `gpu` is NOT_SAMPLED starts the meter. */
void stretch_meter_start(struct stretch_meter *meter, const struct run *run, int gpu);
void stretch_meter_deinit(struct stretch_meter *meter);

/* One name over all devices. A pause, or a device that is not sampled, counts as missing time. */
struct device_time {
    double length_s; /* in which any of its stretches went on */
    struct energy_account energy;
};

struct device_metering {
    struct run *run;
    ARRAY_OF(struct stretch_meter) devices; /* by number */
    struct device_time *times;              /* by the run's names; set by device_metering_run */
};

void device_metering_init(struct device_metering *metering, struct run *run);
void device_metering_deinit(struct device_metering *metering);

/* Leaves out a stretch of negative length. */
void device_metering_add(struct device_metering *metering, size_t device, struct range stretch);

/* Reads the reel once more. `what` names the stretches in a warning. Gives 0 or a negative errno.
 */
int device_metering_run(struct device_metering *metering, const char *what);
