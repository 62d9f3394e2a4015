/* Sorting, filtering and searching arrays, and visiting maps. In each, `item` points to an element.
 */
#pragma once

#include "proto/base/array.h"
#include "proto/base/map.h"

/* For ARRAY_SORT. */
static inline int int64_compare(const void *left, const void *right)
{
    return ORDER(*(const int64_t *)left, *(const int64_t *)right);
}

static inline int double_compare(const void *left, const void *right)
{
    return ORDER(*(const double *)left, *(const double *)right);
}

/* The number that a map has for a key. A new key gets `next`. Free the map with map_free_all. */
static inline size_t map_number(struct map *numbers, uint64_t key, size_t next)
{
    size_t *number = map_get(numbers, key);
    if (!number)
        *(number = map_add_new(numbers, key, sizeof(*number))) = next;
    return *number;
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* Removes the items for which `condition` is false, and keeps the order of the rest. */
#define ARRAY_KEEP(item, array, condition)                                                         \
    do {                                                                                           \
        size_t kept_ = 0;                                                                          \
        ARRAY_FOREACH(item, array)                                                                 \
            if (condition)                                                                         \
                (array)->items[kept_++] = *item;                                                   \
        (array)->count = kept_;                                                                    \
    } while (0)

/* By bisection, the number of items for which `condition` is true. Those must come first. */
#define ARRAY_BISECT(item, array, condition)                                                       \
    __extension__({                                                                                \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (array)->count; low_ < high_;) {                                       \
            size_t middle_ = low_ + (high_ - low_) / 2;                                            \
            __auto_type item = &(array)->items[middle_];                                           \
            if (condition)                                                                         \
                low_ = middle_ + 1;                                                                \
            else                                                                                   \
                high_ = middle_;                                                                   \
        }                                                                                          \
        low_;                                                                                      \
    })

#define MAP_FOREACH(item, map)                                                                     \
    for (struct map_entry *item = (map)->entries; item && item < (map)->entries + (map)->capacity; \
         item++)                                                                                   \
        if (item->value)

/* NOLINTEND(bugprone-macro-parentheses) */
