/* Sparse arrays, in coordinate or compressed form. */
#pragma once

#include "tensor/tensor.h"

struct sparsity {
    /* Coordinates: indices is [sparse dims, stored], values is [stored, dense dims...].
     * Compressed: starts is [batch..., rows + 1], indices is [batch..., stored], and values is
     * [batch..., stored, block height and width if blocked, dense dims...]. */
    const tpk_tensor *starts, *indices, *values;
    bool may_repeat; /* entries with equal coordinates add up */
    bool blocked;
    bool by_column; /* columns take the place of rows */

    /* Worked out by tensor_set_sparsity. */
    int64_t stored;
    int batch_dims;
    int64_t block[2];
};

/* Checks that the shapes of the parts suit each other and the tensor, which keeps `sparsity`. */
tpk_error *tensor_set_sparsity(tpk_tensor *tensor, struct sparsity *sparsity);

/* Fails with TPK_CORRUPT if one of the first `most` entries has an index outside the shape. */
tpk_error *sparse_check_indices(const tpk_tensor *tensor, int64_t most);
