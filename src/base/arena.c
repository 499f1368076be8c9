#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* One malloc per allocation lets the sanitizers see every overrun. */
struct arena_block {
    struct arena_block *next;
    max_align_t data[];
};

void *arena_array(struct arena *arena, size_t count, size_t item_size)
{
    size_t size;
    struct arena_block *block = NULL;
    if (!__builtin_mul_overflow(count, item_size, &size) &&
        !__builtin_add_overflow(size, sizeof(*block), &size))
        block = calloc(1, size);
    if (!block) {
        arena->failed = true;
        return NULL;
    }
    block->next = arena->blocks;
    arena->blocks = block;
    return block->data;
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    int length = vsnprintf(NULL, 0, format, list);
    va_end(list);
    char *string = arena_array(arena, length < 0 ? SIZE_MAX : (size_t)length + 1, 1);
    if (!string)
        return "";
    va_start(list, format);
    vsnprintf(string, (size_t)length + 1, format, list);
    va_end(list);
    return string;
}

const char *arena_copy(struct arena *arena, const char *string)
{
    size_t size = strlen(string) + 1;
    char *copy = arena_array(arena, size, 1);
    return copy ? memcpy(copy, string, size) : "";
}

tpk_error *arena_check(const struct arena *arena)
{
    return arena->failed ? error_no_memory() : NULL;
}

tpk_error *arena_keep_cause(struct arena *arena, tpk_error *error, const char **ret)
{
    if (!error || error_is_fatal(error))
        return error;
    *ret = arena_copy(arena, tpk_error_message(error));
    tpk_error_free(error);
    return arena_check(arena);
}

void arena_free(struct arena *arena)
{
    /* The arena itself may live in one of its blocks. */
    struct arena_block *block = arena->blocks;
    *arena = (struct arena){0};
    while (block) {
        struct arena_block *next = block->next;
        free(block);
        block = next;
    }
}
