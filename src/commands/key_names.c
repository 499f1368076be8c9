#include "commands/key_names.h"

#include <string.h>
#include <zlib.h>

static tpk_error *search(struct run *run, struct key_names *names)
{
    names->has_searched = true;
    TRY(run_take_census(run, false));
    FOR_EACH (struct entry, entry, &run->census.inventory.entries)
        if (entry->python && entry->names)
            TRY(map_put(&names->by_object, entry->python, (uintptr_t)entry->names->text));
    return NULL;
}

tpk_error *name_key(struct run *run, struct key_names *names, uint64_t key, const char **name)
{
    if (!names->has_searched)
        TRY(error_drop_unless_fatal(search(run, names)));
    const char *found = (const char *)(uintptr_t)map_get(&names->by_object, key);
    if (!found)
        return NULL;
    uint64_t hash = (uint64_t)crc32_z(0, (const unsigned char *)found, strlen(found)) + 1,
             owner = map_get(&names->given, hash);
    if (owner && owner != key)
        return NULL;
    *name = arena_printf(run->arena, "[%s]", found);
    return map_put(&names->given, hash, key);
}

void key_names_free(struct key_names *names)
{
    map_free(&names->by_object);
    map_free(&names->given);
}
