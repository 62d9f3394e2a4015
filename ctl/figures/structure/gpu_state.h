/* Whether a GPU works, or only waits. A kernel that spins, as a collective does until the last rank
 * comes, reads as fully busy at little more than idle power. */
#pragma once

#include "ctl/figures/structure/bins.h"

/* For a process with several GPUs, the highest value counts. */
enum gpu_state {
    GPU_UNKNOWN,
    GPU_IDLE,
    GPU_SPINS,
    GPU_WORKS,
};

struct gpu_activity {
    enum gpu_state state;
    double busy, watts;
};

/* What a GPU did from one time to another. The time before tells how much its work draws. */
struct gpu_activity gpu_activity_between(const struct bins *bins, int gpu, int64_t start,
                                         int64_t end);

/* The end of a GPU's last work, and that of any long spinning which followed. Both are the run's
 * `from` if it never worked. */
struct gpu_stop {
    int64_t worked_until, spun_until;
};

struct gpu_stop gpu_find_stop(const struct bins *bins, int gpu);
