#include "census/totals.h"

#include <stdlib.h>
#include <string.h>

struct holding {
    struct address_range memory;
    const char *device;
};

static int by_device_and_address(const void *left, const void *right)
{
    const struct holding *a = left, *b = right;
    int order = strcmp(a->device, b->device);
    return order ? order
                 : (a->memory.start > b->memory.start) - (a->memory.start < b->memory.start);
}

tpk_error *totals_add(struct totals *totals, const struct entry *entry)
{
    totals->uncounted += entry->lacks_storage || entry->problem;
    return entry->memory.start < entry->memory.end
               ? ARRAY_PUSH(&totals->holdings, struct holding, entry->memory, entry->memory_device)
               : NULL;
}

tpk_error *totals_finish(struct totals *totals)
{
    struct holding *all = totals->holdings.items;
    size_t count = totals->holdings.count;
    if (all)
        qsort(all, count, sizeof(*all), by_device_and_address);
    for (size_t first = 0, end = 0; first < count; first = end) {
        /* Views share their memory, and two storages made from one NumPy array overlap. */
        uint64_t bytes = 0, counted_to = 0;
        for (; end < count && strcmp(all[end].device, all[first].device) == 0; end++) {
            struct address_range memory = all[end].memory;
            if (memory.end <= counted_to)
                continue;
            bytes += memory.end - (memory.start > counted_to ? memory.start : counted_to);
            counted_to = memory.end;
        }
        totals->bytes += bytes;
        TRY(ARRAY_PUSH(&totals->devices, struct device_total, all[first].device, bytes));
    }
    return NULL;
}

void totals_free(struct totals *totals)
{
    array_free(&totals->holdings);
    array_free(&totals->devices);
}
