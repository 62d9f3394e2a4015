/* A set of instants, as stretches of time that are in order and do not touch. A zeroed one is
 * empty. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "ctl/stats/search.h"

struct window {
    int64_t start, end; /* holds `start`, and not `end` */
    int64_t before;     /* the length of all earlier windows */
};

typedef ARRAY_OF(struct window) windows;

/* Adds a stretch that starts no earlier than any before it. */
void windows_add(windows *set, int64_t start, int64_t end);

/* Gives the time that is in `other` too, or without `inside` the time that is not. */
windows windows_select(const windows *set, const windows *other, bool inside);
windows windows_copy(const windows *set);
/* As windows_select, in place. */
void windows_keep(windows *set, const windows *other, bool inside);

/* Adds all of `other`, moved by `shift`. */
void windows_unite(windows *set, const windows *other, int64_t shift);

/* The index of the first window that ends after `time`, or the count. */
size_t windows_find(const windows *set, int64_t time);

bool windows_hold(const windows *set, int64_t time);

/* Whether any of that time is in the set. With no length, it is the instant `start`. */
bool windows_touch(const windows *set, int64_t start, int64_t end);

/* How much of the time from `start` to `end` is in the set. */
int64_t windows_overlap(const windows *set, int64_t start, int64_t end);

int64_t windows_length(const windows *set);

/* Adds stretches that may overlap and come in any order to an empty set. Sorts `stretches`. */
void windows_join(windows *set, windows *stretches);
