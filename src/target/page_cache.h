/* The pages that small reads have fallen in, so that a census makes few system calls.
 *
 * It holds only while the debuggee is stopped, and is emptied before each request. */
#pragma once

#include "base/error.h"

struct target;

/* A zeroed one is empty. */
struct page_cache {
    uint64_t *addresses; /* of the page in each slot, or 0 */
    unsigned char *bytes;
    unsigned reads; /* in this request, counted until the cache is worth its while */
    bool holds_pages;
};

/* Reads from a core or a live process without the debugger. False means only that the cache cannot
 * serve this read. */
bool page_cache_read(struct target *target, uint64_t address, void *buffer, size_t length);

void page_cache_empty(struct page_cache *cache);
void page_cache_free(struct page_cache *cache);
