/* NumPy's .npy format. */
#pragma once

#include "tensor/tensor.h"

/* Whether the format has this dtype. */
bool npy_has_dtype(const struct dtype *dtype);
/* All that comes before the elements of a row-major array. */
void npy_add_header(struct text *out, const struct dtype *dtype, const int64_t *shape, int rank);

/* The array in an open file, which must stay open. `like` gives the arena and the target. */
tpk_error *npy_read(int descriptor, const tpk_tensor *like, const tpk_tensor **ret);
