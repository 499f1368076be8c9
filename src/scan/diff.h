/* Comparing two tensors of one shape, whatever their dtypes and strides. The result does not depend
 * on the number of threads. */
#pragma once

#include "scan/compare.h"
#include "scan/schedule.h"

/* `first` and `worst` are set if `count` is not 0. Of pairs equally far apart, the worst is the
 * first in row-major order. */
struct difference {
    int64_t count;
    struct mismatch first, worst;
};

tpk_error *tensor_diff(const tpk_tensor *a, const tpk_tensor *b, struct tolerance tolerance,
                       struct difference *ret, struct scan_options options);
