/* The steady part of a run: its work, without the start-up before it and the wind-down after. */
#pragma once

#include "ctl/figures/structure/bins.h"
#include "ctl/figures/structure/workers.h"

/* It has no length if the run shows no work. */
struct step steady_find(const struct bins *bins, const worker_array *workers);

/* The leader's steps, with an estimate for the time in which its kernels were not traced. */
double steady_count_steps(const struct run *run, const struct gpu_worker *leader,
                          struct step steady);

/* As steady_find, with a pass over the samples of its own, for a run that is then loaded again with
 * that cut. Sets `is_steady` and the members after it. Gives 0 or a negative errno. */
int steady_of_run(struct run *run, struct step *steady);
