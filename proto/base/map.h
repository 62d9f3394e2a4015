/* A hash table from 64-bit keys to pointers, for tables that only grow. A zeroed one is empty. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct map_entry {
    uint64_t key;
    void *value; /* NULL in a free entry */
};

struct map {
    struct map_entry *entries;
    size_t count, capacity;
};

void *map_get(const struct map *map, uint64_t key);

/* Adds or replaces; `value` is not NULL. Gives 0 or -ENOMEM. */
int map_put(struct map *map, uint64_t key, void *value);

/* Frees the table, not the values. */
void map_deinit(struct map *map);

/* For a map that owns its values: adds a zeroed one, or gives NULL; and frees them all. */
void *map_add_new(struct map *map, uint64_t key, size_t size);
void map_free_all(struct map *map);
