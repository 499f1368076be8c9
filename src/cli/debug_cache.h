/* The debug info that is written for PyTorch's libraries, and its place in the cache.
 *
 * There is one file for each path of a library. It is an ELF file with a trailer, which says what
 * it was made from, so that it is made again after an upgrade of PyTorch, its headers or
 * tensorpeek. */
#pragma once

#include "base/arena.h"

struct written_info {
    const char *path;
    size_t function_count;
    const char *shortfall; /* why only the functions of at::_ops are in it, or NULL */
    bool was_damaged;      /* the cache had a damaged file, which has now been replaced */
};

enum cache_use {
    WRITE_IF_NEEDED,
    WRITE_ALWAYS,
    WRITE_NEVER, /* but tell what would be written, or why it could not be */
};

/* Finds the file for a library, or makes it. The strings live in the arena. */
tpk_error *debug_info_for(const char *library, enum cache_use use, struct arena *arena,
                          struct written_info *ret);

/* Gives the path of the libtorch_cpu that is in the same folder as a library, or NULL. */
const char *libtorch_cpu_beside(const char *library, struct arena *arena);
