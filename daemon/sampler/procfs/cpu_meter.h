/* The energy of the host's CPU sockets, from RAPL or from Grace's power sensors.
 *
 * The kernel keeps RAPL for root, as fine readings of power give away what others compute. So the
 * sensors are read at a limited pace however often they are asked for, and only whole joules since
 * the first reading leave this process. */
#pragma once

#include "daemon/sampler/backend.h"
#include "proto/base/array.h"

#define CPU_SENSOR_TEXT_SIZE 96

struct cpu_sensor {
    char folder[CPU_SENSOR_TEXT_SIZE], name[CPU_SENSOR_TEXT_SIZE];
    int64_t range_uj; /* at which RAPL wraps */
    int64_t last;     /* in µJ, or on Grace in µW */
    int64_t next;     /* the same, while a reading is under way */
};

/* A zeroed one has not looked for sensors yet. */
struct cpu_meter {
    const struct cpu_sensor_kind *kind; /* NULL if the host has none */
    ARRAY_OF(struct cpu_sensor) sensors;
    int64_t time; /* of the latest reading */
    double joules;
};

/* Adds the source of cpu.energy and cpu.power, whose `read` must call cpu_meter_read. Gives 0 or
 * -ENOMEM. */
int cpu_meter_attach(struct cpu_meter *meter, struct sampled_gpu *host,
                     void (*read)(struct reading *, void *));
void cpu_meter_read(struct cpu_meter *meter, struct reading *reading);
