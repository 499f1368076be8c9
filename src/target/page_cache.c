#include "target/page_cache.h"

#include <stdlib.h>
#include <string.h>

#include "target/core_memory.h"
#include "target/process.h"

enum {
    SLOTS = 2048, /* a page's slot is its number modulo this */
    /* Objects that were made one after the other lie side by side. So once the reads have gone
     * through two adjacent pages, the whole block of this many around the next is fetched. */
    BLOCK_PAGES = 16,
    READS_WITHOUT_CACHE = 64, /* printing one tensor is quicker without */
};

static size_t slot_of(uint64_t page)
{
    return page / PAGE % SLOTS;
}

static bool holds(const struct page_cache *cache, uint64_t page)
{
    return page && cache->addresses[slot_of(page)] == page;
}

static bool fetch(struct target *target, uint64_t first, size_t count)
{
    struct page_cache *cache = &target->cache;
    unsigned char *bytes = cache->bytes + slot_of(first) * PAGE;
    bool is_read = target->core ? core_read_quietly(target, first, bytes, count * PAGE, false)
                                : process_read_struct(target->process, first, bytes, count * PAGE);
    for (size_t i = 0; i < count; i++)
        cache->addresses[slot_of(first) + i] = is_read ? first + i * PAGE : 0;
    cache->holds_pages = true;
    return is_read;
}

static bool bring(struct target *target, uint64_t page)
{
    const struct page_cache *cache = &target->cache;
    const uint64_t size = PAGE;
    if (holds(cache, page))
        return true;
    bool is_in_a_row = (holds(cache, page - size) && holds(cache, page - 2 * size)) ||
                       (holds(cache, page + size) && holds(cache, page + 2 * size));
    return page &&
           ((is_in_a_row && fetch(target, page - page % (BLOCK_PAGES * size), BLOCK_PAGES)) ||
            fetch(target, page, 1));
}

static bool is_ready(struct target *target)
{
    struct page_cache *cache = &target->cache;
    if (!target->core && (!target->process || target->threads_are_running))
        return false;
    if (!target->core && cache->reads < READS_WITHOUT_CACHE) {
        cache->reads++;
        return false;
    }
    if (!cache->addresses) {
        cache->addresses = calloc(SLOTS, sizeof(*cache->addresses));
        cache->bytes = aligned_alloc(PAGE, (size_t)SLOTS * PAGE);
        if (!cache->addresses || !cache->bytes)
            page_cache_free(cache);
    }
    return cache->addresses != NULL;
}

bool page_cache_read(struct target *target, uint64_t address, void *buffer, size_t length)
{
    if (length > PAGE || !is_ready(target))
        return false;
    for (size_t done = 0, piece; done < length; done += piece) {
        uint64_t offset = (address + done) % PAGE, page = address + done - offset;
        if (!bring(target, page))
            return false;
        piece = length - done < PAGE - offset ? length - done : PAGE - offset;
        memcpy((char *)buffer + done, target->cache.bytes + slot_of(page) * PAGE + offset, piece);
    }
    return true;
}

void page_cache_empty(struct page_cache *cache)
{
    if (cache->holds_pages)
        memset(cache->addresses, 0, SLOTS * sizeof(*cache->addresses));
    cache->holds_pages = false;
    cache->reads = 0;
}

void page_cache_free(struct page_cache *cache)
{
    free(cache->addresses);
    free(cache->bytes);
    *cache = (struct page_cache){0};
}
