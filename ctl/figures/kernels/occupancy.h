/* When each device was running the kernels that each range name launched, and the energy of that
 * time. A GPU's energy is fitted to these edges apart from the ranges' own, which lie on the
 * host. */
#pragma once

#include "ctl/figures/kernels/device_metering.h"

/* One name on one device. */
struct occupied {
    int device;
    uint32_t name;
    int64_t length; /* of all that time, recorded or not */

    /* Kernels that follow each other closely are metered as one stretch. */
    int64_t since, until; /* of the latest */
    int64_t stretched;    /* the length of all */
};

/* A zeroed one is empty. */
struct occupancy {
    const struct run *run;
    bool traced; /* the run has kernels */
    ARRAY_OF(struct occupied *) all;
    struct map by_key;
    struct stretch_meter *gpus;
    size_t gpu_count;
    size_t stretches;
};

/* For a loaded run. Then give its meters the run's stream, and finish them. */
void occupancy_init(struct occupancy *occupancy, struct run *run);
void occupancy_deinit(struct occupancy *occupancy);

/* NULL if no range launched a kernel on the GPU. */
struct meter *occupancy_meter(const struct occupancy *occupancy, size_t gpu);

/* The energy of that time. A pause, or a device that is not sampled, counts as missing time. */
struct energy_account occupancy_energy(const struct occupancy *occupancy,
                                       const struct occupied *occupied);
