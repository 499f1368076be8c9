/* Comparing two tensors of one shape, whatever their dtypes and strides. */
#pragma once

#include "scan/blocks.h"

/* Two elements agree if |a - b| <= atol + rtol * |b|, or if they are equal, or both NaN. */
struct tolerance {
    double rtol, atol;
};

struct mismatch {
    int64_t position;
    long double a[2], b[2];
    long double distance; /* infinite if only one is NaN */
};

struct difference {
    int64_t count;
    struct mismatch first, worst;
};

tpk_error *tensor_diff(const tpk_tensor *a, const tpk_tensor *b, struct tolerance tolerance,
                       struct difference *ret);
