/* The statistics of a block, in a form that merges without loss. */
#pragma once

#include "scan/blocks.h"

/* A long double holds any int64 exactly, and the square of any double. */
struct tally {
    int64_t finite, nan, inf, zeros;
    int64_t first_nan; /* a row-major position, if nan is not 0 */
    /* Of the finite values; of their magnitudes, if they are complex. */
    long double min, max, mean;
    long double scatter; /* the sum of the squared distances from the mean */
};

void tally_merge(struct tally *into, const struct tally *other);

struct tally tally_block(const struct block *block, const struct walk *walk, bool portable);
