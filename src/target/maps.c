#include "target/maps.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static char *after_word(char *text)
{
    text += strspn(text, " ");
    return text + strcspn(text, " ");
}

/* A mapping's line is "START-END rwxp OFFSET DEVICE INODE NAME". Returns false for any other. */
static bool parse_region(char *line, struct region *ret)
{
    *ret = (struct region){.start = strtoull(line, &line, 16)};
    if (*line != '-')
        return false;
    ret->end = strtoull(line + 1, &line, 16);
    if (strlen(line) < strlen(" rwxp "))
        return false;
    ret->accessible = !starts_with(line, " ---");
    ret->writable = line[2] == 'w';
    ret->shared = line[4] == 's';
    ret->offset = strtoull(after_word(line), &line, 16);
    ret->inode = strtoull(after_word(line), &line, 10);
    ret->name = line + strspn(line, " ");
    return ret->start < ret->end;
}

tpk_error *maps_parse(char *text, struct arena *arena, struct array *regions)
{
    for (char *rest, *line = strtok_r(text, "\n", &rest); line;
         line = strtok_r(NULL, "\n", &rest)) {
        struct region region;
        if (parse_region(line, &region)) {
            region.name = *region.name ? arena_copy(arena, region.name) : "";
            TRY(array_append(regions, &region, 1, sizeof(region)));
        } else if (regions->count && starts_with(line, "VmFlags:")) {
            struct region *last = (struct region *)regions->items + regions->count - 1;
            last->left_out_of_cores = strstr(line, " dd") != NULL;
        }
    }
    return arena_check(arena);
}

struct region *region_ending_after(const struct array *regions, uint64_t address)
{
    struct region *first = regions->items,
                  *found = last_at_most(first, regions->count, sizeof(*found), address);
    size_t index = found ? (size_t)(found - first) + (found->end <= address) : 0;
    return index < regions->count ? first + index : NULL;
}
