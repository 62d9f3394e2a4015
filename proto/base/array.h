/* Growable arrays, and borrowed lists of the same shape. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h> /* MIN, MAX */

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

#define ARRAY_OF(type)                                                                             \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/* A view of items that something else owns. */
#define LIST_OF(type)                                                                              \
    struct {                                                                                       \
        __typeof__(type) const *items;                                                             \
        size_t count;                                                                              \
    }

/* Visits an array or a list; `item` points to each element in turn. */
#define ARRAY_FOREACH(item, array)                                                                 \
    for (__auto_type item = (array)->items; /* NOLINT(bugprone-macro-parentheses) */               \
         (item) && (item) < (array)->items + (array)->count; (item)++)

/* These three give 0 or -ENOMEM, and may move the items. */
#define ARRAY_RESERVE(array, total)                                                                \
    array_reserve(&(array)->items, &(array)->capacity, (total), sizeof(*(array)->items))
#define ARRAY_PUSH(array, ...)                                                                     \
    __extension__({                                                                                \
        int pushed_ =                                                                              \
            (array)->count < (array)->capacity ? 0 : ARRAY_RESERVE(array, (array)->count + 1);     \
        if (pushed_ == 0) {                                                                        \
            (array)->items[(array)->count] = (__VA_ARGS__);                                        \
            (array)->count++;                                                                      \
        }                                                                                          \
        pushed_;                                                                                   \
    })

/* Adds zeroed items until there are `total`. */
#define ARRAY_EXTEND(array, total)                                                                 \
    ((total) <= (array)->count                                                                     \
         ? 0                                                                                       \
         : array_extend(&(array)->items, &(array)->count, &(array)->capacity, (total),             \
                        sizeof(*(array)->items)))

/* Removes `number` items from `index` on, keeping the order of the rest. */
#define ARRAY_REMOVE(array, index, number)                                                         \
    array_remove((array)->items, &(array)->count, (index), (number), sizeof(*(array)->items))

#define ARRAY_FREE(array) (free((array)->items), (void)memset((array), 0, sizeof(*(array))))

/* -1, 0 or 1, as a comparison function gives. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

/* qsort must not be given the NULL of an empty array. */
#define ARRAY_SORT(array, compare)                                                                 \
    ((array)->count > 1 ? qsort((array)->items, (array)->count, sizeof(*(array)->items), compare)  \
                        : (void)0)

int array_reserve(void *items_address, size_t *capacity, size_t total, size_t item_size);
int array_extend(void *items_address, size_t *count, size_t *capacity, size_t total,
                 size_t item_size);
void array_remove(void *items, size_t *count, size_t index, size_t number, size_t item_size);

/* For CLEANUP on any ARRAY_OF variable. */
void array_cleanup(void *array);
