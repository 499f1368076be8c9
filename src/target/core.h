/* Which addresses a core file really holds. A debugger fills the others with zeros, or with what
 * the mapped files hold today, and calls the read a success. */
#pragma once

#include "base/error.h"

struct core_map;

tpk_error *core_map_open(const char *path, struct core_map **ret);
void core_map_close(struct core_map *map);

bool core_map_holds(const struct core_map *map, uint64_t address, uint64_t length);
/* Older gcores write zeros for memory that the process could not read, and call it read-only. */
bool core_map_may_be_filler(const struct core_map *map, uint64_t address);
/* Safe on any thread. False for bytes that the core lacks, or that may be filler. */
bool core_map_read(const struct core_map *map, uint64_t address, void *buffer, size_t length);
