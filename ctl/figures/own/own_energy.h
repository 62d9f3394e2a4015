/* `own_energy_j`: the part of a GPU's energy that falls to the session, to each of its processes
 * and to each range. It is an allocation, since no sensor tells them apart. */
#pragma once

#include "ctl/energy/meter.h"
#include "ctl/figures/own/range_parts.h"
#include "ctl/figures/own/tenants.h"

struct report;
struct aggregation;

/* A zeroed one is empty. */
struct own_energy {
    double joules;
    double error;        /* until the report is finished, without that of measuring the joules */
    double variance;     /* of a further error, which `error` then takes in */
    double idle_j;       /* of a GPU or of all: the idle draw while the session had neighbours */
    double span_j;       /* of a range: its `span_energy` as far as that has been divided */
    bool divided;        /* some of the whole falls to others */
    const char *unknown; /* why there is no figure, or NULL; a literal */
};

/* What falls to neighbours, of the `whole` joules of a GPU or of all. */
static inline double own_energy_left(const struct own_energy *own, double whole)
{
    return fmax(whole - own->joules - own->idle_j, 0);
}

/* What earlier runs recorded of each GPU, so that runs that overlap count its energy once. It is
 * empty while zeroed. */
struct own_claims {
    struct texts keys; /* numbers `all` by machine and GPU */
    ARRAY_OF(struct own_claim) all;
};

/* The division of one run. */
struct own_division {
    struct report *report;
    struct tenants tenants;
    ARRAY_OF(struct gpu_divider) dividers; /* by GPU */
    struct range_parts parts;
    struct own_power power;
    bool divides_ranges; /* they do not simply have their `energy_j` */
    size_t latest_gpu;
};

/* Call it before the run's aggregation. Gives 0 or a negative errno; call own_division_deinit
 * either way. */
int own_division_begin(struct own_division *division, struct report *report, struct run *run);

/* Has the GPUs' meters tell the division what they book, if that needs it. */
void own_division_listen(struct own_division *division, struct meter *meters, size_t count);

/* Adds to the report, once that has the run's energy. `gpus` and `ranges` have the report's place
 * for each of the run's GPUs and names, and `spanned` is as for report_add_gpu_spans. `processes`
 * leads from a process_key to a place in that GPU's `processes`. */
void own_division_end(struct own_division *division, const struct aggregation *aggregation,
                      const int *gpus, const int *ranges, const bool *spanned,
                      const struct map *processes);
void own_division_deinit(struct own_division *division);

/* Once the report has its totals. */
void own_energy_finish(struct report *report);
void own_claims_deinit(struct own_claims *claims);
