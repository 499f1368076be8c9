/* A growing array. A zeroed one is empty. */
#pragma once

#include "base/arena.h"

struct array {
    void *items;
    size_t count, capacity;
};

/* Copies `count` items to the end. The array may move, so pointers into it become invalid. */
tpk_error *array_append(struct array *array, const void *items, size_t count, size_t item_size);
/* Makes room for so many items in all, without changing the count. The array may move. */
tpk_error *array_reserve(struct array *array, size_t capacity, size_t item_size);
#define ARRAY_PUSH(array, type, ...) array_append(array, &(type){__VA_ARGS__}, 1, sizeof(type))
#define FOR_EACH(type, item, array)                 \
    for (__typeof__(type) *(item) = (array)->items; \
         (item) && (item) < (__typeof__(type) *)(array)->items + (array)->count; (item)++)

/* Returns a copy of the items in an arena, or NULL if memory is short. */
void *array_keep(const struct array *array, size_t item_size, struct arena *arena);
#define ARRAY_KEEP(array, type, arena) ((type *)array_keep(array, sizeof(type), arena))

void array_free(struct array *array);
#define AUTO_ARRAY CLEANUP(array_free) struct array

/* The rest is for items whose first member is a uint64_t, which is their key. */
void sort_by_key(void *items, size_t count, size_t item_size);
/* Returns the last of the sorted items whose key is at most `key`, or NULL if there is none. */
void *last_at_most(const void *items, size_t count, size_t item_size, uint64_t key);
/* Returns a sorted item whose key is exactly `key`, or NULL if there is none. */
void *find_by_key(const void *items, size_t count, size_t item_size, uint64_t key);
#define ARRAY_SORT(array, type) sort_by_key((array)->items, (array)->count, sizeof(type))
#define ARRAY_FIND(array, type, key) \
    ((type *)find_by_key((array)->items, (array)->count, sizeof(type), key))
