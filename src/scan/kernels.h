/* The inner loops of statistics. They assume finite values and small integers: any other spoils the
 * sums, and the caller then goes the slow way. */
#pragma once

#include "tensor/dtype.h"

struct sums {
    double min, max;
    double shift;        /* the first value, so that a large mean does not swamp the spread */
    double sum, squares; /* of each value less the shift */
    int64_t zeros;
};

/* `count` is from 1 to 2^24. */
typedef void sum_kernel(const void *values, int64_t count, struct sums *ret);

/* The quickest that this processor runs, or NULL. There is always one for float64. */
sum_kernel *kernel_for(const struct dtype *dtype, bool portable);
