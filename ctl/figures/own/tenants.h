/* Who used each GPU of a run in each bin of time, and the session's share there. docs/own-energy.md
 * has the method. */
#pragma once

#include "ctl/energy/tenancy.h"
#include "ctl/figures/own/channel_means.h"

enum gpu_users {
    USERS_NO_OTHERS,    /* the session had no neighbour, and owns all */
    USERS_ONLY_OTHERS,  /* only neighbours had processes on the GPU */
    USERS_BOTH_RESTING, /* both had, and none worked */
    USERS_BOTH_WORKING,
    USERS_BOTH_UNKNOWN, /* both had, and their loads are not known */
};

struct usage_bin {
    uint8_t users;
    uint8_t reach;      /* its shares are of the loads up to so many bins away */
    bool resident;      /* the session had a process on the GPU */
    bool unread;        /* some such process has no load there */
    bool ambiguous;     /* some load may be the session's or not */
    float own, outside; /* loads */
    float usual_part;   /* the session's, over a time that evens out the driver's sampling */
    struct tenant_share share;

    /* For the caller to add up. */
    double joules;
    struct allocation allocated;
};

/* One of the session's processes on one GPU. */
struct resident {
    int64_t pid, from, until;
    const struct channel *load, *memory; /* may be NULL; `memory` is only that on a slice */
    const struct component *slice;       /* or NULL */
};

/* A partition of a GPU. */
struct partition {
    const struct channel *load, *memory; /* may be NULL */
};

/* Tells the processes of a run's GPUs apart. */
static inline uint64_t process_key(int64_t pid, int gpu)
{
    return (uint64_t)pid << 16 | (uint64_t)gpu;
}

struct tenant_gpu {
    const char *unknown; /* why its energy cannot be divided, or NULL; a literal */
    bool wanted;         /* it gets bins */
    bool has_neighbours; /* or may have had */
    ARRAY_OF(struct resident) residents;
    size_t disjoint; /* so many of their channels lie apart from the process's others in time */
    const struct channel *power, *limit, *busy, *outside, *processes; /* may be NULL */

    struct usage_bin *bins;
    struct card_draw card;
    double blur_s; /* how far its loads can misplace work in time */
    double spot_s; /* as tenant_spot_variance takes it; 0 if the driver times each one's work */
};

struct tenants {
    struct run *run;
    ARRAY_OF(struct tenant_gpu) gpus;
    struct partition *slices; /* by component */
    struct channel_means means;
};

/* Lists each GPU's processes. It wants bins for a GPU with neighbours or several processes, and
 * the caller may then want more. */
void tenants_init(struct tenants *tenants, struct run *run);

/* Makes the bins. Gives 0 or a negative errno. */
int tenants_measure(struct tenants *tenants);
void tenants_deinit(struct tenants *tenants);

/* The load of a process that a bin's shares go by. */
double resident_load(const struct tenants *tenants, const struct tenant_gpu *gpu,
                     const struct resident *resident, size_t bin);

/* The share of a process, or without one of the session, over the time around a bin from which
 * its error can be told. */
struct tenant_share resident_share(const struct tenants *tenants, const struct tenant_gpu *gpu,
                                   const struct resident *resident, size_t bin);
