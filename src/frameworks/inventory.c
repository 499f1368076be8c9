#include "frameworks/inventory.h"

#include <string.h>
#include <zlib.h>

enum {
    MOST_NAMES = 1 << 10, /* of one array */
};

const char *inventory_keep(struct inventory *inventory, const char *string)
{
    if (!string)
        return NULL;
    uint64_t hash = (uint64_t)crc32_z(0, (const unsigned char *)string, strlen(string)) + 1;
    const char *kept = (const char *)(uintptr_t)map_get(&inventory->kept, hash);
    if (kept && strcmp(kept, string) == 0)
        return kept;
    kept = arena_copy(inventory->arena, string);
    /* Without its place in the table, a string is only copied again. */
    tpk_error_free(map_put(&inventory->kept, hash, (uintptr_t)kept));
    return kept;
}

void inventory_add_name(struct inventory *inventory, struct entry *entry, struct name name)
{
    struct name **tail = &entry->names;
    for (int count = 0; *tail; tail = &(*tail)->next)
        if (++count == MOST_NAMES)
            return;
    *tail = ARENA_NEW(inventory->arena, struct name, 1);
    name.next = NULL;
    if (*tail)
        **tail = name;
}
