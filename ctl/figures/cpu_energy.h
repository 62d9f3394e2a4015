/* The energy of the hosts' CPUs, in all, by host and by range. Time that several runs recorded on
 * one machine counts once. */
#pragma once

#include "ctl/reel/edges.h"
#include "ctl/reel/stream.h"

/* The time between two readings of cpu.energy. */
struct cpu_interval {
    int64_t start, end;
    double joules;
    double joules_before, error_before, seconds_before; /* of the recording time in earlier ones */
    bool extended; /* it lies beyond the readings, and has their power */
};

/* One run's readings. A zeroed one is empty. */
struct cpu_readings {
    ARRAY_OF(struct cpu_interval) intervals;
    bool sampled; /* the sensor gave power now and then, and no count of energy */
};

/* What runs that overlap others have counted already. A zeroed one is empty. */
struct cpu_counted {
    struct texts keys;       /* number `times` by machine and range */
    ARRAY_OF(windows) times; /* in Unix time */
};

struct report;

/* Takes the readings of any device channel, and keeps those of cpu.energy. */
void cpu_readings_take(struct cpu_readings *cpu, const struct readings *readings);

/* Adds the report's latest run. `places` has the place in the report of each of the edges' names.
 */
void cpu_energy_add(struct report *report, const struct run *run, struct cpu_readings *cpu,
                    const edge_array *edges, const int *places);
void cpu_counted_deinit(struct cpu_counted *counted);
