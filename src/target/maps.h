/* The memory mappings of a Linux process, parsed from /proc/PID/maps or /proc/PID/smaps. */
#pragma once

#include "base/arena.h"
#include "base/array.h"

/* What the kernel appends to the path of a mapped file that has been deleted or replaced. */
#define DELETED_SUFFIX " (deleted)"

/* A mapping of this size is likely to be reserved address space, and not memory in use. */
#define VAST_MAPPING (UINT64_C(1) << 40)

struct region {
    uint64_t start, end;
    uint64_t offset, inode; /* of the mapped file; the inode is 0 for private anonymous memory */
    const char *name;       /* a path, a label such as "[heap]", or "" */
    bool accessible;        /* the process itself may touch it */
    bool writable, shared;
    bool left_out_of_cores; /* marked MADV_DONTDUMP; only smaps tells */
};

/* Appends a struct region for each mapping in `text`, which is cut into lines in place. The names
 * are kept in the arena. */
tpk_error *maps_parse(char *text, struct arena *arena, struct array *regions);

/* The first of the sorted regions that ends after `address`, or NULL. */
struct region *region_ending_after(const struct array *regions, uint64_t address);
