/* The times that a client's latest pauses and resumes were given. A tick's time shifts a little as
 * anchors come and go, so an event that is read later could otherwise land on the wrong side of a
 * request that the client made just before or after it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "proto/base/array.h"

struct state_time {
    uint64_t tick;
    int64_t time;
};

/* A zeroed one is empty. */
typedef ARRAY_OF(struct state_time) state_time_array;

/* Notes a request, in the order of their ticks, and gives the time that it is to have. */
int64_t state_times_add(state_time_array *state_times, uint64_t tick, int64_t time);

/* The time nearest to `time` that lies between the same requests as `tick` does. */
int64_t state_times_confine(const state_time_array *state_times, uint64_t tick, int64_t time);

/* Whether every request precedes both, so that nothing from there on needs confining. */
bool state_times_are_before(const state_time_array *state_times, uint64_t tick, int64_t time);
