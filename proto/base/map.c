#include "proto/base/map.h"

#include <errno.h>
#include <stdlib.h>

#include "proto/base/cleanup.h"

static struct map_entry *map_probe(const struct map *map, uint64_t key)
{
    uint64_t mixed = (key ^ (key >> 32)) * UINT64_C(0x9e3779b97f4a7c15);
    size_t mask = map->capacity - 1;
    size_t index = (mixed >> 32) & mask;
    while (map->entries[index].value && map->entries[index].key != key)
        index = (index + 1) & mask;
    return &map->entries[index];
}

static int map_grow(struct map *map)
{
    struct map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    grown.entries = calloc(grown.capacity, sizeof(*grown.entries));
    if (!grown.entries)
        return -ENOMEM;

    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].value)
            *map_probe(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return 0;
}

void *map_get(const struct map *map, uint64_t key)
{
    return map->capacity ? map_probe(map, key)->value : NULL;
}

int map_put(struct map *map, uint64_t key, void *value)
{
    if (map->count >= map->capacity / 2 && map_grow(map) < 0)
        return -ENOMEM;

    struct map_entry *entry = map_probe(map, key);
    map->count += !entry->value;
    *entry = (struct map_entry){key, value};
    return 0;
}

void map_deinit(struct map *map)
{
    free(map->entries);
    *map = (struct map){0};
}

void *map_add_new(struct map *map, uint64_t key, size_t size)
{
    void *item = calloc(1, size);
    if (item && map_put(map, key, item) < 0)
        free(TAKE(item));
    return item;
}

void map_free_all(struct map *map)
{
    for (size_t i = 0; i < map->capacity; i++)
        free(map->entries[i].value);
    map_deinit(map);
}
