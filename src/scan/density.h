/* What a picture of a tensor needs: a histogram, and a coarse grid of its values. */
#pragma once

#include "scan/stats.h"

struct cell {
    unsigned __int128 levels; /* of the finite values, added up; see cell_level */
    int64_t finite;
    bool has_nan, has_inf;
};

/* The grid's columns span the last dimension, and its rows all the others. */
struct density {
    /* Set by the caller to the most it can show; lowered to what the tensor needs. */
    int64_t rows, columns, bin_count;

    struct tally tally;
    int64_t *bins;
    long double low, bin_width;
    struct cell *cells;
    uint64_t top_level; /* the minimum's level is 0, and the maximum's is this */
    int64_t tensor_rows, tensor_columns;
};

/* The arrays live in the tensor's arena. The result does not depend on the number of threads. */
tpk_error *tensor_density(const tpk_tensor *tensor, struct scan_options options,
                          struct density *density);

/* A cell's mean, from 0 at the tensor's minimum to 1 at its maximum. */
double cell_level(const struct density *density, const struct cell *cell);
int64_t tallest_bin(const struct density *density);
