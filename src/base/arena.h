/* Allocations that are all freed together. A zeroed arena is ready to use. */
#pragma once

#include "base/error.h"

struct arena {
    struct arena_block *blocks;
    bool failed; /* an allocation has failed since the last arena_free */
};

/* Zeroed room for `count` items, or NULL. */
void *arena_array(struct arena *arena, size_t count, size_t item_size);
#define ARENA_NEW(arena, type, count) ((type *)arena_array(arena, count, sizeof(type)))

/* Gives "" on failure, so that a caller can make many strings and then ask arena_check once. */
PRINTF(2) const char *arena_printf(struct arena *arena, const char *format, ...);
const char *arena_copy(struct arena *arena, const char *string);
tpk_error *arena_check(const struct arena *arena);

/* Turns an error that is not fatal into its message, kept in the arena. NULL leaves `ret` alone. */
tpk_error *arena_keep_cause(struct arena *arena, tpk_error *error, const char **ret);

void arena_free(struct arena *arena);
#define AUTO_ARENA CLEANUP(arena_free) struct arena
