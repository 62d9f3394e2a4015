/* What the samplers have told us: the devices, their series with the latest samples, and what went
 * wrong. Each reading is kept once, and every run takes what it needs from here. */
#pragma once

#include "daemon/hardware/series.h"
#include "proto/gpu_id.h"
#include "proto/sampling.h"

/* See counters.h. */
struct counters {
    char *set; /* NULL while no stream is wanted */
    int64_t interval_ns;
    int64_t number; /* of the latest order */
    bool contested; /* someone wants another set */
    bool live;
    char *trouble; /* why it is not live, once that is known */

    int64_t discovery; /* when an offer was asked for; 0 once it has come */
    int64_t offered;
    struct offer_message *offer; /* a clone, or NULL */

    bool changed;    /* since the sampler was told */
    bool avoided;    /* its sampler was told not to open the GPU, which did not answer then */
    int64_t sampler; /* as in struct gpu */
};

/* The latest critical fault of a GPU: see notices_note_fault. */
struct gpu_fault {
    int64_t number; /* the inventory's `faults` with it; 0 if the GPU has had none */
    int64_t time;
    char text[128];
};

/* A device: a GPU, unless its record has a `kind`. */
struct gpu {
    struct gpu_record *record;
    struct gpu *parent; /* of a partition, which goes with its parent's sampler and selection */
    ARRAY_OF(struct series *) series;
    int64_t sampled_until;
    bool confirmed;                  /* by its present sampler */
    int64_t wanted_ns[METRIC_COUNT]; /* the shortest interval that anyone asks for, or 0 */
    struct counters counters;
    struct gpu_fault fault;

    int64_t lost_since; /* when its record began to have a reason; 0 if it has none */
    int64_t sampler;    /* the origin's `sampler` that serves it */
    char *trouble;      /* why its own sampler gives nothing just now, or NULL */

    /* For a GPU that is, or was, listed before it could be identified: see roster.h. */
    char *key;
    char *former_id;                  /* the id that it had then, once it has its own */
    char neighbour[PCI_ADDRESS_SIZE]; /* stands in for an unknown address when GPUs are sorted */
};

/* A gap or an event, for every run that records its GPU. */
struct notice {
    struct gpu *gpu;
    struct gap_record *gap; /* its `end` is 0 while it goes on */
    struct event_record *event;
    int64_t changed;
};

struct inventory {
    ARRAY_OF(struct gpu *) devices; /* of every kind */
    ARRAY_OF(struct gpu *) gpus;    /* those that are GPUs, each at the place of its number */
    ARRAY_OF(struct notice) notices;
    uint64_t generation; /* changes when a GPU or series comes or goes */
    int64_t gaps_opened;
    int64_t faults; /* critical ones, of all GPUs */
    int64_t stream_number;
    struct samples_reader reader;
};

/* Which sampler a message comes from. */
struct origin {
    const char *vendor;
    bool counters;
    int64_t sampler; /* 0 for the vendor's shared sampler; each isolated one has its own number */
};

void inventory_deinit(struct inventory *inventory);

/* Takes in one of a sampler's "series", "samples", "gap" and "event" messages, and skips any
 * other. Gives 0, -EBADMSG or -ENOMEM. */
int inventory_receive(struct inventory *inventory, struct origin origin, struct parsed *message);

/* Adds a device, or replaces its record. Gives it, or NULL for lack of memory. */
struct gpu *inventory_put_gpu(struct inventory *inventory, const struct gpu_record *record);

/* The same for a partition that a sampler describes. Gives 0 or -ENOMEM. */
int inventory_put_partition(struct inventory *inventory, struct origin origin,
                            const struct gpu_record *record);
void inventory_sort(struct inventory *inventory);

/* Gives a GPU to another sampler, and forgets the ids that the last one had for its series. */
void inventory_hand_over(struct inventory *inventory, struct gpu *gpu, struct origin origin);

/* Sets or, with NULL, clears the GPU's `trouble`, which is a gap for as long as it lasts. */
void inventory_set_trouble(struct inventory *inventory, struct gpu *gpu, const char *trouble);

/* A sampler has gone: because it failed for `reason`, or unneeded if that is NULL. */
void inventory_sampler_down(struct inventory *inventory, struct origin origin, const char *reason);

/* A sampler has described all that it has; what it left out is lost. */
void inventory_sampler_up(struct inventory *inventory, struct origin origin);

/* Forgets samples, ended series and notices from before `time`. */
void inventory_prune(struct inventory *inventory, int64_t time);

/* The device with this id, of whatever kind, or NULL. */
struct gpu *inventory_find_gpu(struct inventory *inventory, const char *id);
bool gpu_is_of(const struct gpu *gpu, const char *vendor);
bool gpu_is_from(const struct gpu *gpu, struct origin origin);
