/* The statistics of some elements, in a form that merges without loss. */
#pragma once

#include "scan/decode.h"

/* A long double holds any int64 exactly, and the square of any double. */
struct tally {
    int64_t finite, nan, inf, zeros;
    int64_t first_nan; /* a row-major position, if nan is not 0 */
    /* Of the finite values; of their magnitudes, if they are complex. */
    long double min, max, mean;
    /* What rounding left out of the mean. Merging needs it when the spread is as small as that. */
    long double mean_rest;
    long double scatter; /* the sum of the squared distances from the mean */
    /* If it was asked for: a number that changes when any element does, or changes its place. */
    uint64_t fingerprint;
};

void tally_merge(struct tally *into, const struct tally *other);

/* For 1 to 2^18 elements. It leaves `first_nan` 0, for the caller to find. */
struct tally tally_elements(const struct value_decoder *decoder, struct elements elements);
