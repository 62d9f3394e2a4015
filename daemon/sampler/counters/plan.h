/* Turns a counter set into the vendor's counters that the hardware must gather, and the series that
 * are made from them. */
#pragma once

#include "daemon/sampler/reason.h"
#include "proto/sampling.h"

#define TERMS_MAX 8
#define UNIT_SIZE 48
#define UNIT_PERCENT "%"
#define UNIT_BYTES "B"

/* One of the vendor's counters. */
struct input {
    char name[COUNTER_NAME_SIZE];
    char unit[UNIT_SIZE];
    bool amount; /* it gives how much happened in the window, and is recorded as a rate */
};

/* How a vendor gives one of the catalogue's counters: as the sum of its terms, which are all
 * percentages or all amounts, such as bytes or instructions. */
struct recipe {
    const char *terms[TERMS_MAX]; /* each a list of names, of which the first admitted serves */
    bool largest;                 /* the largest term, in place of the sum */
    const char *lacking;          /* why it has no terms, or none that the GPU knows */
    double weights[TERMS_MAX];    /* that the terms are multiplied by; 0 stands for 1 */

    /* The last term is the cycles of all compute units, and the others are percentages of those.
     * Their sum is multiplied by it, and by the plan's `matrix_flop`. */
    bool product;
    bool of_memory_peak; /* the terms are bytes, and their rate is divided by `memory_peak` */
};

struct vocabulary {
    const struct recipe *recipes; /* COUNTER_COUNT of them */

    /* Fills in the rest of `input`, if the counter of its name can be gathered together with the
     * plan's `inputs`. Otherwise gives -ENOENT for an unknown name, or another errno, and `why`. */
    int (*admit)(void *context, struct input *input, struct buffer *why);
    void *context;
};

/* One series. */
struct column {
    char name[COUNTER_NAME_SIZE + 16];
    char unit[UNIT_SIZE + 2];
    int decimals;
    struct reason absence;

    size_t terms[TERMS_MAX], term_count; /* places in `inputs` */
    double weights[TERMS_MAX];           /* 0 stands for 1 */
    bool largest, product;
    bool rate;  /* the terms are amounts, which add up over tiles */
    bool share; /* it cannot pass 1 */
    double factor;
    size_t first_tile, tile_count;
};

/* The back end sets `tiles`, any `groups`, `matrix_flop` and `memory_peak` before plan_fill, and
 * the rest at any time. */
struct plan {
    size_t tiles;                          /* that count on their own; 0 stands for 1 */
    ARRAY_OF(struct counter_set *) groups; /* clones */
    double matrix_flop;   /* 16-bit operations in a busy cycle of one compute unit; 0 if unknown */
    double memory_peak;   /* the bandwidth of all tiles, in B/s; 0 if unknown */
    struct reason source; /* for people */
    int64_t interval_ns;  /* what the hardware made of the order's */
    int64_t read_ns;      /* how often to read; 0 for ten times a second */

    ARRAY_OF(struct input) inputs;
    ARRAY_OF(struct column) columns;
};

/* Gives 0 or -ENOMEM. */
int plan_add_group(struct plan *plan, const struct counter_set *group);

/* A name that is not admitted gets a column with an `absence`. Gives -ENODATA, with `why`, if that
 * leaves nothing to gather. */
int plan_fill(struct plan *plan, const char *set, const struct vocabulary *vocabulary,
              struct buffer *why);

/* The result points into the plan and the order. */
struct series_record plan_describe(const struct plan *plan, const struct column *column,
                                   const struct stream_order *order);

/* Leaves the plan zeroed. */
void plan_deinit(struct plan *plan);
