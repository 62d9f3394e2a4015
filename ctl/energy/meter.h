/* One GPU's energy, from its power readings and its energy counter as they stream by. It holds a
 * block of minutes at a time. Where blocks end depends on the readings alone, not on how the
 * channels take turns. */
#pragma once

#include "ctl/energy/backlog.h"
#include "ctl/energy/ledger.h"
#include "ctl/energy/model/counter_rows.h"
#include "ctl/energy/segment.h"
#include "ctl/reel/stream.h"

/* The memory that a meter and its accounts take for each name. */
#define METER_NAME_BYTES 200

/* Where energy came from. The method of several runs is the union of theirs. */
enum {
    ENERGY_FROM_POWER = 1,
    ENERGY_FROM_COUNTER = 2,
};

struct metered {
    struct energy_account account;
    unsigned method;
    const char *fault;                   /* what is wrong with the sensors, or NULL; a literal */
    double counter_joules, power_joules; /* over the time that both cover */
    double cupti_s;                      /* recording time in which CUPTI sampled counters */
};

struct energy_source {
    segment_array segments;
    const struct reel_series *series; /* the latest; NULL before any reading */
    int64_t period_ns;                /* of the latest series that was buffered and characterised */
    double smoothing;                 /* likewise */
};

/* The power limit became higher than ever before. */
struct limit_rise {
    int64_t time;
    double watts;
};

struct meter {
    const struct run *run;
    int gpu;
    bool counts_module; /* its energy counter covers more than the GPU */
    struct ledger ledger;
    struct backlog backlog;
    struct metered result;
    bool screened;      /* some readings of power were false */
    double false_above; /* in watts; INFINITY if none was too high */

    int64_t from, until; /* when power or energy was wanted */
    struct energy_source power, counter;
    counter_rows rows; /* hardware counters; empty unless there are edges to place */
    int64_t cupti_until;
    ARRAY_OF(struct limit_rise) rises; /* the last before `block_start`, and those since */

    /* Of the block at hand: the believed segments of each source, and both merged. */
    segment_array believed_power, believed_counter, booked;
    segment_array placed; /* `booked`, as the rows spread it */
    int64_t block_start;
    int64_t booked_until;
    double unchecked_share; /* see audit_apply */
    double last_watts;      /* NAN before the first segment */
};

/* Range names' energy is added to `accounts`. */
void meter_init(struct meter *meter, const struct run *run, int gpu, const edge_array *edges,
                struct energy_account *accounts);

/* For any channel of the GPU. */
void meter_take_readings(struct meter *meter, const struct readings *readings);
void meter_take_increment(struct meter *meter, const struct increment *increment);

/* Completes `result` and the accounts. */
void meter_finish(struct meter *meter);
void meter_deinit(struct meter *meter);

/* Whether a finished meter took that one of its GPU's power readings to be true. */
static inline bool meter_believes(const struct meter *meter, const struct readings *readings,
                                  size_t i)
{
    double watts = readings->values[i];
    return watts <= meter->false_above && (watts > 0 || readings->rates);
}
