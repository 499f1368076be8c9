/* A hash table from addresses to numbers. A zeroed one is empty. */
#pragma once

#include "base/error.h"

struct map {
    struct map_slot {
        uint64_t key, value;
    } * slots;
    size_t count, capacity;
};

/* Gives the value of a key, or 0 if it has none. */
uint64_t map_get(const struct map *map, uint64_t key);
/* Sets or replaces a value. The key must not be 0. */
tpk_error *map_put(struct map *map, uint64_t key, uint64_t value);

void map_free(struct map *map);
#define AUTO_MAP CLEANUP(map_free) struct map
