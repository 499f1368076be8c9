#include "tensor/sparse.h"

#include <inttypes.h>

#include "tensor/gather.h"
#include "tensor/view.h"

static bool same_sizes(const int64_t *a, const int64_t *b, int count)
{
    for (int i = 0; i < count; i++)
        if (a[i] != b[i])
            return false;
    return true;
}

static bool holds_integers(const tpk_tensor *part)
{
    return part->rank >= 1 && part->dtype->kind == DTYPE_SIGNED && !part->quantization;
}

static bool fits_coordinates(const tpk_tensor *tensor, struct sparsity *sparsity)
{
    const tpk_tensor *indices = sparsity->indices, *values = sparsity->values;
    if (indices->rank != 2 || values->rank < 1)
        return false;
    int dense_dims = values->rank - 1;
    sparsity->stored = values->shape[0];
    return indices->shape[0] == tensor->rank - dense_dims &&
           indices->shape[1] == sparsity->stored &&
           same_sizes(values->shape + 1, tensor->shape + indices->shape[0], dense_dims);
}

static bool fits_compressed(const tpk_tensor *tensor, struct sparsity *sparsity)
{
    const tpk_tensor *starts = sparsity->starts, *indices = sparsity->indices,
                     *values = sparsity->values;
    int batch = sparsity->batch_dims = indices->rank - 1;
    int first_dense = batch + (sparsity->blocked ? 3 : 1), dense_dims = values->rank - first_dense;
    if (!holds_integers(starts) || starts->rank != indices->rank || dense_dims < 0 ||
        tensor->rank != batch + 2 + dense_dims)
        return false;
    sparsity->stored = indices->shape[batch];
    for (int i = 0; i < 2; i++) {
        sparsity->block[i] = sparsity->blocked ? values->shape[batch + 1 + i] : 1;
        if (sparsity->block[i] == 0 || tensor->shape[batch + i] % sparsity->block[i])
            return false;
    }
    int64_t lines =
        tensor->shape[batch + sparsity->by_column] / sparsity->block[sparsity->by_column];
    /* An empty tensor may have no starts at all. */
    return (starts->shape[batch] - 1 == lines || sparsity->stored == 0) &&
           same_sizes(starts->shape, tensor->shape, batch) &&
           same_sizes(indices->shape, tensor->shape, batch) &&
           same_sizes(values->shape, indices->shape, batch + 1) &&
           same_sizes(values->shape + first_dense, tensor->shape + batch + 2, dense_dims);
}

tpk_error *tensor_set_sparsity(tpk_tensor *tensor, struct sparsity *sparsity)
{
    if (tensor->rank == NO_SHAPE || !holds_integers(sparsity->indices) ||
        sparsity->values->dtype != tensor->dtype ||
        !(sparsity->starts ? fits_compressed(tensor, sparsity)
                           : fits_coordinates(tensor, sparsity)))
        return error_new(TPK_CORRUPT, "its indices and values do not suit its shape");
    tensor->sparsity = sparsity;
    return NULL;
}

static tpk_error *check_below(const tpk_tensor *indices, int64_t most, int64_t end, int dim)
{
    int64_t count = indices->numel < most ? indices->numel : most;
    AUTO_FREE struct element *elements = NULL;
    TRY(tensor_read_first(indices, count, &elements));
    for (int64_t i = 0; i < count; i++) {
        int64_t index = dtype_to_signed(indices->dtype, elements[i].bits[0]);
        if (index < 0 || index >= end)
            return error_new(TPK_CORRUPT, "index %" PRId64 " is outside the shape in dimension %d",
                             index, dim);
    }
    return NULL;
}

tpk_error *sparse_check_indices(const tpk_tensor *tensor, int64_t most)
{
    const struct sparsity *sparsity = tensor->sparsity;
    if (sparsity->starts) {
        int minor = !sparsity->by_column, dim = sparsity->batch_dims + minor;
        return check_below(sparsity->indices, most, tensor->shape[dim] / sparsity->block[minor],
                           dim);
    }
    for (int dim = 0; dim < sparsity->indices->shape[0]; dim++) {
        const tpk_tensor *row;
        TRY(tensor_select(sparsity->indices, 0, dim, &row));
        TRY(check_below(row, most, tensor->shape[dim], dim));
    }
    return NULL;
}
