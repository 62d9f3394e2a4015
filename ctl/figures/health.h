/* What a run's readings show of each GPU's health: see proto/health/symptoms.h. */
#pragma once

#include "ctl/reel/stream.h"
#include "proto/health/symptoms.h"

/* One symptom whose metric a GPU of the report has. */
struct report_symptom {
    const struct symptom *symptom;
    bool present;       /* it went beyond what is harmless */
    double count;       /* by how much its metric worsened in all */
    double per_minute;  /* the most in one minute */
    double value, best; /* of a level that was below its best under load */
    double loaded_s;    /* for so long */

    /* When it first showed. */
    uint32_t run;
    double time_s;

    int64_t
        counted_until; /* Unix time, so that runs that had the GPU at once count nothing twice */
};

struct report_health {
    ARRAY_OF(struct report_symptom) symptoms;
    bool was_readable; /* at some time since a run's cut began */
};

/* Takes one run's readings. A zeroed one is empty. */
struct health {
    ARRAY_OF(struct gpu_health) gpus; /* by the run's numbers */
};

void health_take_readings(struct health *health, const struct run *run,
                          const struct readings *readings);

/* Adds what the run's GPU `gpu` showed to `total`. The run has the place `place` in the report. */
void health_add(struct health *health, const struct run *run, size_t gpu, uint32_t place,
                struct report_health *total);

void health_deinit(struct health *health);
