#include "base/map.h"

#include <stdlib.h>

enum {
    LEAST_CAPACITY = 64,
};

/* Gives the key's slot, or the empty one that it would take. */
static struct map_slot *slot_for(const struct map *map, uint64_t key)
{
    size_t index = key * UINT64_C(0x9e3779b97f4a7c15) >> (64 - __builtin_ctzll(map->capacity));
    while (map->slots[index].key && map->slots[index].key != key)
        index = (index + 1) & (map->capacity - 1);
    return &map->slots[index];
}

uint64_t map_get(const struct map *map, uint64_t key)
{
    return map->count ? slot_for(map, key)->value : 0;
}

static tpk_error *grow(struct map *map)
{
    struct map grown = {NULL, map->count, map->capacity ? 2 * map->capacity : LEAST_CAPACITY};
    if (!(grown.slots = calloc(grown.capacity, sizeof(*grown.slots))))
        return error_no_memory();
    for (size_t i = 0; i < map->capacity; i++)
        if (map->slots[i].key)
            *slot_for(&grown, map->slots[i].key) = map->slots[i];
    free(map->slots);
    *map = grown;
    return NULL;
}

tpk_error *map_put(struct map *map, uint64_t key, uint64_t value)
{
    if (2 * map->count >= map->capacity)
        TRY(grow(map));
    struct map_slot *slot = slot_for(map, key);
    map->count += slot->key == 0;
    *slot = (struct map_slot){key, value};
    return NULL;
}

void map_free(struct map *map)
{
    free(map->slots);
    *map = (struct map){0};
}
