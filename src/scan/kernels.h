/* The inner loops of statistics for AVX2. NaNs and infinities hardly slow them. */
#pragma once

#include "scan/decode.h"

enum {
    KERNEL_STEP = 32,           /* a kernel's count is a positive multiple of this */
    MAX_KERNEL_COUNT = 1 << 18, /* beyond it, narrow counters would overflow */
};

struct sums {
    int64_t nan, inf, zeros;
    /* The rest describe the finite values, and mean nothing if there is none. */
    long double min, max;
    long double shift;        /* near the values, so that a large mean does not swamp the spread */
    long double sum, squares; /* of each value less the shift */
};

/* For float64 the squares may overflow or vanish, which the caller must check. */
typedef void sum_kernel(const void *numbers, int64_t count, struct sums *ret);

/* The caller has checked has_avx2(). A kernel for complex elements sums their magnitudes. There is
 * none for those of FORMAT_FLOAT64, nor for FORMAT_BY_TABLE: the result is then NULL. */
sum_kernel *avx2_sum_kernel(enum number_format format, bool complex);
