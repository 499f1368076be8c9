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
    /* It is a plain compressed matrix whose parts are contiguous and hold no repeats, and its
     * framework lets a dense copy stand for it or for a slice of it. */
    bool can_expand;

    /* Worked out by tensor_set_sparsity. */
    int64_t stored;
    int batch_dims;
    int64_t block[2];
};

/* Checks that the shapes of the parts suit each other and the tensor, which keeps `sparsity`. */
tpk_error *tensor_set_sparsity(tpk_tensor *tensor, struct sparsity *sparsity);

/* Fails with TPK_CORRUPT if one of the first `most` entries has an index outside the shape. */
tpk_error *sparse_check_indices(const tpk_tensor *tensor, int64_t most);

/* Copies the bytes of a contiguous part. The caller frees *ret, even after a failure. */
tpk_error *sparse_copy_part(const tpk_tensor *part, char **ret);
/* The nth integer in such a copy. */
int64_t sparse_index_at(const struct dtype *dtype, const char *indices, int64_t nth);

/* The rest is for a matrix that has `can_expand`. Dense copies are in SPACE_OWN, in its arena. */

/* Turns the matrix into a dense copy of itself, which keeps its attributes and parts. */
tpk_error *sparse_expand(tpk_tensor *matrix);

/* Makes a stand-in for slicing. It has the matrix's shape and must not be read: the address of each
 * element is its index along `dim`. */
tpk_error *sparse_number_elements(const tpk_tensor *matrix, int dim, const tpk_tensor **ret);
/* Makes a dense copy of a slice, given that same slice of the two stand-ins. */
tpk_error *sparse_take(const tpk_tensor *matrix, const tpk_tensor *const numbers[2],
                       const tpk_tensor **ret);
