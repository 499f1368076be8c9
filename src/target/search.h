/* Finding every aligned word in memory that has one of some values. */
#pragma once

#include "base/array.h"
#include "target/target.h"

struct address_range {
    uint64_t start, end;
};

struct hit {
    uint64_t address, word;
};

struct word_search {
    struct target *target;
    struct array words;   /* of uint64_t, not 0; sorted */
    struct array skipped; /* of address ranges that need not be searched; sorted */
    int threads;          /* as for run_on_threads */

    struct array hits;    /* in no order */
    uint64_t done, total; /* bytes, for progress */
};

void word_search_free(struct word_search *search);
#define AUTO_SEARCH CLEANUP(word_search_free) struct word_search

/* Pages that cannot be read are passed over. */
tpk_error *search_ranges(struct word_search *search, const struct address_range *ranges,
                         size_t count);

/* Where objects can be: the private, writable memory. Small mappings come first, and large ones are
 * cut into ranges of at most `most` bytes. */
tpk_error *heap_ranges(struct target *target, uint64_t most, struct array *ranges);
