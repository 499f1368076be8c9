#include "frameworks/inventory.h"

enum {
    MOST_NAMES = 1 << 10, /* of one array */
};

const char *inventory_keep(struct inventory *inventory, const char *string)
{
    return string ? arena_copy(inventory->arena, string) : NULL;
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
