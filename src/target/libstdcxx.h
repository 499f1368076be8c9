/* The containers of libstdc++, whose layouts its ABI fixes. */
#pragma once

#include "base/text.h"
#include "target/target.h"

struct span {
    uint64_t data;
    int64_t count;
};

/* Checks that `count` items could be there. */
tpk_error *span_make(uint64_t data, uint64_t count, uint64_t item_size, struct span *ret);
tpk_error *vector_read(struct target *target, uint64_t address, uint64_t item_size,
                       struct span *ret);

/* A std::unique_ptr whose deleter is a function pointer holds that, and then what it owns. */
enum {
    UNIQUE_PTR_WITH_DELETER_SIZE = 16,
};
uint64_t unique_ptr_with_deleter_get(const void *bytes);

/* Adds a std::string of either ABI, with escapes for all that is not printable ASCII or is a quote.
 * One longer than `most` ends in "...". */
tpk_error *string_read(struct target *target, uint64_t address, bool cxx11, size_t most,
                       struct text *out);
/* The same for bare characters. */
tpk_error *characters_read(struct target *target, uint64_t data, uint64_t length, size_t most,
                           struct text *out);
