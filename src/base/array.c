#include "base/array.h"

#include <stdlib.h>
#include <string.h>

tpk_error *array_reserve(struct array *array, size_t capacity, size_t item_size)
{
    if (capacity <= array->capacity)
        return NULL;
    void *grown =
        capacity > SIZE_MAX / 2 / item_size ? NULL : realloc(array->items, capacity * item_size);
    if (!grown)
        return error_no_memory();
    array->items = grown;
    array->capacity = capacity;
    return NULL;
}

tpk_error *array_append(struct array *array, const void *items, size_t count, size_t item_size)
{
    if (count == 0)
        return NULL;
    if (count > SIZE_MAX / 4 / item_size - array->count)
        return error_no_memory();
    if (array->count + count > array->capacity)
        TRY(array_reserve(array, 2 * (array->count + count), item_size));
    memcpy((char *)array->items + array->count * item_size, items, count * item_size);
    array->count += count;
    return NULL;
}

void *array_keep(const struct array *array, size_t item_size, struct arena *arena)
{
    void *copy = arena_array(arena, array->count, item_size);
    if (copy && array->count)
        memcpy(copy, array->items, array->count * item_size);
    return copy;
}

void array_free(struct array *array)
{
    free(array->items);
    *array = (struct array){0};
}

static int by_key(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

void sort_by_key(void *items, size_t count, size_t item_size)
{
    if (count)
        qsort(items, count, item_size, by_key);
}

void *last_at_most(const void *items, size_t count, size_t item_size, uint64_t key)
{
    size_t low = 0;
    for (size_t high = count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (by_key((const char *)items + middle * item_size, &key) <= 0)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? (char *)items + (low - 1) * item_size : NULL;
}

void *find_by_key(const void *items, size_t count, size_t item_size, uint64_t key)
{
    void *found = last_at_most(items, count, item_size, key);
    return found && by_key(found, &key) == 0 ? found : NULL;
}
