/* Allocations that are all freed together. A zeroed arena is ready to use. */
#pragma once

#include "base/error.h"

struct arena {
    struct arena_block *blocks;
    bool failed; /* an allocation has failed since the last arena_free */
};

/* Returns zeroed room for `count` items. If memory is short, returns NULL and sets `failed`. */
void *arena_array(struct arena *arena, size_t count, size_t item_size);
#define ARENA_NEW(arena, type, count) ((type *)arena_array(arena, count, sizeof(type)))

/* These two make a string in the arena. They return "" if memory is short, so that a caller can
 * make many strings and then call arena_check once. */
PRINTF(2) const char *arena_printf(struct arena *arena, const char *format, ...);
const char *arena_copy(struct arena *arena, const char *string);
/* Fails if any allocation in the arena has failed. */
tpk_error *arena_check(const struct arena *arena);

/* Turns an error into a cause to show: copies its message to the arena, stores that in *ret and
 * frees the error. A fatal error is returned instead. If `error` is NULL, *ret is left alone. */
tpk_error *arena_keep_cause(struct arena *arena, tpk_error *error, const char **ret);

/* Frees every allocation. An AUTO_ARENA does so when it leaves its scope. */
void arena_free(struct arena *arena);
#define AUTO_ARENA CLEANUP(arena_free) struct arena
