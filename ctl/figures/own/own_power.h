/* The session's own power over some time, in pieces of constant watts. It is summed over all its
 * GPUs, and read from its end backward. */
#pragma once

#include "ctl/reel/run.h"

/* Joules and their errors, either for each second or in all. */
struct own_sums {
    double own, error, variance;
    double movable; /* may lie in or out of a short stretch, as loads are means over longer */
};

struct power_piece {
    int64_t end;
    double watts;
    float error_watts, variance_rate, movable_watts;
    float edge_joules; /* how much the loads can misplace across one instant */
};

/* One GPU's pieces, which follow each other from `start`. */
struct gpu_pieces {
    int64_t start;
    ARRAY_OF(struct power_piece) pieces;
};

/* A zeroed one is empty. */
struct own_power {
    ARRAY_OF(struct gpu_pieces) gpus;
    size_t piece_count;

    /* While it is read. */
    int64_t time, rate_from; /* `rate` holds from `rate_from` to `time` */
    struct own_sums rate, passed;
    double edge_joules;
};

/* The pieces of the GPU with that number come in order. */
void own_power_add(struct own_power *power, size_t number, int64_t start, struct power_piece piece);

/* Gives the time that the pieces cover, and begins to read at its end. Reading uses them up. */
struct window own_power_begin(struct own_power *power);
/* Finds the rate just before `time`, and how far back it holds. */
void own_power_find_rate(struct own_power *power);

static inline void own_power_pass(struct own_power *power, int64_t time)
{
    double length_s = seconds(power->time - time);
    power->passed.own += power->rate.own * length_s;
    power->passed.error += power->rate.error * length_s;
    power->passed.variance += power->rate.variance * length_s;
    power->passed.movable += power->rate.movable * length_s;
    power->time = time;
}

/* Reads on to an earlier time. */
static inline void own_power_read(struct own_power *power, int64_t time)
{
    while (power->rate_from > time) {
        own_power_pass(power, power->rate_from);
        own_power_find_rate(power);
    }
    own_power_pass(power, time);
}

void own_power_clear(struct own_power *power);
void own_power_deinit(struct own_power *power);
